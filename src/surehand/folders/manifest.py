"""`skill.yaml`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from surehand.core.deferred import Deferred
from surehand.core.handler import Handler
from surehand.core.skill import Skill, build, read_parameters
from surehand.errors import DefinitionError
from surehand.folders.documents import Document
from surehand.folders.formats import check_format, refuse_slips
from surehand.folders.manifest_options import TEXTS, read_options
from surehand.folders.python import Code, is_in, split
from surehand.folders.requirements import needed_by
from surehand.schema.canonical import Schema, map_subschemas

_RESTRICTIONS = ("roles", "guard", "approval", "untrusted", "targets")


class ManifestHandler(Deferred[Skill]):
    """The handler of a skill that a manifest describes, until its first call.

    Attributes:
        document: The manifest, as it was loaded.
    """

    def __init__(self, load: Callable[[], Skill], document: Document) -> None:
        super().__init__(load)
        self.document = document


def read_manifest(file: str) -> list[Skill]:
    """The folder's skill. None of its code is imported before its first call."""
    document = Document(file)
    tidy(document)
    check_format(document, "skill")
    refuse_slips(document, document.data["parameters"])
    data, folder = document.data, os.path.dirname(file)
    module, function = split(data.get("entrypoint", "run"))
    ways = [key for key in ("entrypoint", "command", "steps") if key in data]
    if len(ways) > 1:
        raise document.problem(f"A skill cannot have both {ways[0]} and {ways[1]}.", ways[1])
    for key in data.keys() & {"output", "concurrency"} if "steps" not in data else ():
        raise document.problem(f"{key} is for a workflow, which has steps.", key)
    if "env" in data and "command" not in data:
        raise document.problem("env is for a command. Python code takes its settings through Inject.", "env")
    if "steps" in data:
        return [_workflow(document, Code(folder))]
    if "command" not in data and not is_in(folder, module) and (module == "main" or ".py" in data["entrypoint"]):
        raise document.problem(f"There is no {module.replace('.', '/')}.py beside the manifest.", "entrypoint")
    code = Code(folder, module)

    def target() -> Any:
        if "command" not in data:
            return code.find(f"{module}:{function}")
        from surehand.folders.programs import command_handler

        return command_handler(
            data["command"], folder, [data["env"]] if type(data.get("env")) is str else data.get("env", [])
        )

    def load(listed: Skill) -> Skill:
        from surehand.defining.binding import bind

        with document.at("command" if "command" in data else "entrypoint"), code.attempt():
            return bind(listed, target(), read_options(document, code))

    with document.at("parameters"):
        parameters = read_parameters(data["parameters"])
    return [deferred_skill(document, data["name"], data["description"], parameters, read_options(document, None), load)]


def _workflow(document: Document, code: Code) -> Skill:
    """Its effect is settled, and its steps' skills are checked, when the whole set is known."""
    from surehand.folders.workflows import FiledWorkflow

    data, graph = document.data, FiledWorkflow(document)

    def load(listed: Skill) -> Skill:
        with document.at("name"), code.attempt():
            return graph.build(listed.name, listed.description, read_options(document, code) | {"effect": "read"})

    with document.at("parameters"):
        parameters = read_parameters(data["parameters"])
    options = read_options(document, None) | {"effect": "read", "workflow": True}
    listed = deferred_skill(document, data["name"], data["description"], parameters, options, load)
    named = needed_by(listed)
    called = [name for name in dict.fromkeys(step.skill for step in graph.steps) if name not in named]
    return replace(listed, graph=graph, requires=(*listed.requires, *called))


def deferred_skill(
    document: Document,
    name: str,
    description: str,
    parameters: tuple[Schema, Schema],
    options: Mapping[str, Any],
    load: Callable[[Skill], Skill],
    *place: str | int,
) -> Skill:
    """A skill that can be listed, and that `load` makes runnable."""
    deferred = ManifestHandler(lambda: load(listed), document)
    try:
        origin = (document.file, document.line(*place, "name"))
        listed = build(name, description.strip(), *parameters, Handler(deferred, False), options, origin=origin)
    except DefinitionError as error:
        raise document.problem(str(error), *place, "cache" if "cached" in str(error) else "name") from None
    return listed


def tidy(document: Document) -> None:
    """Read each scalar as its place demands, and the keys that have two spellings under one."""
    data = document.data
    if not isinstance(data, dict):
        return
    document.as_text(data, *TEXTS, "command", "env", "targets")
    document.refuse_wide_commas(data, "roles", "tags", "requires", "env", "command", "guard", "untrusted", "targets")
    document.refuse_wide_commas(data.get("retry"), "on")
    document.as_switch(data, "repair", "approval", "deprecated", "hidden", "workflow", "background", "untrusted")
    document.as_text(data.get("approval"), "roles")
    document.refuse_wide_commas(data.get("approval"), "roles")
    document.as_switch(data.get("approval"), "self_approval")
    for step in data["steps"].values() if isinstance(data.get("steps"), dict) else ():
        document.as_text(step, "skill", "needs")
        document.refuse_wide_commas(step, "needs")
        document.as_switch(step, "may_fail")
    if "schema_version" in data and data.setdefault("version", data["schema_version"]) is None:
        data["version"] = data["schema_version"]
    requires = data.get("requires")
    if isinstance(requires, dict):
        document.as_text(requires, *requires)
    guards = data.get("guard")
    for guard in guards if isinstance(guards, list) else [guards]:
        if isinstance(guard, dict) and isinstance(allow := guard.get("allow"), dict):
            document.refuse_wide_commas(allow, *allow)
            for name, allowed in allow.items():
                allow[name] = allowed if isinstance(allowed, list) else [allowed]
    if "parameters" in data and data["parameters"] is None:
        data["parameters"] = {}
    for key in [key for key, value in data.items() if value is None and key not in _RESTRICTIONS]:
        del data[key]  # Left empty. Not so for a restriction, where that is more likely a slip of the indent.
    if isinstance(data.get("parameters"), dict):
        tidy_schema(document, data["parameters"])


def tidy_schema(document: Document, schema: Schema) -> None:
    """`enum: [110, 1.10]` is text for a field of text, and `default: no` is false for a boolean one."""
    document.as_text(schema, "title", "description", "pattern")
    document.refuse_wide_commas(schema, "enum", "required", "type", "x-names")
    aliases = schema.get("x-aliases")
    if isinstance(aliases, dict):
        document.refuse_wide_commas(aliases, *aliases)
    document.as_switch(schema, "additionalProperties", "uniqueItems", "nullable", "x-sensitive", "writeOnly")
    if isinstance(schema.get("required"), list):
        document.as_text(schema, "required")
    kinds = schema.get("type", "")
    if isinstance(kinds, list):
        schema["type"] = kinds = ["null" if kind is None else kind for kind in kinds]
    elif kinds is None:
        schema["type"] = "null"
    if schema.get("format") == "date-range":
        _spell_out_range(document, schema)
        return
    kinds = [kind for kind in (kinds if isinstance(kinds, list) else [kinds]) if kind != "null"]
    if kinds == ["string"]:
        document.as_text(schema, "enum", "const", "default", "examples")
    elif kinds == ["boolean"]:
        document.as_switch(schema, "const", "default")
    elif kinds == ["array"] and isinstance(schema.get("items"), dict) and schema["items"].get("type") == "string":
        document.as_text(schema, "default")
    map_subschemas(schema, lambda inner: tidy_schema(document, inner))
    for part in schema["definitions"].values() if isinstance(schema.get("definitions"), dict) else ():
        if isinstance(part, dict):
            tidy_schema(document, part)


def _spell_out_range(document: Document, schema: Schema) -> None:
    """`format: date-range` stands for the schema of a `DateRange`, since no provider knows such a format."""
    kinds = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type", "object")]
    if "properties" in schema or any(kind not in ("object", "string", "null") for kind in kinds):
        raise document.problem_in(schema, "format", "A date-range needs no type and no properties.")
    if isinstance(schema.get("default"), str):
        raise document.problem_in(schema, "default", "A default cannot be a phrase. Work it out in the handler.")
    del schema["format"]
    schema["type"] = ["object", "null"] if "null" in kinds else "object"
    schema["properties"] = {
        "start": {"type": "string", "format": "date", "description": "The first day."},
        "end": {"type": "string", "format": "date", "description": "The last day, which is included."},
    }
    schema["required"] = ["start", "end"]
