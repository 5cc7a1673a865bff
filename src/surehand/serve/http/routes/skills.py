"""`/skills`: the catalogue, and calls."""

from dataclasses import dataclass, fields
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import Field
from starlette.responses import Response

from surehand.calling.terms import Terms
from surehand.core.names import wire_name
from surehand.core.options import Effect
from surehand.core.skill import Skill
from surehand.dialects import DIALECTS, get_dialect
from surehand.dialects.walker import Walker
from surehand.runtime.threads import in_thread
from surehand.schema.canonical import Schema
from surehand.serve.http.document import DocumentBuilder, json_of, record
from surehand.serve.http.replies import Problem, Result, reply, result_reply
from surehand.serve.http.resource import Fields, Resource
from surehand.serve.http.visit import Visit
from surehand.text import did_you_mean, show
from surehand.workflow.graph import Workflow

_DRAFT = Terms(served=True, patience=0.25)  # The Idempotency-Key draft wants 409 while the first call runs.


@dataclass(frozen=True, slots=True)
class Step:
    """A step of a workflow. It waits for those in `after`. `skill` is null if the caller may not use it."""

    name: str
    skill: str | None
    after: tuple[str, ...]
    when: str | None
    for_each: str | None
    may_fail: bool


@dataclass(frozen=True, slots=True)
class Entry:
    """A skill in the catalogue."""

    name: str
    description: str
    effect: Effect
    version: str | None
    tags: tuple[str, ...]
    roles: tuple[str, ...]
    deprecated: str | None
    use_when: tuple[str, ...]
    avoid_when: tuple[str, ...]
    examples: tuple[str, ...]
    parameters: Schema
    output_schema: Schema | None
    steps: list[Step] | None


class Form(Fields):
    dialect: Annotated[str | None, Field(pattern=f"^({'|'.join(DIALECTS)})$")] = None
    """Give a provider's tool definitions in place of entries."""
    strict: bool = False
    """Use that provider's strict mode."""


def describe(document: DocumentBuilder, visit: Visit) -> None:
    """Each skill is an operation of its own, with its schemas."""
    result = document.type(Result)
    for skill in visit.skills.visible(visit.caller):
        name = wire_name(skill.name)
        arguments = document.schema(Walker(skill.schema).export(), f"{name}.in.")
        value = document.schema(skill.output_schema or {}, f"{name}.out.")
        operation = {
            "operationId": f"call_{name}",
            "tags": ["calls"],
            "summary": skill.name,
            "description": skill.description,
            "deprecated": bool(skill.deprecated),
            "requestBody": {"required": bool(arguments.get("required")), "content": json_of(arguments)},
            "responses": {
                "200": {"description": "It succeeded.", "content": json_of({"allOf": [result, record(value=value)]})},
            },
        }
        # Clients and proxies rewrite a path that has slashes or dots alone. The providers' name has neither.
        step = name if "/" in skill.name or not skill.name.strip(".") else quote(skill.name)
        document.add("POST", f"/skills/{step}", operation, calls=True)


resource = Resource("skills", describe)


@resource.route("GET", "/skills", query=Form, gives=list[Entry] | list[dict[str, Any]] | str)
async def list_skills(visit: Visit, query: Form) -> Response:
    """List the skills that the caller may use."""
    return await in_thread(lambda: reply(_shown(visit, visit.skills.visible(visit.caller), query)))


@resource.route("GET", "/skills/{name:path}", query=Form, gives=Entry | list[dict[str, Any]] | str)
async def get_skill(visit: Visit, name: str, query: Form) -> Any:
    """Describe one skill."""
    if name not in visit.skills or not visit.skills[name].allows(visit.caller):
        near = did_you_mean(name, (skill.name for skill in visit.skills.visible(visit.caller)))
        raise Problem("unknown_skill", f"There is no skill called {show(name)}.{near}")
    shown = _shown(visit, [visit.skills[name]], query)
    return shown if query.dialect else shown[0]


@resource.route("POST", "/skills/{name:path}", listed=False)
async def call_skill(visit: Visit, name: str) -> Response:
    """The body goes to the call path as it came, whatever its content type, so that it is repaired as anywhere."""
    skills, key, arguments = visit.skills, visit.key, visit.content or None
    skill = skills[name] if name in skills else None  # noqa: SIM401
    if skill is None or (skill.effect == "read" and not skill.background):
        return result_reply(await skills.call(name, arguments, context=visit.caller, key=key))
    result = await skills.call(name, arguments, context=visit.caller, key=key, terms=_DRAFT)
    return result_reply(result, keyed=key is not None)


def _shown(visit: Visit, skills: list[Skill], form: Form) -> Any:
    if form.dialect:
        return get_dialect(form.dialect).tools(skills, strict=form.strict)
    names = [field.name for field in fields(Entry) if field.name != "steps"]
    return [{name: getattr(skill, name) for name in names} | {"steps": _steps(visit, skill)} for skill in skills]


def _steps(visit: Visit, skill: Skill) -> list[Step] | None:
    if not isinstance(skill.graph, Workflow):
        return None
    return [
        Step(
            step.name,
            step.skill if step.skill in visit.skills and visit.skills[step.skill].allows(visit.caller) else None,
            step.after,
            step.when.text if step.when else None,
            step.for_each.text if step.for_each else None,
            step.may_fail,
        )
        for step in skill.graph.steps
    ]
