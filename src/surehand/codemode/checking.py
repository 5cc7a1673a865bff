"""Reading a program's text: which functions it names, and the mistakes that are sure before anything runs."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from textwrap import dedent
from typing import Any

from surehand.arguments.masking import MASKED
from surehand.arguments.refusal import Refusal
from surehand.codemode.functions import BUILT_IN, Function
from surehand.errors import SkillError
from surehand.text import clip, did_you_mean

_MOST_MISTAKES = 10
_FENCED = re.compile(r" *```[a-z3]*(\r?\n.*\n) *```\s*", re.DOTALL)
_DIAGNOSTIC = re.compile(r"^main\.py:(\d+):\d+: \w+\[([\w-]+)\] (.*)$", re.MULTILINE)

Mistake = tuple[int, str]
"""A line, and what is wrong there."""

Read = Callable[[Function, dict[str, Any]], object]
"""Reads a call's arguments as the call path would, and raises `Refusal`."""


def refuse(mistakes: list[Mistake]) -> None:
    """Raise a `SkillError` that lists the mistakes, if there are any."""
    if mistakes:
        lines = [f"Line {line}: {clip(text, 1000)}" for line, text in sorted(set(mistakes))[:_MOST_MISTAKES]]
        raise SkillError("\n".join(lines), "invalid_arguments", field="code")


class Source:
    """A program's syntax tree. It is only read: the sandbox parses the text for itself."""

    def __init__(self, code: str) -> None:
        code = code.removeprefix("\ufeff")
        if fenced := _FENCED.fullmatch(code):
            code = fenced[1]  # With the fence's line break, so that each line keeps its number.
        self.code = code = dedent(code) if code.lstrip("\r\n")[:1].isspace() else code
        self.tree = ast.Module([], [])
        self.syntax_error: Mistake | None = None
        try:
            self.tree = ast.parse(code)
        except SyntaxError as error:
            self.syntax_error = error.lineno or 1, f"SyntaxError: {error.msg}"
        except (ValueError, RecursionError, MemoryError):
            self.syntax_error = 1, "The code nests too deeply, or holds a null character."
        self.nodes = list(ast.walk(self.tree))
        self.names = {node.id: node.lineno for node in reversed(self.nodes) if isinstance(node, ast.Name)}

    @cached_property
    def bound(self) -> set[str]:
        """The names that the program gives a value anywhere."""
        names = set()
        for node in self.nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names.add(node.id)
            elif isinstance(node, ast.alias):
                names.add(node.asname or node.name.partition(".")[0])
            else:  # A function, class, parameter, caught exception or pattern.
                names.add(getattr(node, "name", None) or (node.arg if isinstance(node, ast.arg) else ""))
        return names

    def unknown_names(self, functions: Mapping[str, Function]) -> set[str]:
        return {name for name in self.names.keys() - self.bound - BUILT_IN if name not in functions}

    def mistakes(self, functions: Mapping[str, Function], read: Read) -> list[Mistake]:
        """Bad syntax, unknown names, calls that are not awaited, and arguments that would be refused."""
        if self.syntax_error:
            return [self.syntax_error]
        found = []
        for name in self.unknown_names(functions):
            found.append((self.names[name], f"The name {name!r} is not defined.{did_you_mean(name, functions)}"))
        if "asyncio" in self.names and "asyncio" not in self.bound:
            found.append((self.names["asyncio"], "Begin with: import asyncio"))
        for node in self.nodes:
            is_used_at_once = isinstance(node, ast.Expr | ast.Subscript | ast.Attribute)
            if is_used_at_once and (function := self._called(node.value, functions)):  # type: ignore[attr-defined]
                found.append((node.lineno, f"{function.name}() needs await."))  # type: ignore[attr-defined]
            if isinstance(node, ast.keyword) and node.arg == "return_exceptions":
                found.append((node.lineno, "gather has no return_exceptions. Catch errors in an async function."))
            if isinstance(node, ast.keyword) and node.arg == "key" and getattr(node.value, "attr", "") == "get":
                found.append((node.lineno, "A method cannot be passed as a value here. Use a lambda for the key."))
        for call in self._calls_outside_try():
            if function := self._called(call, functions):
                found += [(call.lineno, text) for text in _refusals(call, function, read)]
        return found

    def type_errors(self, diagnostics: str) -> list[Mistake]:
        """Those of the type checker's findings that are sure to be mistakes. It also objects to code that works."""
        return [(int(line), text) for line, rule, text in _DIAGNOSTIC.findall(diagnostics) if self._is_sure(rule, text)]

    def masked(self) -> str:
        """The code without its comments, texts and numbers, any of which may be a sensitive argument."""
        if self.syntax_error:
            return MASKED
        tree = ast.parse(self.code)
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and not isinstance(node.value, bool | None):
                node.value = MASKED
        with suppress(RecursionError):
            return ast.unparse(tree)
        return MASKED

    def _is_sure(self, rule: str, text: str) -> bool:
        if rule == "invalid-key":  # Unless the program adds that key, or asks whether it is there.
            keys = {id(n.slice) for n in self.nodes if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Load)}
            uses = [n for n in self.nodes if isinstance(n, ast.Constant) and f'key "{n.value!s}"' in text]
            return bool(uses) and all(id(use) in keys for use in uses)
        if rule == "unresolved-attribute":  # A result is a dict, and no object with fields.
            return re.match(r"Object of type `(CoroutineType\[.*|[A-Z]\w*)` has no", text) is not None and not any(
                f"`{name}`" in text.partition(" has no")[0] for name in (*self.bound, "None")
            )
        is_about_await = rule in ("not-subscriptable", "not-iterable") and "type `CoroutineType" in text
        return is_about_await or rule in ("import-not-found", "unused-awaitable")

    def _called(self, node: ast.AST, functions: Mapping[str, Function]) -> Function | None:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id not in self.bound:
            return functions.get(node.func.id)
        return None

    def _calls_outside_try(self) -> Iterator[ast.Call]:
        """A program may count on catching a refusal. A function may be called from inside a `try`."""
        waiting: list[ast.AST] = [self.tree]
        has_try = any(isinstance(node, ast.Try) for node in self.nodes)
        while waiting:
            node = waiting.pop()
            if isinstance(node, ast.Call):
                yield node
            if not (has_try and isinstance(node, ast.Try | ast.FunctionDef | ast.AsyncFunctionDef)):
                waiting += ast.iter_child_nodes(node)


def _refusals(call: ast.Call, function: Function, read: Read) -> list[str]:
    """Of a call with computed arguments, only the names of the arguments can be judged."""
    if any(isinstance(each, ast.Starred) for each in call.args) or any(each.arg is None for each in call.keywords):
        return []
    positional = tuple(map(_literal, call.args))
    named = {str(each.arg): _literal(each.value) for each in call.keywords}
    is_literal = ... not in (*positional, *named.values())
    if ... in positional and len(positional) == 1 and not named:  # It may be a dict of all the arguments.
        return []
    try:
        arguments = function.bind(positional, named)
        read(function, {name: None if value is ... else value for name, value in arguments.items()})
    except TypeError as error:
        return [str(error)]
    except Refusal as refusal:
        if is_literal:
            return [f"{function.name}: {refusal.failure.message}"]
        unknown = arguments.keys() - function.shape.properties.keys()
        return [f"{function.name}: {issue}" for issue in refusal.failure.issues if issue.field in unknown]
    return []


def _literal(node: ast.expr) -> Any:
    """Its value, or `...` if it is computed."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        return ...
