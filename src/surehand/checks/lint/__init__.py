"""Find the faults of skills without calling them."""

from surehand.checks.lint.linting import lint
from surehand.checks.lint.providers import tokens_of
from surehand.checks.lint.rules import RULES, Choices, Finding, Rule

__all__ = ["RULES", "Choices", "Finding", "Rule", "lint", "tokens_of"]
