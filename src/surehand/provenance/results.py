"""The part of a result that outsiders cannot write, for a skill whose label names fields."""

from collections.abc import Collection
from typing import Any

from surehand.provenance.marks import texts_in


def fields_of(label: Collection[str]) -> set[str]:
    """A name counts at any depth, so `hits.title` says no more than `title`."""
    return {name for path in label for name in (path, path.rpartition(".")[2])}


def trusted_texts(value: Any, fields: set[str]) -> list[str]:
    """All outside those fields. A result with none of them is not what the label was written for, and gives nothing."""
    trusted = list(texts_in(value, fields.__contains__))
    return trusted if len(trusted) < sum(1 for _ in texts_in(value)) else []
