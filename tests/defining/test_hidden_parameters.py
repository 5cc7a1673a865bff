"""What another framework hides from the caller never enters a schema."""

from dataclasses import dataclass
from typing import Annotated

import agents
import fastapi
import fastmcp
import pytest
from fastmcp.dependencies import CurrentContext
from fastmcp.dependencies import Depends as FastMcpDepends
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolArg, InjectedToolCallId
from langgraph.prebuilt import InjectedState, ToolRuntime
from mcp.server import mcpserver
from pydantic import BaseModel
from pydantic_ai import RunContext
from support import write

from surehand import DefinitionError, Inject, Skill, SkillSet, skill


def current_user():
    return "li"


class Query(BaseModel):
    text: str
    user_id: Annotated[str, InjectedToolArg]


@dataclass
class Paging:
    user_id: "Annotated[str, fastapi.Depends(current_user)]"


@pytest.mark.parametrize(
    "annotation",
    [
        Annotated[str, fastapi.Depends(current_user)],
        Annotated[str, fastapi.Depends(current_user)] | None,
        Annotated[str, fastapi.Header()],
        Annotated[str, InjectedToolArg],
        Annotated[str, InjectedToolArg()],
        Annotated[str, InjectedToolCallId],
        Annotated[dict, InjectedState("user")],
        Annotated[str, mcpserver.Resolve(current_user)],
        RunnableConfig,
        ToolRuntime,
        RunContext[str],
        agents.RunContextWrapper[str],
        agents.tool_context.ToolContext,
        fastmcp.Context | None,
        mcpserver.Context,
        fastapi.Request,
        list[Query],
        Paging,
    ],
)
def test_an_annotation_is_refused(annotation):
    def orders(hidden: annotation) -> str:
        """List orders."""

    with pytest.raises(DefinitionError, match=r"Skill 'orders': Another framework fills in 'hidden' \(.*Inject"):
        skill(orders)


@pytest.mark.parametrize(
    "default",
    [fastapi.Depends(current_user), fastapi.Security(current_user), FastMcpDepends(current_user), CurrentContext()],
)
def test_a_default_is_refused_however_the_skill_is_made(default):
    def orders(user_id: str = default) -> str:
        """List orders."""

    with pytest.raises(DefinitionError, match="fills in 'user_id'"):
        SkillSet([orders])
    with pytest.raises(DefinitionError, match="fills in 'user_id'"):
        Skill.from_schema(name="orders", description="List.", parameters={}, handler=orders)


def test_a_field_of_an_input_model_is_refused():
    with pytest.raises(DefinitionError, match=r"a field of Query \(InjectedToolArg\)"):
        skill(lambda query: None, name="search", description="Search.", input_model=Query)


def test_a_postponed_annotation_is_refused():
    code = '''
        from __future__ import annotations
        from typing import Annotated
        from fastapi import Depends
        from surehand import skill

        User = Annotated[str, Depends(str)]

        @skill
        def orders(user_id: User) -> str:
            """List orders."""
    '''
    with pytest.raises(DefinitionError, match="fills in 'user_id'"):
        SkillSet.load(write({"tools.py": code}))


async def test_one_function_can_serve_fastapi_and_a_set():
    @dataclass
    class User:
        name: str

    def orders(page: Annotated[int, fastapi.Query(ge=1)], user: Inject[User] = fastapi.Depends(current_user)) -> str:  # noqa: B008
        """List orders."""
        return f"{user.name} {page}"

    skills = SkillSet([orders], provide={User: User("li")})
    assert list(skills["orders"].schema["properties"]) == ["page"]
    assert (await skills.call("orders", {"page": 2})).value == "li 2"
