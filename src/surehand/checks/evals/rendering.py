"""A report as JUnit XML, or as one HTML file that has no script, loads nothing and escapes every text."""

import re
from collections.abc import Sequence
from html import escape
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from surehand.checks.evals.report import EvalReport
from surehand.text import dumps

_WIDEST = 30
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>surehand eval</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 80rem; margin: 2rem auto; padding: 0 1rem }
div { overflow-x: auto }
table { border-collapse: collapse }
th, td { padding: .3rem .8rem; border-bottom: 1px solid #8884; text-align: left; vertical-align: top }
td { white-space: pre-wrap; overflow-wrap: break-word; max-width: 28rem }
.good { background: #2a52 }
.bad { background: #e333 }
</style>
"""


def as_html(report: EvalReport) -> str:
    """The cases that failed come first."""
    cases = sorted(report.cases, key=lambda case: (not report.fails_run(case), case.passed))
    rows = [
        [
            report.label(case),
            case.name,
            case.explanation,
            "\n".join(dict.fromkeys(dumps(trial.arguments) for trial in case.trials if trial.arguments)),
            f"{case.file}:{case.line}",
        ]
        for case in cases
    ]
    marks = {(at, 0): "good" if case.passed else "bad" for at, case in enumerate(cases)}
    lines = [f"Target: {report.target_text}", report.summary, *report.baseline_lines()]
    parts = [
        f"<h1>Eval {'passed' if report.passed else 'failed'}</h1>",
        *(f"<p>{escape(line)}</p>" for line in lines),
        _table("Accuracy", *report.accuracy_table(), {}),
        _matrix(report),
        _table("Cases", ["CaseVerdict", "Case", "What happened", "Arguments", "Where"], rows, marks),
    ]
    return _HEAD + "\n".join(parts) + "\n</html>\n"


def _matrix(report: EvalReport) -> str:
    headers, rows = report.matrix(_WIDEST)
    marks = {
        (at, column): "good" if headers[column] == row[0] else "bad"
        for at, row in enumerate(rows)
        for column in range(1, len(row))
        if report.confusion[row[0]].get(headers[column]) and not row[0].startswith("(not ")
    }
    return _table("Confusion", headers, rows, marks)


def _table(title: str, headers: Sequence[str], rows: list[list[str]], marks: dict[tuple[int, int], str]) -> str:
    lines = ["".join(f"<th>{escape(header)}</th>" for header in headers)]
    for at, row in enumerate(rows):
        lines.append("".join(f'<td class="{marks.get((at, n), "")}">{escape(text)}</td>' for n, text in enumerate(row)))
    body = "".join(f"<tr>{line}</tr>\n" for line in lines)
    return f"<h2>{title}</h2>\n<div><table>\n{body}</table></div>" if rows else ""


_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_junit(report: EvalReport) -> str:
    """A case that failed in the baseline too is skipped, so that the file agrees with the exit status."""
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="surehand eval", time=str(report.seconds))
    properties = SubElement(suite, "properties")
    facts = {"target": report.target_text, "input_tokens": report.input_tokens, "output_tokens": report.output_tokens}
    scores = {name: f"{each.value:.0%} ({each.interval})" for name, each in report.accuracy.items()}
    for name, value in (facts | scores).items():
        SubElement(properties, "property", name=name, value=str(value))
    for case in report.cases:
        seconds = f"{sum(trial.seconds for trial in case.trials):.3f}"
        test = SubElement(suite, "testcase", classname=case.file, name=case.name, time=seconds)
        test.attrib |= {"file": case.file, "line": str(case.line)}
        if not case.passed:
            kind = "error" if case.error else "failure" if report.fails_run(case) else "skipped"
            SubElement(test, kind, message=case.explanation).text = f"{case.file}:{case.line}: {case.explanation}"
    if report.baseline:
        test = SubElement(
            suite, "testcase", classname="baseline", name="No schema breaks callers under its old version"
        )
        if report.baseline.breaks:
            SubElement(test, "failure", message=" ".join(report.baseline.breaks))
    SubElement(suite, "system-out").text = "\n".join([f"Target: {report.target_text}", *report.baseline_lines()])
    tags = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(tag))) for name, tag in tags.items()}
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + _NOT_XML.sub("\ufffd", tostring(root, "unicode")) + "\n"
