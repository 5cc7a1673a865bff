"""Make the folder of a new skill."""

import hashlib
import re
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from surehand.core.names import wire_name
from surehand.sharing.described import check_target, described_in
from surehand.sharing.paths import Refused, folded, why_left_out, why_unsafe
from surehand.sharing.template import FILES

_NAME = re.compile(r"[^\W_][\w.-]{0,59}")
_LIKE_A_FILE = (".py", ".md", ".yaml", ".yml", ".json", ".txt")  # Loading would try to read the folder.


def why_not_a_name(name: str) -> str | None:
    """Why a skill's folder cannot be called so."""
    if not _NAME.fullmatch(name):
        return "not a letter or digit followed by up to 59 letters, digits, dots, hyphens or underscores"
    return "named like a file" if name.lower().endswith(_LIKE_A_FILE) else why_unsafe(name) or why_left_out(name)


def scaffold(name: str, source: Path) -> list[Path]:
    """Write a skill that works into `source/name`, and return its files."""
    if cause := why_not_a_name(name):
        raise Refused(f"{name!r} is {cause}.")
    check_target(source)
    if other := described_in(source).get(wire_name(name)):
        raise Refused(f"The skill {name!r} exists already, in {source / other}.")
    source.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        if folded(entry.name) in (folded(name), folded(f"{name}.py")):
            raise Refused(f"{entry} exists already. Choose another name.")
    words = {"name": name, "module": _module(name)}
    files = {Template(path).substitute(words): Template(text).substitute(words) for path, text in FILES.items()}
    # A set that watches the source never sees half a folder.
    with TemporaryDirectory(prefix=".new-", dir=source) as stage:
        for path, text in files.items():
            (file := Path(stage, name, path)).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, "utf-8")
        Path(stage, name).rename(source / name)
    return [source / name / path for path in files]


def _module(name: str) -> str:
    """pytest cannot collect two test files of one name, so `a.b`, `a-b` and `a_b` must stay apart."""
    plain = re.sub(r"\W", "_", name)
    return name if plain == name else f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:4]}"
