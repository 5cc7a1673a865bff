"""Put one question to another model."""

from surehand import Context, Inject
from surehand.bundled._expert import Expert, ExpertSettings

INSTRUCTIONS = (
    "You are an expert whom another assistant consults. Answer the question directly, in its own language, "
    "and give your main reasons. Say so where you are unsure or lack facts."
)


async def run(
    question: str, expert: Inject[Expert], settings: Inject[ExpertSettings], context: Context, background: str = ""
) -> dict[str, str]:
    text = f"Background:\n{background}\n\nQuestion:\n{question}" if background else question
    return {"answer": await expert.ask(settings, INSTRUCTIONS, text, context), "model": settings.choice()[0]}
