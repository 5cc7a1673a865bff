"""A run compared with a saved one, and the changes of a schema that can break its callers."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from surehand.checks.evals.report import BaselineChanges, EvalReport
from surehand.checks.evals.saved import describe, differences, read_saved
from surehand.schema.canonical import Schema
from surehand.schema.shape import Shape
from surehand.text import field_name, listing


def read_baseline(file: Path) -> EvalReport:
    """Raises `FileProblem`."""
    return read_saved(file, EvalReport, "--save-baseline")


def compared(report: EvalReport, baseline: EvalReport) -> EvalReport:
    """The report, with its comparison. It passes unless a case or a schema is worse than it was."""
    before = {case.id: case.passed for case in baseline.cases}
    changes, broken = _of_target(baseline, report), []
    for name, part in differences(baseline.skills, report.skills):
        changes.append(describe(name, part))
        if part != "schema":
            continue
        old, new = baseline.skills[name], report.skills[name]
        causes = "; ".join(breaks(old["schema"], new["schema"]))
        if not causes:
            changes[-1] += " That breaks no caller."
        elif old["version"] == new["version"] or not new["version"]:
            version = f"its version stayed {new['version']}" if new["version"] else "it has no version"
            broken.append(f"The schema of {name} breaks callers, and {version}: {causes}.")
        else:
            changes[-1] += f" That breaks callers, and its version went to {new['version']}: {causes}."
    failing = [case for case in report.cases if not case.passed and not case.error]
    comparison = BaselineChanges(
        regressed=[case.id for case in failing if before.get(case.id)],
        fixed=[case.id for case in report.cases if case.passed and before.get(case.id) is False],
        failing_new=[case.id for case in failing if case.id not in before],
        not_run=len(before.keys() - {case.id for case in report.cases}),
        changes=changes,
        breaks=broken,
    )
    is_worse = comparison.regressed or comparison.failing_new or broken or any(case.error for case in report.cases)
    return replace(report, baseline=comparison, passed=not is_worse)


def _of_target(before: EvalReport, after: EvalReport) -> list[str]:
    old, new = before.target, after.target
    if old.get("model") != new["model"]:
        return [f"The model changed from {old.get('model') or 'none'} to {new['model'] or 'none'}."]
    sentences = {"embed": "The embedding model changed.", "instructions": "The model's instructions changed."}
    return [sentence for part, sentence in sentences.items() if old.get(part) != new.get(part)]


_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
# Whether one of these is wider than another cannot be told in general, so any new one counts.
_RULES = ("pattern", "format", "multipleOf", "uniqueItems", "not", "if", "then", "else", "contains", "prefixItems")
_RULES_OF_KEYS = ("dependentRequired", "dependentSchemas", "propertyNames", "patternProperties")


def breaks(before: Schema, after: Schema) -> list[str]:
    """A phrase for each change that does."""
    return list(dict.fromkeys(_Walk().between(Shape(before), Shape(after), ())))


class _Walk:
    def __init__(self) -> None:
        self._found: dict[tuple[Shape, Shape], list[str]] = {}

    def between(self, old: Shape, new: Shape, path: tuple[str | int, ...]) -> list[str]:
        if (old, new) not in self._found:
            self._found[old, new] = []  # A recursive schema comes by here again.
            self._found[old, new] = list(self._changes(old, new, path)) if new.schema else []
        return self._found[old, new]

    def _changes(self, old: Shape, new: Shape, path: tuple[str | int, ...]) -> Iterator[str]:
        name = field_name(path) or "the arguments"
        if old.get("default") is not None and old.get("default") != new.get("default", old.get("default")):
            yield f"{name} has another default"
        if old.choices is not None:
            if lost := [choice for choice in old.choices if old.fits(choice) and not new.fits(choice)]:
                yield f"{name} no longer takes {listing(lost, 5)}"
            return
        if lost := sorted(old.kinds - new.kinds):
            yield f"{name} can no longer be of type {' or '.join(lost)}"
            return
        if new.choices is not None:
            yield f"{name} now takes only {listing(new.choices, 5)}"
            return
        if old.branches or new.branches:
            for each in old.branches or [old]:
                fitting = [other for other in new.branches if other.kinds & each.kinds] or [new]
                yield from min((self.between(each, other, path) for other in fitting), key=len)
        # What an alternative says is looked at above. Against a plain schema, the union itself says nothing more.
        if bool(old.branches) <= bool(new.branches) or old.properties:
            yield from self._limits(old, new, name)
            if "object" in old.kinds and (new.properties or new.required or not new.branches):
                yield from self._members(old, new, path)
            if "array" in old.kinds:
                yield from self.between(old.item(10**9), new.item(10**9), (*path, 0))

    def _limits(self, old: Shape, new: Shape, name: str) -> Iterator[str]:
        for keyword in (*_FLOORS, *_CEILINGS):
            was, now = old.get(keyword), new.get(keyword)
            if now is not None and (was is None or (now > was if keyword in _FLOORS else now < was)):
                yield f"{name} now has {keyword} {now}"
        for keyword in (*_RULES, *_RULES_OF_KEYS):
            if new.get(keyword) and new.get(keyword) != old.get(keyword):
                yield f"{name} has a new {keyword} rule"

    def _members(self, old: Shape, new: Shape, path: tuple[str | int, ...]) -> Iterator[str]:
        for key, member in old.properties.items():
            if key in new.properties:
                yield from self.between(member, new.properties[key], (*path, key))
            else:
                yield f"{field_name((*path, key))} is gone"
        yield from (f"{field_name((*path, key))} is now required" for key in new.required if key not in old.required)
        if not old.properties and (others := old.any_member):  # A mapping with keys of the caller's choice.
            if now := new.any_member:
                yield from self.between(others, now, (*path, "*"))
            elif path:
                yield f"{field_name(path)} no longer takes any key"
