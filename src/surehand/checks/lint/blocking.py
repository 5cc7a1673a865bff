"""Calls that stop the event loop, and with it every other skill."""

import ast
import re
from collections.abc import Iterator

from surehand.checks.lint.findings import Finding
from surehand.checks.lint.subject import Function, Module, Subject, bare
from surehand.core.skill import Skill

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
