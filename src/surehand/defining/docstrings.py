"""Descriptions from Google, NumPy and Sphinx docstrings.

Only the sections on parameters, results and exceptions are taken out. All else, such as a closing warning, is for the
model to read, and the usual parsers drop it.
"""

import inspect
import re

_PARAMETERS = r"(?:(?:Keyword |Other )?(?:Args|Arguments|Parameters|Params)|参数)"
_TITLE = rf"(?:(?P<lists>{_PARAMETERS})|Returns?|Yields|Raises|返回值?|异常)"
_INDENTED = r"(?:\n+[ \t].*)*"
_SECTION = re.compile(
    "|".join(
        (
            rf"^{_TITLE} ?[:：].*(?P<google>{_INDENTED})",
            rf"^{_TITLE.replace('lists', 'underlined')}\n-{{3,}}(?P<numpy>(?:\n+[ \t].*|\n(?!.*\n---).+|\n\n.* : .*)*)",
            rf"^:(?:param (?:.*? )??(?P<name>\w+)|type \w+|returns?|rtype|raises?[^:\n]*):(?P<sphinx>.*{_INDENTED})",
        )
    ),
    re.MULTILINE,
)
_GOOGLE_ENTRY = re.compile(rf"^(\w+) ?(?:[(（].*?[)）])? ?[:：](.*{_INDENTED})", re.MULTILINE)
_NUMPY_ENTRY = re.compile(rf"^(\w+(?:, ?\w+)*).*({_INDENTED})", re.MULTILINE)


def read_docstring(docstring: str | None) -> tuple[str, dict[str, str]]:
    """The description of the whole, and that of each parameter, from a docstring that is already dedented."""
    entries: list[tuple[str, str]] = []

    def take(section: re.Match[str]) -> str:
        if section["lists"]:
            entries.extend(_GOOGLE_ENTRY.findall(inspect.cleandoc(section["google"])))
        elif section["underlined"]:
            entries.extend(_NUMPY_ENTRY.findall(section["numpy"]))
        elif section["name"]:
            entries.append((section["name"], section["sphinx"]))
        return ""

    description = re.sub(r"\n{3,}", "\n\n", _SECTION.sub(take, docstring or "")).strip()
    fields = {name.strip(): " ".join(text.split()) for names, text in entries for name in names.split(",")}
    return description, {name: text for name, text in fields.items() if text}
