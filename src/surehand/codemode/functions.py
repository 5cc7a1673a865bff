"""Skills as the typed Python functions that a program calls."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from surehand.arguments.masking import has_sensitive
from surehand.core.skill import Skill
from surehand.errors import DefinitionError
from surehand.schema.shape import ALL_KINDS, Shape
from surehand.text import dumps

ERROR = "SkillError"
"""The name by which a program catches a failed call."""

BUILT_IN = frozenset({*dir(builtins), ERROR, "asyncio"})
_TYPING = frozenset({"Any", "Literal", "NotRequired", "TypedDict"})
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_BOUNDS = ("format", "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "maxLength", "maxItems", "pattern")


def python_names(names: Iterable[str], reserved: Collection[str] = ()) -> dict[str, str]:
    """Each of the names, by a distinct name that Python takes. One that is fine as it is stays so."""
    names = list(names)
    plain = {name for name in names if name == _identifier(name) and name not in reserved}
    found: dict[str, str] = {}
    for name in names:
        mapped = _identifier(name)
        while name not in plain and (mapped in plain or mapped in found or mapped in reserved):
            mapped += "_"
        found[mapped] = name
    return found


def _identifier(name: str) -> str:
    letters = unicodedata.normalize("NFKC", name)  # As Python reads a name.
    word = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in letters)
    word = word if word.isidentifier() else f"_{word}"
    return f"{word}_" if keyword.iskeyword(word) else word


class Function:
    """One skill, under its name in a program."""

    def __init__(self, name: str, skill: Skill) -> None:
        self.name = name
        self.skill = skill
        self.shape = Shape(skill.schema)
        self.writes = skill.effect != "read" or skill.background

    @cached_property
    def parameters(self) -> dict[str, str]:
        """The skill's parameters by their names in Python, the required ones first."""
        return python_names(sorted(self.shape.properties, key=lambda name: name not in self.shape.required))

    @cached_property
    def is_sensitive(self) -> bool:
        return has_sensitive(self.shape)

    @cached_property
    def result(self) -> Shape | None:
        """The shape of its value. A manifest does not say it, so that skill's code is imported."""
        with suppress(DefinitionError):  # A call reports that.
            skill = self.skill.loaded()
            schema = skill.output_schema
            if schema is None and skill.handler.declared_result and not skill.background:
                schema = skill.handler.declared_result()
            return None if schema is None else Shape(schema)
        return None

    @cached_property
    def has_fields(self) -> bool:
        """Whether the type of its value names keys, at any depth."""
        types = _Types()
        _returned(self, types)
        return bool(types.classes)

    def bind(self, positional: tuple[Any, ...], named: Mapping[str, Any]) -> dict[str, Any]:
        """The skill's arguments for a call of the function. Raises `TypeError`, as Python would."""
        names = list(self.parameters.values())
        takes_an_object = bool(names) and "object" in self.shape.properties[names[0]].kinds
        if len(positional) == 1 and isinstance(positional[0], dict) and not named and not takes_an_object:
            return self.bind((), positional[0])
        if len(positional) > len(names):
            raise TypeError(f"{self.name}() takes {len(names)} positional arguments, but got {len(positional)}.")
        arguments = dict(zip(names, positional, strict=False))
        for name, value in named.items():
            if self.parameters.get(name, name) in arguments:
                raise TypeError(f"{self.name}() got two values for {name!r}.")
            arguments[self.parameters.get(name, name)] = value
        return arguments


def functions_of(skills: Iterable[Skill]) -> dict[str, Function]:
    """By their names in a program."""
    by_name = {skill.name: skill for skill in skills}
    return {name: Function(name, by_name[own]) for name, own in python_names(by_name, BUILT_IN | _TYPING).items()}


def describe(functions: Iterable[Function]) -> str:
    """The functions and their types, as Python source for a model to read."""
    types = _Types()
    definitions = [_definition(function, types) for function in functions]
    return "\n".join([*types.classes.values(), *definitions])


def stubs(functions: Iterable[Function]) -> str:
    """The same for the type checker, with only what is sure.

    The call path may repair arguments, and a service may return more than it declares.
    """
    types, lines = _Types(), []
    for function in functions:
        returned = "Any" if function.skill.handler.declared_result else _returned(function, types)
        lines.append(f"async def {function.name}(*args: Any, **kwargs: Any) -> {returned}: ...")
    heading = [f"from typing import {', '.join(sorted(_TYPING))}", f"{ERROR} = RuntimeError"]
    return "\n".join([*heading, *types.classes.values(), *lines])


def _definition(function: Function, types: "_Types") -> str:
    skill, shape = function.skill, function.shape
    parameters, notes = [], [skill.description.strip()]
    if function.name != skill.name:
        notes[0] = f"{skill.name}: {notes[0]}"
    advice = {"Deprecated": [skill.deprecated], "Use when": skill.use_when, "Do not use when": skill.avoid_when}
    notes += [f"{title}: {'; '.join(map(str, texts))}" for title, texts in advice.items() if any(texts)]
    for name, own in function.parameters.items():
        member = shape.properties[own]
        default = repr(shape.defaults[own]) if own in shape.defaults else "..."
        parameters.append(f"{name}: {types.of(member, own)}" + ("" if own in shape.required else f" = {default}"))
        if note := _note(member):
            notes.append(f"{name}: {note}")
    if shape.branches:
        parameters.append(f"**arguments: {' | '.join(types.of(branch, function.name) for branch in shape.branches)}")
    elif not parameters and shape.member("\0"):
        parameters.append("**arguments: Any")
    if skill.background:
        notes.append("It starts a job, and returns that for job_status.")
    docstring = "\n".join(notes).replace('"""', "'''").replace("\n", "\n    ")
    heading = f"async def {function.name}({', '.join(parameters)}) -> {_returned(function, types)}:"
    return f'{heading}{"  # writes" * function.writes}\n    """{docstring}"""'


def _returned(function: Function, types: "_Types") -> str:
    return "Any" if function.result is None else types.of(function.result, f"{function.name}_result")


def _note(shape: Shape) -> str:
    """On one line, what a type does not say."""
    bounds = [
        f"{word} {each.get(word)}" for each in (shape, *shape.branches) for word in _BOUNDS if word in each.schema
    ]
    note = f"{shape.get('description', '')} {', '.join(bounds)}"
    return " ".join(note.split())


class _Types:
    """Writes schemas as annotations, and collects the classes that those name."""

    def __init__(self) -> None:
        self.classes: dict[str, str] = {}
        self._names: dict[str, str] = {}  # By schema, so that skills share a class.
        self._open: set[Shape] = set()

    def of(self, shape: Shape, hint: str) -> str:
        if shape.choices is not None and not shape.branches:
            if shape.choices == [None]:
                return "None"
            are_literal = shape.choices and all(isinstance(each, str | int | None) for each in shape.choices)
            return f"Literal[{', '.join(map(repr, shape.choices))}]" if are_literal else "Any"
        if shape.properties and "object" in shape.kinds:
            is_nullable = "null" in shape.kinds and shape.kinds != ALL_KINDS
            return self._class(shape, hint) + " | None" * is_nullable
        if shape in self._open or (shape.kinds == ALL_KINDS and not shape.branches):
            return "Any"
        self._open.add(shape)
        if shape.branches:
            alternatives = [self.of(branch, hint) for branch in shape.branches]
        else:
            kinds = shape.kinds - {"integer"} if "number" in shape.kinds else shape.kinds
            alternatives = [self._of_kind(shape, kind, hint) for kind in sorted(kinds, reverse=True)]
        self._open.discard(shape)
        return " | ".join(dict.fromkeys(alternatives)) or "Any"

    def _of_kind(self, shape: Shape, kind: str, hint: str) -> str:
        if kind == "array":
            return "list[Any]" if shape.get("prefixItems") else f"list[{self.of(shape.item(0), hint)}]"
        if kind == "object":
            values = shape.member("\0")
            return f"dict[str, {self.of(values, hint) if values else 'Any'}]"
        return _SCALARS[kind]

    def _class(self, shape: Shape, hint: str) -> str:
        schema = dumps([[name, member.parts] for name, member in shape.properties.items()] + [list(shape.required)])
        if schema in self._names:
            return self._names[schema]
        title = shape.parts[-1].get("title") or str(shape.get("$ref", hint)).rpartition("/")[2]
        name = _identifier("".join(word[:1].upper() + word[1:] for word in re.split(r"[\W_]+", str(title))))
        while name in self._names.values() or name in BUILT_IN or name in _TYPING:
            name += "_"
        self._names[schema] = name
        fields = {key: self.of(member, key) for key, member in shape.properties.items()}
        for key in fields.keys() - shape.required.keys() - shape.defaults.keys():
            fields[key] = f"NotRequired[{fields[key]}]"
        notes = {key: _note(member) for key, member in shape.properties.items()}
        notes = {key: f"  # {note}" if note else "" for key, note in notes.items()}
        if all(key == _identifier(key) for key in fields):
            lines = [f"class {name}(TypedDict):", *(f"    {key}: {fields[key]}{notes[key]}" for key in fields)]
        else:
            members = (f"    {key!r}: {fields[key]},{notes[key]}" for key in fields)
            lines = [f"{name} = TypedDict({name!r}, {{", *members, "})"]
        self.classes[name] = "\n".join(lines)
        return name
