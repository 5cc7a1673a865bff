"""Evals: whether requests reach the right skill with the right arguments. No write is ever run."""

from surehand.checks.evals.cases import find_cases, is_eval_file
from surehand.checks.evals.outcome import Outcome
from surehand.checks.evals.running import Runner, run_case
from surehand.folders.evals import Case

__all__ = ["Case", "Outcome", "Runner", "find_cases", "is_eval_file", "run_case"]
