"""The tool list that a client gets, and the set that takes each of its calls."""

from functools import cached_property
from typing import Any

from mcp import types

from surehand.core.context import Context
from surehand.core.names import wire_keys
from surehand.core.skill import Skill
from surehand.dialects import get_dialect
from surehand.remote import SEARCH_ONLY
from surehand.remote.mcp.tools import RemoteTool, remote_tool
from surehand.secrets.redaction import redact_data
from surehand.serve.mcp.output import output_schema
from surehand.skillset import SkillSet


class Menu:
    """Skills with the tag `search-only` are not listed. `search_skills` and `call_skill` stand in for them.

    Args:
        search: Whether those two stand in for every skill.
        code: Whether `run_code` and its own search do.
        embed: The model that they search with.
    """

    def __init__(self, skills: SkillSet, *, search: bool = False, code: bool = False, embed: str | None = None) -> None:
        self.skills = skills
        self._paged = skills.with_read_result()
        self._search = search or code
        self._code = code
        self._embed = embed
        if self._search or self._has_unlisted(list(skills)):
            self._front  # noqa: B018 (What search lacks is said at the start, and not to a client.)

    @cached_property
    def _front(self) -> SkillSet:
        if self._code:
            from surehand.codemode import CodeMode

            return CodeMode(self.skills, embed=self._embed).tools()
        from surehand.routing.router import Router

        return Router(self.skills, self._embed).tools()

    @property
    def offered(self) -> SkillSet:
        """The set whose skills are listed."""
        return self._front if self._search else self._paged

    def set_for(self, name: str) -> SkillSet:
        """The set that takes a call of this name."""
        if not self._search and name in self.skills and relayed_tool(self.skills[name]):
            return self.skills  # Its reply goes out whole, so there is nothing to keep for `read_result`.
        if self._search or name in self._paged or not self._has_unlisted(list(self.skills)):
            return self.offered
        return self._front if name in self._front else self.skills

    def tools(self, context: Context) -> list[types.Tool]:
        """The list that this caller gets."""
        listed = self.offered.visible(context)
        if self._has_unlisted(listed):
            listed = [skill for skill in listed if SEARCH_ONLY not in skill.tags]
            listed += [skill for skill in self._front if skill not in self._paged]
        tools = get_dialect("mcp").tools(listed, strict=False)
        return [types.Tool.model_validate(_described(skill, tool)) for skill, tool in zip(listed, tools, strict=True)]

    @staticmethod
    def _has_unlisted(skills: list[Skill]) -> bool:
        return any(SEARCH_ONLY in skill.tags for skill in skills)


def relayed_tool(skill: Skill) -> RemoteTool | None:
    """The remote tool whose replies go to the client as they came, unless an option makes something else of them."""
    return None if skill.summary or skill.say or skill.background or skill.output else remote_tool(skill)


def _described(skill: Skill, tool: dict[str, Any]) -> dict[str, Any]:
    """A remote tool is listed as its server lists it, but for its name and what an option has changed."""
    remote = relayed_tool(skill)
    if remote is None:
        return tool | {"outputSchema": output_schema(skill)}
    described: dict[str, Any] = redact_data(remote.definition)
    described.pop("execution", None)  # Tasks are not passed on.
    described |= {"name": tool["name"], "description": tool["description"]}
    if wire_keys(skill.schema.get("properties", ())):
        described["inputSchema"] = tool["inputSchema"]
    if remote.hinted_effect != skill.effect:
        described["annotations"] = described.get("annotations", {}) | tool["annotations"]
    return described
