"""Which paths may travel: those that mean the same file on every system, and are nobody's private affair."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import PurePosixPath

from surehand.errors import DefinitionError
from surehand.text import clip

LONGEST_PATH = 200
DEEPEST = 100

# `GIT~1` is the short name of `.git`.
_WINDOWS = re.compile(r'(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)|.*([<>:"|?*\\]|[. ]$|~\d)', re.I)
_CACHE = re.compile(r"__pycache__|__macosx|node_modules|site-packages|venv|thumbs\.db|.*(\.py[co]|\.egg-info|~)", re.I)
_SECRET = re.compile(
    r".*\.(env|key|p12|pfx|jks|keystore|ppk|kdbx)|id_(rsa|dsa|ecdsa|ed25519)"
    r"|(credentials?|secrets?|client_secret.*|token)\.(json|ya?ml|toml|ini|txt)",
    re.I,
)


class SharingError(DefinitionError):
    """Nothing was written, for the reason given."""


def why_left_out(name: str, allow_secrets: bool = False) -> str | None:
    """Why a file or folder of this name is in no archive."""
    if name.startswith("."):
        return "hidden"
    if _CACHE.fullmatch(name):
        return "a cache"
    return "named like a secret" if not allow_secrets and _SECRET.fullmatch(name) else None


def why_unsafe(name: str) -> str | None:
    """Why one step of a path cannot be written everywhere."""
    if name in ("", ".", ".."):
        return "not a plain relative path"
    if not name.replace("\u3000", " ").isprintable() or len(name.encode()) > 255:
        return "not a printable name of up to 255 bytes"
    return "not a name that Windows allows" if _WINDOWS.match(name) else None


def folded(name: str) -> str:
    """Names that fold alike are one file on macOS or Windows."""
    return unicodedata.normalize("NFC", name).casefold()


def check_depth(depth: int) -> None:
    """Refuse a tree that is too deep to unpack and remove again."""
    if depth > DEEPEST:
        raise SharingError(f"The source has folders more than {DEEPEST} levels deep.")


def check_paths(paths: Iterable[str], allow_secrets: bool = False) -> None:
    """Refuse files that could not all be written inside one folder, on any system."""
    seen: dict[str, tuple[str, bool]] = {}
    for path in paths:
        if len(path) > LONGEST_PATH:
            raise SharingError(f"The path {clip(path)!r} is longer than {LONGEST_PATH} characters.")
        for name in path.split("/"):
            if cause := why_unsafe(name) or why_left_out(name, allow_secrets):
                raise SharingError(f"An archive cannot hold {path!r}: {name!r} is {cause}.")
        for place in (path, *map(str, PurePosixPath(path).parents[:-1])):
            is_file = place == path
            other = seen.setdefault(folded(place), (place, is_file))
            if other != (place, is_file):
                raise SharingError(f"{other[0]!r} and {place!r} would be one file on some systems. Rename one.")
