"""A run, compared with a saved one."""

from dataclasses import replace
from pathlib import Path

from surehand.checks.evals.breaking import breaks
from surehand.checks.evals.catalogue import describe, differences
from surehand.checks.evals.report import Comparison, Report
from surehand.checks.evals.saved import read_saved


def read_baseline(file: Path) -> Report:
    """Raises `Problem`."""
    return read_saved(file, Report, "--save-baseline")


def compared(report: Report, baseline: Report) -> Report:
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
    comparison = Comparison(
        regressed=[case.id for case in failing if before.get(case.id)],
        fixed=[case.id for case in report.cases if case.passed and before.get(case.id) is False],
        failing_new=[case.id for case in failing if case.id not in before],
        not_run=len(before.keys() - {case.id for case in report.cases}),
        changes=changes,
        breaks=broken,
    )
    is_worse = comparison.regressed or comparison.failing_new or broken or any(case.error for case in report.cases)
    return replace(report, baseline=comparison, passed=not is_worse)


def _of_target(before: Report, after: Report) -> list[str]:
    old, new = before.target, after.target
    if old.get("model") != new["model"]:
        return [f"The model changed from {old.get('model') or 'none'} to {new['model'] or 'none'}."]
    sentences = {"embed": "The embedding model changed.", "instructions": "The model's instructions changed."}
    return [sentence for part, sentence in sentences.items() if old.get(part) != new.get(part)]
