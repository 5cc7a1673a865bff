"""The bundled skills and an intent manifest, and scripts of what users say to them.

A line of a script is `message => state skill name=value ...`, with all of the slots. `ask` is any turn that neither
runs nor reads back, `=84` is the end of the reply, and a line with no `=>` only leads up to the next.
"""

import json
import re

from dialogue.catalogue import context, written

from surehand import Dialogue, Skill, SkillSet

SHORT = {
    "sales_trend_query": "sales",
    "sales_report": "report",
    "weather_query": "weather",
    "query_weather": "weather",
    "get_current_time": "time",
    "create_calendar_event": "event",
    "send_email": "mail",
    "schedule_reminder_email": "remind",
    "research_and_summarize": "research",
}
REAL = ("calculator", "get_current_time", "sales_trend_query", "job_status", "cancel_job")
MANIFEST = {
    "skill_name": "weather",
    "version": "1.0.0",
    "description": "查询天气",
    "effect": "read",
    "intents": [{"name": "query_weather", "slots": ["city", "date"], "sample_utterances": ["查查{date}{city}的天气"]}],
    "required_params": ["city"],
    "optional_params": ["date"],
}


def bundled():
    """Those that would reach a service, or write, only return their arguments."""

    def faked(skill):
        kept = (
            "name",
            "description",
            "parameters",
            "examples",
            "patterns",
            "use_when",
            "avoid_when",
            "priority",
            "tags",
        )
        options = {name: getattr(skill, name) for name in kept}
        return Skill.from_schema(handler=lambda **arguments: arguments, effect=skill.effect, **options)

    skills = [skill if skill.name in REAL else faked(skill) for skill in SkillSet.load("surehand.bundled")]
    return Dialogue(SkillSet(skills, store="sqlite://"))


def manifest(folder):
    (folder / "skill.json").write_text(json.dumps(MANIFEST), "utf-8")
    (folder / "main.py").write_text("def query_weather(city, date=None):\n    return [city, date]\n", "utf-8")
    return Dialogue(SkillSet.load(folder, store="sqlite://"))


def first_miss(dialogue, script, spell=str):
    """The first line that does not go as it says, and what came of it."""
    dialogue.forget(context())
    for line in script.splitlines():
        message, _, wanted = line.partition(" => ")
        turn = dialogue.reply_sync(spell(message), context=context())
        head = f"{turn.state} {SHORT.get(turn.skill, turn.skill or '')}".strip()
        got = [head, *(f"{name}={written(value)}" for name, value in turn.slots.items())]
        if wanted == "ask":
            is_right = turn.state not in ("done", "confirming")
        elif wanted.startswith("="):
            is_right = turn.text.endswith(f"= {wanted[1:]}")
        else:
            is_right = not wanted or sorted(re.split(r" (?=\w+=)", wanted.lower())) == sorted(map(str.lower, got))
        if not is_right:
            return f"{spell(message)} => {' '.join(got)} | {turn.text[:90]!r}"
    return None
