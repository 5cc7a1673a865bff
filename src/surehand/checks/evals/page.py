"""A report as one HTML file. It has no script and loads nothing, and every text in it is escaped."""

from collections.abc import Sequence
from html import escape

from surehand.checks.evals.report import Report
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


def as_html(report: Report) -> str:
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
        _table("Cases", ["Verdict", "Case", "What happened", "Arguments", "Where"], rows, marks),
    ]
    return _HEAD + "\n".join(parts) + "\n</html>\n"


def _matrix(report: Report) -> str:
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
