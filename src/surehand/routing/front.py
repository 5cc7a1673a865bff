"""A large catalogue behind two tools."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from surehand.calling.paging import read_result
from surehand.core.context import Context
from surehand.core.skill import Skill
from surehand.dialects import get_dialect
from surehand.routing.router import LONGEST_QUERY
from surehand.skillset import SkillSet

if TYPE_CHECKING:
    from surehand.routing.router import Router

_SEARCH = {
    "properties": {
        "query": {"type": "string", "maxLength": LONGEST_QUERY, "description": "What the user wants done."},
        "limit": {"type": "integer", "minimum": 1, "maximum": 10, "default": 5, "description": "The most to list."},
    },
    "required": ["query"],
}
_CALL = {
    "properties": {
        "name": {"type": "string", "description": "A name that search_skills gave."},
        "arguments": {
            "type": ["object", "string"],
            "default": {},
            "x-sensitive": True,  # Only the skill knows which of its arguments a record may hold.
            "description": "An object that fits its parameters.",
        },
    },
    "required": ["name"],
}


def front(router: "Router") -> SkillSet:
    """A call through `call_skill` is the skill's own call: its key, approval, errors, text and record."""
    skills = router.skills.with_read_result()

    searcher = Skill.from_schema(
        name="search_skills",
        description="Find the skills that can do something, with their parameters. Search before you say that it "
        "cannot be done. If none fits, try other words, or Chinese for English and the reverse.",
        parameters=_SEARCH,
        handler=partial(_search, router=router),
        effect="read",
    )
    caller = Skill.from_schema(
        name="call_skill",
        description="Run a skill that search_skills found. Some skills change things.",
        parameters=_CALL,
        handler=lambda name, arguments: None,  # The skill that it names is called in its place.
    )
    tools = SkillSet([searcher], skills.store, limits=skills.limits)
    tools.add(replace(caller, forwards=skills), calling=skills)
    tools.add(read_result)
    return tools


def _search(query: str, limit: int, context: Context, router: "Router") -> list[dict[str, Any]]:
    found = [match.skill for match in router.search(query, limit, context=context)]
    tools = [tool["function"] for tool in get_dialect("openai").tools(found, strict=False)]
    return [
        {
            "name": skill.name,
            "description": tool["description"],
            "effect": skill.effect,
            "parameters": tool["parameters"],
        }
        for skill, tool in zip(found, tools, strict=True)
    ]
