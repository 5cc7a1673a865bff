"""A report as JUnit XML."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from surehand.checks.evals.report import Report

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_junit(report: Report) -> str:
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
