"""Faults in a skill's function: where it disagrees with its manifest, and calls that block the event loop."""

import ast
import re
from collections.abc import Iterator

from surehand.checks.lint.parameters import branches
from surehand.checks.lint.rules import Finding
from surehand.checks.lint.subject import Function, Module, Subject, bare
from surehand.core.handler import EMPTY, Signature
from surehand.core.skill import Skill
from surehand.defining.inputs import function_inputs, model_inputs
from surehand.dialects.walker import types_of
from surehand.errors import DefinitionError
from surehand.schema.canonical import Schema, canonical
from surehand.text import listing, show


def disagreements(subject: Subject, loaded: Skill) -> Iterator[Finding]:
    """Values that pass the manifest's schema and not the function's types, and defaults that differ."""
    declared, typed = subject.skill.schema, _schema_of_code(loaded)
    for name, ours in declared.get("properties", {}).items():
        if not isinstance(ours, dict) or not isinstance(theirs := typed.get("properties", {}).get(name), dict):
            continue
        taken = branches(theirs, typed.get("$defs", {}))
        for offered in branches(ours, declared.get("$defs", {})):
            if refused := _refused(offered, taken):
                message = f"The manifest lets {show(name)} be {refused}, which the function's type does not."
                yield subject.finding("SH301", message, "parameters", name)
        one, other = ours.get("default"), theirs.get("default")
        if one is not None and other is not None and one != other:
            message = f"The default of {show(name)} is {show(one)} in the manifest, and {show(other)} in the code."
            yield subject.finding("SH302", message, "parameters", name)


def _schema_of_code(loaded: Skill) -> Schema:
    try:
        parameters = Signature(loaded.handler.function).split(lenient=True)
        if loaded.handler.bundle:
            model = parameters[0].annotation
            is_model = hasattr(model, "model_fields") or hasattr(model, "__dataclass_fields__")
            return canonical(model_inputs(model, {}).parameters) if is_model else {}
        named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
        typed = [each for each in named if each.annotation is not EMPTY]
        schema = canonical(function_inputs(typed, {}).parameters) if typed else {}
    except DefinitionError:  # Its types say nothing that a schema can.
        return {}
    untyped = [each for each in named if each.annotation is EMPTY and isinstance(each.default, str | int | float)]
    return schema | {"properties": schema.get("properties", {}) | {p.name: {"default": p.default} for p in untyped}}


def _refused(offered: Schema, taken: list[Schema]) -> str | None:
    choices = [each.get("enum", [each["const"]] if "const" in each else None) for each in taken]
    choices = [[None] if each.get("type") == "null" else own for each, own in zip(taken, choices, strict=True)]
    if "enum" in offered and None not in choices:
        extra = [value for value in offered["enum"] if not any(value in (own or ()) for own in choices)]
        return listing(extra, 5) if extra else None
    kinds = {kind for each in taken for kind in types_of(each)}
    if not all(map(types_of, taken)):
        return None
    kinds |= {"integer"} if "number" in kinds else set()
    # Such text may well be made to convert, as digits are to an int.
    kinds |= set() if offered.keys().isdisjoint({"pattern", "format", "enum"}) else {"string"}
    return " or ".join(f"of type {kind}" for kind in types_of(offered) if kind not in kinds) or None


_BLOCKING = re.compile(
    r"time\.sleep|input|os\.(?:system|popen|wait|waitpid)|socket\.(?:create_connection|getaddrinfo|gethostbyname)"
    r"|(?:requests|httpx)\.(?:get|post|put|patch|delete|head|options|request|stream|Session|Client)"
    r"|urllib\.request\.url(?:open|retrieve)|urllib3\.request|http\.client\.HTTPS?Connection"
    r"|subprocess\.(?:run|call|check_call|check_output|getoutput|getstatusoutput)"
    r"|smtplib\.SMTP(?:_SSL)?|imaplib\.IMAP4(?:_SSL)?|ftplib\.FTP(?:_TLS)?|(?:psycopg2?|pymysql)\.connect"
    r"|.+\.(?:call_sync|answer_sync)"
)


def blocking_calls(subject: Subject, loaded: Skill) -> Iterator[Finding]:
    """Those in an async handler, and in the functions of its file that it calls."""
    if not loaded.handler.is_async or not (code := subject.files.code(loaded.handler.function)):
        return
    module, first = code
    scope = bare(loaded.handler.function).__globals__
    waiting = [first]
    for line in waiting:
        function = module.functions.get(line)
        for call, name in _calls(function, module) if function else ():
            if _BLOCKING.fullmatch(name) and name not in scope:
                message = f"{name}() blocks the event loop, and every other call with it."
                yield Finding("SH304", message, loaded.name, module.file, call.lineno)
            # Looked up without running anything: an attribute of an instance may be a property.
            method = name.removeprefix("self.")
            helper = scope.get(name) if method == name else getattr(type(loaded.handler.owner), method, None)
            own = getattr(helper, "__code__", None) if type(helper) is type(bare) else None
            if own and own.co_filename == module.file and own.co_firstlineno not in waiting:
                waiting.append(own.co_firstlineno)


def _calls(function: Function, module: Module) -> Iterator[tuple[ast.Call, str]]:
    """Each with its full dotted name. A nested function is left out, since it may be handed to a thread."""
    nodes: list[ast.AST] = [function.args, *function.body]
    for node in nodes:
        if not isinstance(node, Function | ast.Lambda):
            nodes += ast.iter_child_nodes(node)
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    for node in nodes:
        if isinstance(node, ast.Call) and re.fullmatch(r"[\w.]+", name := ast.unparse(node.func)):
            head, dot, rest = name.partition(".")
            if head in local and head != "self":
                yield node, f"{head}.{rest}" if rest.endswith("_sync") else ""
            else:
                yield node, module.imports.get(head, head) + dot + rest
