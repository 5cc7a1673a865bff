"""The rules of a gateway file, which give the tools that they match the options of a manifest."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from surehand.core.context import Context
from surehand.core.names import wire_name
from surehand.core.options import OPTION_NAMES, check_options
from surehand.core.policies import Approval
from surehand.core.skill import Skill
from surehand.errors import DefinitionError, SkillError
from surehand.folders.documents import Document
from surehand.folders.formats import check_format
from surehand.folders.manifest import tidy
from surehand.folders.manifest_options import read_options
from surehand.folders.python import Code
from surehand.schema.shape import Shape
from surehand.text import did_you_mean, show
from surehand.workflow.expressions import Expression

_KEYS = ("match", "deny", "description", *(name for name in OPTION_NAMES if name != "workflow"))


class Condition:
    """When a call needs approval: a JMESPath expression over its arguments, which are also under `arguments`."""

    def __init__(self, text: str) -> None:
        self._expression = Expression(text)
        paths = [[name] if member is None else [name, member] for name, member in self._expression.references]
        self.paths = [path[1:] if path[0] == "arguments" else path for path in paths]

    def __call__(self, arguments: Mapping[str, Any], context: Context) -> bool:
        try:
            return self._expression.holds({"arguments": dict(arguments), **arguments})
        except SkillError:  # It cannot tell, so a person does.
            return True


@dataclass(frozen=True, slots=True)
class ToolRule:
    """One rule. `deny` is None if it does not say."""

    line: int
    globs: tuple[str, ...]
    deny: bool | None
    options: dict[str, Any]

    def matches(self, name: str) -> bool:
        """Whether it is for the skill of this name, as it is written or as a model sees it."""
        return any(fnmatchcase(each, glob) for glob in self.globs for each in (name, wire_name(name)))

    def check_condition(self, skills: Collection[Skill]) -> None:
        """Raise if the approval's condition reads a parameter that none of these has, and so could never hold."""
        condition = getattr(self.options.get("approval"), "when", None)
        if not isinstance(condition, Condition) or not skills:
            return
        for path in condition.paths:
            shapes = [Shape(skill.schema) for skill in skills]
            for depth, name in enumerate(path):
                listed = [shape.properties for shape in shapes]
                shapes = [fields[name] for fields in listed if name in fields]
                if not shapes and (depth == 0 or all(listed)):  # An object that lists no fields may have any.
                    raise DefinitionError(
                        f"The condition reads {show('.'.join(path[: depth + 1]))}, which no matching tool lists, "
                        f"so every call needs approval.{did_you_mean(name, set().union(*listed))}"
                    )

    def always_asking(self) -> "ToolRule":
        """The rule without its approval's condition."""
        return replace(self, options=self.options | {"approval": replace(self.options["approval"], when=None)})


def read_rule(document: Document, index: int, written: Any) -> ToolRule:
    """One item of `rules`. Raises `DefinitionError`."""
    if not isinstance(written, dict):
        raise DefinitionError("A rule is a mapping, with a match.")
    for key in written:
        if key not in _KEYS:
            raise document.problem_in(written, key, f"A rule has no key {show(key)}.{did_you_mean(key, _KEYS)}")
    document.refuse_wide_commas(written, "match")
    document.as_switch(written, "deny")
    match = written.pop("match", None)
    globs = match if isinstance(match, list) else [match]
    if not globs or not all(isinstance(each, str) and each for each in globs):
        raise DefinitionError('A rule needs a match: a glob such as "git_*", or a list of them.')
    if not isinstance(written.get("deny", False), bool):
        raise DefinitionError("deny must be true or false.")
    if not written:
        raise DefinitionError("This rule says nothing. Give it deny: true, or an option such as approval.")
    deny = written.pop("deny", None)
    return ToolRule(document.line("rules", index), tuple(globs), deny, _options(document, written))


def _options(document: Document, written: dict[str, Any]) -> dict[str, Any]:
    """A rule is read as the manifest that it would be part of, but its approval's `when` is an expression."""
    approval, condition = written.get("approval"), None
    if isinstance(approval, dict) and "when" in approval:
        if not isinstance(approval["when"], str):
            raise DefinitionError("when must be a JMESPath expression, such as amount > `100`.")
        condition = Condition(approval["when"])
        written["approval"] = {key: value for key, value in approval.items() if key != "when"}
    description = written.get("description")
    manifest = copy(document)
    manifest.data = written
    written.update(name="rule", description=description or "A rule.", parameters={})
    tidy(manifest)
    check_format(manifest, "skill")
    options = read_options(manifest, Code(str(Path(document.file).parent)))
    if condition:
        options["approval"] = replace(options["approval"], when=condition)
    return options | {"description": written["description"]} if description else options


def is_denied(name: str, rules: Sequence[ToolRule]) -> bool:
    """The last rule that says decides, so `deny: false` makes an exception."""
    return next((rule.deny for rule in reversed(rules) if rule.deny is not None and rule.matches(name)), False)


def options_for(name: str, rules: Sequence[ToolRule]) -> dict[str, Any]:
    """Those of every rule that matches. A later rule's option wins, but guards and conditions of approval add up."""
    chosen: dict[str, Any] = {}
    for rule in rules:
        if not rule.matches(name):
            continue
        options = dict(rule.options)
        if "guard" in chosen and "guard" in options:
            options["guard"] = [*chosen["guard"], *options["guard"]]
        if chosen.get("approval") and options.get("approval"):
            options["approval"] = _either(chosen["approval"], options["approval"])
        chosen |= options
    return chosen


def roles_for(name: str, rules: Sequence[ToolRule]) -> tuple[str, ...] | None:
    """The roles of which a caller needs one, or None if it is denied to all."""
    if is_denied(name, rules):
        return None
    roles: tuple[str, ...] = check_options({"roles": options_for(name, rules).get("roles")}).get("roles", ())
    return roles


def _either(earlier: Approval | bool, later: Approval | bool) -> Approval:
    first, second = (each if isinstance(each, Approval) else Approval() for each in (earlier, later))
    kept = second if isinstance(later, Approval) else first
    # A later rule that says nothing of who may approve must not widen that.
    kept = replace(kept, roles=kept.roles or first.roles, self_approval=first.self_approval and second.self_approval)
    if (one := first.when) is None or (other := second.when) is None:
        return replace(kept, when=None)
    return replace(kept, when=lambda arguments, context: one(arguments, context) or other(arguments, context))
