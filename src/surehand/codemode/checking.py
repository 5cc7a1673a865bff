"""The mistakes in a program that are sure before anything runs."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from surehand.arguments.refusal import Refusal
from surehand.codemode.functions import Function
from surehand.codemode.source import Mistake, Source, dotted
from surehand.errors import SkillError
from surehand.text import clip, did_you_mean

_MOST_MISTAKES = 10
_DIAGNOSTIC = re.compile(r"^main\.py:(\d+):\d+: \w+\[([\w-]+)\] (.*)$", re.MULTILINE)
_NO_ATTRIBUTE = re.compile(r"Object of type `(CoroutineType|[A-Z]\w*(?=`)).*? has no")

# Where an expression is worked with, and so cannot be on its way to an `await`.
_OPERATIONS = ast.Expr | ast.Subscript | ast.Attribute | ast.UnaryOp | ast.BinOp | ast.Compare | ast.FormattedValue
_TAKE_VALUES = {"bool", "float", "int", "json.dumps", "len", "list", "print", "round", "sorted", "str"}
_TAKE_ITEMS = {"all", "any", "max", "min", "sum"}

Read = Callable[[Function, dict[str, Any]], object]
"""Reads a call's arguments as the call path would, and raises `Refusal`."""


def refuse(mistakes: list[Mistake]) -> None:
    """Raise a `SkillError` that lists the mistakes, if there are any."""
    if mistakes:
        lines = [f"Line {line}: {clip(text, 1000)}" for line, text in sorted(set(mistakes))[:_MOST_MISTAKES]]
        raise SkillError("\n".join(lines), "invalid_arguments", field="code")


def mistakes_in(source: Source, functions: Mapping[str, Function], read: Read) -> list[Mistake]:
    """Bad syntax, unknown names, calls that are not awaited, and arguments that would be refused."""
    if source.syntax_error:
        return [source.syntax_error]
    found = []
    for name in source.unknown_names(functions):
        found.append((source.names[name], f"The name {name!r} is not defined.{did_you_mean(name, functions)}"))
    for last in source.tree.body[-1:]:
        if isinstance(last, ast.FunctionDef | ast.AsyncFunctionDef) and last.name not in source.names:
            found.append((last.lineno, f"{last.name}() is never called."))
    called = {name: functions[name] for name in source.names.keys() - source.bound if name in functions}
    found += [(call.lineno, f"{dotted(call.func)}() needs await.") for call in _Awaits(source, called).missing()]
    for call in _calls_outside_try(source):
        if function := called.get(dotted(call.func)):
            found += [(call.lineno, text) for text in _refusals(call, function, read)]
    return found


def may_have_type_errors(source: Source, functions: Mapping[str, Function]) -> bool:
    """Whether the program has anything of which `type_errors` could tell. The checker takes longer than most runs."""
    awaited = {
        node.value.func for node in source.nodes if isinstance(node, ast.Await) and isinstance(node.value, ast.Call)
    }
    has_fields = any(function.has_fields for function in functions.values())
    for node in source.nodes:
        if isinstance(node, ast.Import | ast.ImportFrom | ast.Attribute | ast.AsyncFunctionDef | ast.ClassDef):
            return True
        if isinstance(node, ast.Subscript) and has_fields:
            return True
        if isinstance(node, ast.Name) and node.id in functions and node not in awaited:
            return True
    return False


def type_errors(source: Source, diagnostics: str) -> list[Mistake]:
    """Those of the type checker's findings that are sure to be mistakes. It also objects to code that works."""
    return [(int(line), text) for line, rule, text in _DIAGNOSTIC.findall(diagnostics) if _is_sure(source, rule, text)]


def _is_sure(source: Source, rule: str, text: str) -> bool:
    if rule == "invalid-key":  # Unless the program adds that key, or asks whether it is there.
        looked_up = {n.slice for n in source.nodes if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Load)}
        uses = {n for n in source.nodes if isinstance(n, ast.Constant) and f'key "{n.value!s}"' in text}
        return bool(uses) and uses <= looked_up
    if rule == "unresolved-attribute":  # A result is a dict. Only the program's own classes have fields.
        found = _NO_ATTRIBUTE.match(text)
        return found is not None and found[1] not in (*source.bound, "None")
    if rule in ("not-subscriptable", "not-iterable"):
        return "type `CoroutineType" in text
    return rule in ("import-not-found", "unused-awaitable")


class _Awaits:
    """Finds the calls whose coroutine is taken for their value.

    Python has no error for the worst of them: with no `await`, `if is_eligible(id)` is true for every id.
    """

    def __init__(self, source: Source, called: Mapping[str, Function]) -> None:
        self._takes_values = {*called, *(_TAKE_VALUES | _TAKE_ITEMS) - source.bound}
        own = {node.name for node in source.nodes if isinstance(node, ast.AsyncFunctionDef)}
        plain = {node.name for node in source.nodes if isinstance(node, ast.FunctionDef)}
        coroutines = {*called, *own - plain, "asyncio.gather", "asyncio.sleep"}
        self._calls = [node for node in source.nodes if isinstance(node, ast.Call) and dotted(node.func) in coroutines]
        self._parents: dict[ast.AST, ast.AST] = {}
        self._uses: dict[str, list[ast.Name]] = defaultdict(list)
        self._verdicts: dict[str, bool] = {}
        for node in source.nodes:
            self._parents |= dict.fromkeys(ast.iter_child_nodes(node), node)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._uses[node.id].append(node)

    def missing(self) -> Iterator[ast.Call]:
        for call in self._calls:
            if self._is_taken_as_a_value(call) or any(map(self._holds_a_value, self._variables_for(call))):
                yield call

    def _variables_for(self, call: ast.Call) -> list[str]:
        parent = self._parents[call]
        if isinstance(parent, ast.AnnAssign | ast.NamedExpr):
            return [dotted(parent.target)]
        return list(map(dotted, parent.targets)) if isinstance(parent, ast.Assign) else []

    def _holds_a_value(self, variable: str) -> bool:
        """Whether the program works with it as one, and neither awaits it nor hands it on."""
        if variable not in self._verdicts:
            uses = self._uses[variable]
            others = [self._parents[self._outermost(use)] for use in uses if not self._is_taken_as_a_value(use)]
            may_be_awaited = any(isinstance(parent, ast.Await | ast.Call) for parent in others)
            self._verdicts[variable] = len(others) < len(uses) and not may_be_awaited
        return self._verdicts[variable]

    def _outermost(self, node: ast.AST) -> ast.AST:
        while _passes_on(self._parents[node], node):
            node = self._parents[node]
        return node

    def _is_taken_as_a_value(self, node: ast.AST) -> bool:
        node = self._outermost(node)
        parent = self._parents[node]
        if isinstance(parent, ast.keyword):
            parent = self._parents[parent]
        if isinstance(parent, ast.Call):
            return dotted(parent.func) in self._takes_values
        if isinstance(parent, ast.ListComp | ast.GeneratorExp):
            outer = self._parents[parent]
            return isinstance(outer, ast.Call) and dotted(outer.func) in _TAKE_ITEMS
        is_tested = node in (getattr(parent, "test", None), getattr(parent, "iter", None))
        return is_tested or isinstance(parent, _OPERATIONS | ast.BoolOp | ast.comprehension)


def _passes_on(parent: ast.AST, node: ast.AST) -> bool:
    """Whether the parent's value can be the node's, untested, as in `await (cached or fetch())`."""
    if isinstance(parent, ast.BoolOp):
        return node is parent.values[-1]
    return isinstance(parent, ast.NamedExpr) or (isinstance(parent, ast.IfExp) and node is not parent.test)


def _calls_outside_try(source: Source) -> Iterator[ast.Call]:
    """A program may count on catching a refusal. A function may be called from inside a `try`."""
    if any(isinstance(node, ast.keyword) and node.arg == "return_exceptions" for node in source.nodes):
        return
    waiting: list[ast.AST] = [source.tree]
    has_try = any(isinstance(node, ast.Try) for node in source.nodes)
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
