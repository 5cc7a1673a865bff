"""The model that `ask_expert` and `summarize_text` consult."""

import asyncio
from typing import TYPE_CHECKING

from pydantic_settings import BaseSettings

import surehand
from surehand import Context, DefinitionError, SkillError, SkillSet
from surehand.bundled._setup import not_set_up

if TYPE_CHECKING:
    from surehand import Agent

Choice = tuple[str, str | None, str | None]


class ExpertSettings(BaseSettings, env_prefix="SUREHAND_", env_ignore_empty=True):
    expert_model: str | None = None
    expert_base_url: str | None = None
    expert_key_variable: str | None = None
    model: str | None = None
    base_url: str | None = None
    key_variable: str | None = None

    def choice(self) -> Choice:
        """The model, its base URL and its key's variable."""
        if not (model := self.expert_model or self.model):
            raise not_set_up("SUREHAND_EXPERT_MODEL or SUREHAND_MODEL must be set")
        provider, colon, _ = model.partition(":")
        # One provider's key must never go to another's server.
        is_elsewhere = colon and self.model and not self.model.startswith(f"{provider}:")
        if self.expert_base_url or is_elsewhere:
            return model, self.expert_base_url, self.expert_key_variable
        return model, self.base_url, self.expert_key_variable or self.key_variable


class Expert:
    """As `Inject[Expert]`, it keeps the agent, and so its connections. The model gets no skills and no history."""

    def __init__(self) -> None:
        self._skills = SkillSet([])
        self._agents: dict[tuple[Choice, str], Agent] = {}

    async def ask(self, settings: ExpertSettings, instructions: str, text: str, context: Context) -> str:
        """What the model says, which is never empty."""
        key = settings.choice(), instructions
        try:
            if key not in self._agents:  # The first one imports for seconds, which must not stall other calls.
                self._agents.setdefault(key, await asyncio.to_thread(self._agent, *key))
            answer = await self._agents[key].run(text, context=Context(timezone=context.zone, now=context.now))
        except (DefinitionError, ModuleNotFoundError) as error:
            raise not_set_up(
                f"{str(error).rstrip('.')} (see SUREHAND_EXPERT_MODEL, SUREHAND_EXPERT_BASE_URL)"
            ) from error
        if answer.state != "done" or not answer.text.strip():
            raise SkillError(f"The model {key[0][0]} gave no answer. (trace {answer.trace_id})", "unavailable")
        return answer.text.strip()

    def _agent(self, choice: Choice, instructions: str) -> "Agent":
        model, base_url, key_variable = choice
        return surehand.Agent(
            self._skills,
            model,
            base_url=base_url,
            key_variable=key_variable,
            instructions=instructions,
            max_steps=2,
            record=False,
        )

    async def aclose(self) -> None:
        """Being async, it also gives each event loop an expert of its own, as the connections need."""
        await self._skills.aclose()
