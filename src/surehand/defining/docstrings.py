"""Descriptions from Google, NumPy and Sphinx docstrings."""

import inspect
import re

# A docstring with no section needs no parser, which is slow to import.
_SECTION = re.compile(r"^(\w[\w ]*:$|-{3,}$|[:@]\w+.*:)", re.MULTILINE)


def read_docstring(docstring: str | None) -> tuple[str, dict[str, str]]:
    """The description of the whole, and that of each parameter."""
    text = inspect.cleandoc(docstring or "")
    if not _SECTION.search(text):
        return text, {}
    from docstring_parser import parse

    # The parser dedents again, from the second line on, unless the first is empty.
    parsed = parse(f"\n{text}")
    gap = "\n\n" if parsed.blank_after_short_description else "\n"
    description = gap.join(part for part in (parsed.short_description, parsed.long_description) if part)
    fields = {
        name.strip(): " ".join(entry.description.split())
        for entry in parsed.params
        if entry.description
        for name in entry.arg_name.split(",")
    }
    return description, fields
