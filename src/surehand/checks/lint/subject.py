"""A skill under inspection, and the lines on which its parts are written."""

import ast
import inspect
import linecache
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from surehand.calling.table import is_built_in
from surehand.checks.lint.rules import Finding
from surehand.core.skill import Skill
from surehand.folders.instructions import SkillFile, is_from_skill_md, is_instructions, read_front_matter
from surehand.folders.manifest import ManifestHandler
from surehand.folders.problems import FileProblem

Function = ast.FunctionDef | ast.AsyncFunctionDef

_OURS = Path(__file__).parents[2]


class Module:
    """A Python file.

    Attributes:
        functions: By their first line, which is that of a decorator if they have one.
        named: Its classes, and the calls that pass a `name`, by that name.
        imports: What each imported name stands for.
    """

    def __init__(self, file: str) -> None:
        self.file = file
        self.functions: dict[int, Function] = {}
        self.named: dict[object, ast.ClassDef | ast.Call] = {}
        self.imports: dict[str, str] = {}
        linecache.checkcache(file)
        try:
            tree = ast.parse("".join(linecache.getlines(file)))
        except SyntaxError:  # It was edited after the import.
            return
        for node in ast.walk(tree):
            match node:
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    self.functions[min(each.lineno for each in (node, *node.decorator_list))] = node
                case ast.ClassDef():
                    self.named[node.name] = node
                case ast.Call():
                    for keyword in node.keywords:
                        if keyword.arg == "name" and isinstance(keyword.value, ast.Constant):
                            self.named.setdefault(keyword.value.value, node)
                case ast.Import():
                    for each in node.names:
                        top = each.name.partition(".")[0]
                        self.imports[each.asname or top] = each.name if each.asname else top
                case ast.ImportFrom(level=0):
                    self.imports |= {each.asname or each.name: f"{node.module}.{each.name}" for each in node.names}


class Files:
    """Reads each Python file once in a run."""

    def __init__(self) -> None:
        self._modules: dict[str, Module] = {}

    def code(self, function: Callable[..., Any]) -> tuple[Module, int] | None:
        """The file and first line of a function that the author wrote."""
        code = getattr(bare(function), "__code__", None)
        if code is None:
            return None
        file = code.co_filename
        if _OURS in Path(file).parents and _OURS / "bundled" not in Path(file).parents:
            return None
        if file not in self._modules:
            self._modules[file] = Module(file)
        return self._modules[file], code.co_firstlineno


def bare(function: Any) -> Any:
    """The function inside partials, decorators and callable objects."""
    while isinstance(function := inspect.unwrap(function), partial):
        function = function.func
    return function if inspect.isroutine(function) else inspect.unwrap(type(function).__call__)


class Subject:
    """A skill, and where it is written."""

    def __init__(self, skill: Skill, files: Files) -> None:
        self.skill, self.files = skill, files
        self._code = None if skill.origin else files.code(skill.handler.function)
        self.file = skill.origin[0] if skill.origin else self._code[0].file if self._code else None

    @cached_property
    def instructions(self) -> SkillFile | None:
        """Its `SKILL.md`, if it is one."""
        with suppress(FileProblem):
            return read_front_matter(self.file) if self.file and is_instructions(self.skill) else None
        return None

    @property
    def is_generated(self) -> bool:
        """Whether surehand wrote its words, as for the skill that runs a `SKILL.md`'s scripts."""
        if self.skill.origin:
            return is_from_skill_md(self.skill) and not is_instructions(self.skill)
        return is_built_in(self.skill)

    def finding(self, code: str, message: str, *place: str | int) -> Finding:
        """A finding at a member, which is named as in a manifest: `"examples", 2` or `"parameters", "city"`."""
        return Finding(code, message, self.skill.name, self.file, self.line(*place))

    def line(self, *place: str | int) -> int | None:
        """The line of a member, else that of the skill's name or `def`."""
        if self.skill.origin:
            return (self._in_manifest(*place) if place else None) or self.skill.origin[1]
        if not self._code:
            return None
        node = self._node
        if not node:
            return self._code[1]
        return (self._in_python(node, *place) if place else None) or node.lineno

    def heading(self) -> set[int]:
        """The lines on which a comment speaks of the whole skill."""
        decorators = getattr(self._node, "decorator_list", ())
        return {line for line in (self.line(), *(each.lineno for each in decorators)) if line}

    @cached_property
    def _node(self) -> Function | ast.ClassDef | ast.Call | None:
        if not self._code:
            return None
        (module, line), handler = self._code, self.skill.handler
        if handler.unwrap and (cls := module.named.get(type(handler.owner).__name__)):
            return cls
        function, call = module.functions.get(line), module.named.get(self.skill.name)
        return call if isinstance(call, ast.Call) and not (function and function.decorator_list) else function

    def _in_python(self, node: Function | ast.ClassDef | ast.Call, key: str | int, *rest: str | int) -> int | None:
        is_function = isinstance(node, Function)
        heads: list[ast.AST] = [*node.decorator_list, node.args] if isinstance(node, Function) else [node]
        wanted = self.skill.examples[int(rest[0])] if key == "examples" else rest[0] if rest else None
        for part in (part for head in heads for part in ast.walk(head)):
            match part:
                case ast.arg(arg=name) if key == "parameters" and name == wanted and is_function:
                    return part.lineno
                case ast.Constant(value=str(text)) if text == wanted and not (is_function and key == "parameters"):
                    return part.lineno
                case ast.keyword(arg=name) | ast.Name(id=name, ctx=ast.Store()) if name == key and not rest:
                    return part.lineno
        return None

    def _in_manifest(self, key: str | int, *rest: str | int) -> int | None:
        assert self.skill.origin
        if self.instructions:
            return self.instructions.lines.get(str(key))
        handler = self.skill.deferred
        if not isinstance(handler, ManifestHandler):
            return None
        document = handler.document
        intents = document.data.get("intents")
        if not isinstance(intents, list):
            inner = ("properties", *rest) if key == "parameters" and rest else rest
            return document.line(key, *inner) if key in document.data else None
        keys = {"parameters": ["slots"], "examples": ["sample_utterances", "samples", "utterances", "examples"]}
        for at, intent in enumerate(intents):
            if isinstance(intent, dict) and intent.get("name") == self.skill.name:
                spelt = next((each for each in keys.get(str(key), [key]) if each in intent), "name")
                return document.line("intents", at, spelt, *rest)
        return None
