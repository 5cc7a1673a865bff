"""The part of a result that outsiders cannot write, for a skill whose label names fields."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from surehand.provenance.marks import texts_in

_PLAIN_NAME = re.compile(r"[^\W\d]+(?:[ -][^\W\d]+){0,3}")


def fields_of(label: Collection[str]) -> set[str]:
    """A name counts at any depth, so `hits.title` says no more than `title`."""
    return {name for path in label for name in (path, path.rpartition(".")[2])}


def trusted_texts(value: Any, fields: set[str]) -> list[str]:
    """All outside those fields. A result with none of them is not what the label was written for, and gives nothing."""
    trusted = list(texts_in(value, fields.__contains__))
    return trusted if len(trusted) < sum(1 for _ in texts_in(value)) else []


def stored_names(value: Any, fields: set[str], parameters: Collection[str]) -> Iterator[str]:
    """The plain names in listed records that outsiders wrote, such as the channel of each message.

    Such a record was stored before the call, so a name in it is no mere echo even if the call asked for that name. It
    cannot be proved, so this holds neither of a field called like a parameter, nor of an address, link or number.
    """
    if isinstance(value, dict):
        for name in value.keys() - fields:
            yield from stored_names(value[name], fields, parameters)
    elif isinstance(value, list):
        for record in value:
            if isinstance(record, dict) and any(record.get(name) for name in fields):
                members = (record[name] for name in record.keys() - fields if name not in parameters)
                yield from (each for each in members if isinstance(each, str) and _PLAIN_NAME.fullmatch(each))
