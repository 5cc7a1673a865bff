"""A whole run, with its accuracy. Its JSON form is also a baseline."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import sqrt
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from surehand.arguments.fingerprint import digest
from surehand.checks.evals.outcome import NOTHING, Outcome
from surehand.checks.evals.running import Runner
from surehand.checks.evals.saved import Catalogue, catalogue_of
from surehand.folders.evals import ANY, Case
from surehand.secrets.redaction import redact_data

_Z = 1.959964


@dataclass(frozen=True, slots=True)
class Accuracy:
    """The mean of the cases' shares of good trials."""

    value: float
    low: float
    high: float
    cases: int

    @property
    def interval(self) -> str:
        return f"{self.low:.0%} to {self.high:.0%}"


def accuracy_of(cases: Iterable[Sequence[bool]]) -> Accuracy | None:
    """Wilson's interval, with a case as one observation however often it was tried.

    Trials of a case mostly agree, so counting each would claim far too much. A share varies no more than a yes or no
    with the same mean does, so this errs on the wide side.
    """
    shares = [fmean(trials) for trials in cases if trials]
    if not shares:
        return None
    count, mean = len(shares), fmean(shares)
    middle = (count * mean + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * sqrt(count * mean * (1 - mean) + _Z**2 / 4) / (count + _Z**2)
    return Accuracy(round(mean, 4), round(max(0.0, middle - reach), 4), round(min(1.0, middle + reach), 4), count)


CHECKS = ("choice", "arguments", "result", "abstention")


@dataclass(frozen=True, slots=True)
class CaseVerdict:
    """One case, over its trials. `id` changes with what the case says or expects, and not with where it stands."""

    id: str
    name: str
    file: str
    line: int
    expected: str
    passed: bool
    trials: list[Outcome]

    @property
    def error(self) -> bool:
        return any(trial.error for trial in self.trials)

    @property
    def explanation(self) -> str:
        """That of its worst trial."""
        worst = min(self.trials, key=lambda trial: (not trial.error, trial.passed))
        good = sum(trial.passed for trial in self.trials)
        return worst.explanation + f" ({good} of {len(self.trials)} trials passed)" * (0 < good < len(self.trials))


@dataclass(frozen=True, slots=True)
class BaselineChanges:
    """A run, beside its baseline.

    Attributes:
        regressed, fixed, failing_new: The ids of cases.
        changes: What is different in the skills or the target.
        breaks: Schema changes that break callers, of skills whose version stayed.
    """

    regressed: list[str]
    fixed: list[str]
    failing_new: list[str]
    not_run: int
    changes: list[str]
    breaks: list[str]


@dataclass(frozen=True, slots=True)
class EvalReport:
    """`confusion` counts trials by what was expected, and then by what was chosen."""

    surehand: Literal["report"]
    target: dict[str, Any]
    passed: bool
    accuracy: dict[str, Accuracy]
    confusion: dict[str, dict[str, int]]
    input_tokens: int
    output_tokens: int
    seconds: float
    cases: list[CaseVerdict]
    skills: Catalogue
    baseline: BaselineChanges | None = None

    @property
    def target_text(self) -> str:
        kind, model = self.target["kind"], self.target["model"]
        if kind == "dialogue":
            means = f"words and {self.target['embed']}" if self.target["embed"] else "word overlap"
            return f"the router and dialogue, by {means}. This is not a model's accuracy."
        return f"the model {model}." if kind == "model" else f"recorded replies of the model {model}."

    @property
    def summary(self) -> str:
        good, trials = sum(case.passed for case in self.cases), len(self.cases[0].trials)
        each = f", {trials} trials each" * (trials > 1)
        tokens = f"{self.input_tokens:,} tokens in, {self.output_tokens:,} out"
        return f"{good} of {len(self.cases)} cases passed{each}. {tokens}, {self.seconds:.1f} s."

    def fails_run(self, case: CaseVerdict) -> bool:
        """A case that failed in the baseline too does not."""
        if case.error or self.baseline is None:
            return not case.passed
        return not case.passed and (case.id in self.baseline.regressed or case.id in self.baseline.failing_new)

    def matrix(self, widest: int) -> tuple[list[str], list[list[str]]]:
        """The headers and rows. If it is too wide, only skills with mistakes; if it still is, a list of those."""
        rows = self.confusion
        if len({name for row in rows.values() for name in row}) > widest:
            rows = {expected: row for expected, row in rows.items() if row.keys() != {expected}}
        chosen = sorted({name for row in rows.values() for name in row}, key=lambda n: (n not in rows, n == NOTHING, n))
        if len(chosen) > widest:
            pairs = [(count, expected, name) for expected, row in rows.items() for name, count in row.items()]
            listed = [[expected, name, str(count)] for count, expected, name in sorted(pairs, reverse=True)]
            return ["Expected", "Chosen", "Trials"], [row for row in listed if row[0] != row[1]]
        cells = [[expected, *(str(row.get(name, 0)) for name in chosen)] for expected, row in rows.items()]
        return ["Expected \\ chosen", *chosen], cells

    def accuracy_table(self) -> tuple[list[str], list[list[str]]]:
        rows = [[name, f"{each.value:.0%}", each.interval, str(each.cases)] for name, each in self.accuracy.items()]
        return ["Check", "Accuracy", "95% interval", "Cases"], rows

    def baseline_lines(self) -> list[str]:
        found = self.baseline
        if found is None:
            return []
        counts = f"{len(found.regressed)} regressed, {len(found.fixed)} fixed, {len(found.failing_new)} new and failing"
        same = ["No description, schema or model changed."] * (not found.changes)
        not_run = f", {found.not_run} not run" * bool(found.not_run)
        return [f"Against the baseline: {counts}{not_run}.", *same, *found.changes, *found.breaks]

    def label(self, case: CaseVerdict) -> str:
        if case.error or case.passed:
            return "error" if case.error else "passed" if all(trial.passed for trial in case.trials) else "unsteady"
        if self.baseline and case.id in self.baseline.regressed:
            return "regressed"
        return "failed" if self.fails_run(case) else "failed before"


def report_of(runner: Runner, cases: Sequence[Case], outcomes: list[list[Outcome]], seconds: float) -> EvalReport:
    """`outcomes` are the trials of each case."""
    verdicts = list(map(_verdict, cases, outcomes))
    trials = [trial for some in outcomes for trial in some]
    scores = {
        name: accuracy_of([t.checks[name] for t in some if name in t.checks] for some in outcomes) for name in CHECKS
    }
    confusion: dict[str, Counter[str]] = {}
    for verdict in sorted(verdicts, key=lambda each: (each.expected.startswith("("), each.expected)):
        for trial in verdict.trials:
            if not trial.error:
                confusion.setdefault(verdict.expected, Counter())[trial.chosen] += 1
    return EvalReport(
        "report",
        redact_data(runner.target.about),
        all(verdict.passed for verdict in verdicts),
        {name: score for name, score in scores.items() if score},
        {expected: dict(row) for expected, row in confusion.items()},
        sum(trial.input_tokens for trial in trials),
        sum(trial.output_tokens for trial in trials),
        round(seconds, 3),
        verdicts,
        catalogue_of(runner.skills),
    )


def _verdict(case: Case, trials: list[Outcome]) -> CaseVerdict:
    """Most trials must pass. By the rule of Agent Skills, a skill that is chosen in half of them is triggered."""
    good = sum(trial.passed for trial in trials)
    is_enough = 2 * good > len(trials) or (2 * good == len(trials) and case.is_trigger and case.skill is not None)
    caller, result = case.context, [] if case.result is ANY else [case.result]
    said = (case.turns, caller.now, caller.timezone, caller.owner, caller.roles)
    file = Path(case.file).absolute()
    return CaseVerdict(
        digest(said, case.skill, case.avoid, case.arguments, result)[:16],
        trials[0].name,
        (file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file).as_posix(),
        case.line,
        case.skill or (f"(not {case.avoid})" if case.avoid else NOTHING),
        is_enough and not any(trial.error for trial in trials),
        trials,
    )
