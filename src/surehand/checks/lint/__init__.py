"""Find the faults of skills without calling them."""

from surehand.checks.lint.choices import Choices
from surehand.checks.lint.findings import RULES, Finding, Rule
from surehand.checks.lint.linting import lint
from surehand.checks.lint.providers import tokens_of

__all__ = ["RULES", "Choices", "Finding", "Rule", "lint", "tokens_of"]
