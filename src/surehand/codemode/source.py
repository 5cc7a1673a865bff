"""A program's text: the names in it, and the form in which the sandbox runs it.

Models write ordinary Python. Where the sandbox lacks a common idiom that has one meaning, the text is repaired. Each
line keeps its number.
"""

import ast
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from textwrap import dedent

from surehand.arguments.masking import MASKED
from surehand.codemode.functions import BUILT_IN

Mistake = tuple[int, str]
"""A line, and what is wrong there."""

# These need no import. `datetime` and `time` do, since each is also a class.
_MODULES = frozenset({"asyncio", "collections", "functools", "itertools", "json", "math", "random", "re", "statistics"})
_FENCED = re.compile(r"(\s*)```\w*[ \t]*(\r?\n.*)```\s*", re.DOTALL)
_TAKES_A_KEY = ("max", "min", "sort", "sorted")
_GATHER = """
import asyncio as _asyncio
async def _value_or_error(call):
    try:
        return await call
    except Exception as error:
        return error
def _gather(*calls, return_exceptions):
    return _asyncio.gather(*[_value_or_error(call) if return_exceptions else call for call in calls])
"""


class Source:
    """A program's syntax tree. It is only read: the sandbox parses the text for itself.

    Attributes:
        names: Each name in it, with the first line that has it.
    """

    def __init__(self, code: str) -> None:
        code = code.removeprefix("\ufeff")
        if fenced := _FENCED.fullmatch(code):
            code = fenced[1].rstrip(" \t") + fenced[2]
        self.code = dedent(code) if code.lstrip("\r\n")[:1].isspace() else code
        self.tree = ast.Module([], [])
        self.syntax_error: Mistake | None = None
        try:
            self.tree = ast.parse(self.code)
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
            elif isinstance(node, ast.arg):
                names.add(node.arg)
            else:  # A function, class, caught exception or pattern.
                names.add(getattr(node, "name", None) or getattr(node, "rest", None) or "")
        return names

    @property
    def ends_with_a_value(self) -> bool:
        return bool(self.tree.body) and isinstance(self.tree.body[-1], ast.Expr | ast.Return)

    def unknown_names(self, functions: Collection[str]) -> set[str]:
        return {name for name in self.names.keys() - self.bound - BUILT_IN - _MODULES if name not in functions}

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

    def prelude(self, functions: Collection[str]) -> str:
        """What must run before `repaired`: the imports that were left out, and a helper. Often nothing."""
        modules = sorted(name for name in _MODULES.intersection(self.names) - self.bound if name not in functions)
        return "".join(f"import {name}\n" for name in modules) + (_GATHER if "_gather(" in self.repaired else "")

    @cached_property
    def repaired(self) -> str:
        """The code with `gather(return_exceptions=)` and `key=counts.get` in forms that the sandbox has."""
        lines = self.code.encode(errors="replace").splitlines(keepends=True)
        for node, text in sorted(self._repairs(), key=lambda repair: -repair[0].col_offset):
            if node.lineno == node.end_lineno:
                line = lines[node.lineno - 1]
                lines[node.lineno - 1] = line[: node.col_offset] + text.encode() + line[node.end_col_offset :]
        return b"".join(lines).decode()

    def _repairs(self) -> Iterator[tuple[ast.expr, str]]:
        for call in self.nodes:
            if not isinstance(call, ast.Call):
                continue
            name = dotted(call.func)
            keywords = {each.arg: each.value for each in call.keywords}
            if name == "asyncio.gather" and "return_exceptions" in keywords:
                yield call.func, "_gather"
            key = keywords.get("key")
            takes_a_key = getattr(call.func, "attr", name) in _TAKES_A_KEY
            if takes_a_key and isinstance(key, ast.Attribute) and (method := dotted(key)):
                body = f"_item.{key.attr}()" if dotted(key.value) == "str" else f"{method}(_item)"
                yield key, f"lambda _item: {body}"


def dotted(node: ast.AST) -> str:
    """The text of a name such as `a` or `a.b.c`. It is empty for any other expression."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else ""
