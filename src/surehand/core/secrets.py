"""The secrets that this process has seen, and their removal from whatever leaves it.

There is one list for the process, since a secret of one set must not leak through another.
"""

import json
import re
import threading
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from surehand.core.text import dumps

MASK = "[redacted]"
_SHORTEST = 4
_LONGEST_SPELT = 4000
_SHORTEST_INSIDE_WORDS = 8  # A shorter secret is removed only where it stands alone, or it would riddle every text.

_SECRET_NAME = re.compile(
    r"(?:(?:api|access|secret|private|signing|master|auth|app|license|encryption)_?key|secret|password|passwd|passphrase"
    r"|(?:^|_)(?:pwd|pass|credentials?|authorization|apikey)|(?<!page)(?<!next)(?<!page_)(?<!next_)token|密码|密钥)$"
)
_IN_URL = re.compile(
    r"""(?<=://)(?P<user>[^\s/:@"\\]{0,200}:)(?P<password>[^\s/"\\]{1,500})(?=@)
    |(?<=://)(?P<token>[\w.~%-]{20,500})(?=@)
    |(?<=[?&])(?P<name>(?:api[_-]?key|app(?:id|_?key)|(?:access_|auth_)?token|(?:client_)?secret|password|key(?==[\w%-]{16}))=)
        (?P<value>[^\s&\#"'\\<>)]+)""",
    re.VERBOSE | re.IGNORECASE,
)

_lock = threading.Lock()
_known: set[str] = set()
_patterns: list[re.Pattern[str]] = []  # Empty, or the one pattern of all that is known.


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a variable, attribute or parameter of this name holds a secret: `api_key` does, `max_tokens` does not."""
    return _SECRET_NAME.search(name[-40:].lower().replace("-", "_")) is not None


def learn(*secrets: str) -> None:
    """Remove these from now on."""
    with _lock:
        if new := {secret for text in secrets if len(secret := text.strip()) >= _SHORTEST} - _known:
            _known.update(new)
            _patterns[:] = [pattern_of(_known)]


def learn_url(text: str) -> None:
    """Learn the credentials of a URL, so that they are also removed where they stand alone."""
    if "://" in text:
        learn(*(unquote(found["password"] or found["token"] or found["value"]) for found in _IN_URL.finditer(text)))


def learn_from(thing: Any, name: str = "", depth: int = 3) -> None:
    """Learn the secrets among an object's attributes: secret types, secret names and credentials in URLs."""
    if hasattr(type(thing), "get_secret_value"):
        thing, name = thing.get_secret_value(), "secret"
    if isinstance(thing, bytes):
        thing = thing.decode(errors="replace") if is_secret_name(name) else ""
    if isinstance(thing, str):
        if thing not in _known and is_secret_name(name):
            learn(thing, thing.removeprefix("Bearer "))
        learn_url(thing)
    elif hasattr(type(thing), "unicode_string"):  # One of Pydantic's URLs.
        learn_url(str(thing))
    elif isinstance(thing, list | tuple | set):
        for item in thing if is_secret_name(name.removesuffix("s")) else ():
            learn_from(item, "secret", depth)
    elif depth and not isinstance(thing, type):
        members = thing if isinstance(thing, Mapping) else getattr(thing, "__dict__", None)
        if members is None:
            members = {slot: getattr(thing, slot, None) for slot in getattr(type(thing), "__slots__", ())}
        for inner, member in list(members.items()) if len(members) <= 200 else ():  # Larger is data, not settings.
            if isinstance(inner, str) and not callable(member):
                learn_from(member, inner, depth - 1)


def learn_variables(variables: Mapping[str, str]) -> None:
    """Learn from an environment. A short value there is more likely a switch than a secret."""
    for name, value in variables.items():
        if len(value) >= _SHORTEST_INSIDE_WORDS and not value.startswith("/"):
            learn_from(value, "secret" if name.endswith("_KEY") and len(value) >= 16 else name)


def pattern_of(secrets: Iterable[str]) -> re.Pattern[str]:
    """Finds any of these, the longest first."""
    return re.compile("|".join(map(_spellings, sorted(filter(None, set(secrets)), key=len, reverse=True))))


def _spellings(secret: str) -> str:
    """A pattern for the secret as it is, URL-encoded once or twice, and escaped as JSON or Python would."""

    def spell(character: str) -> str:
        if character.isascii() and character.isalnum():
            return character
        encoded = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace"))
        escapes = {character, json.dumps(character)[1:-1], f"\\{character}", "+" if character == " " else character}
        escaped = (re.escape(text).replace("\\\\", r"\\{1,4}") for text in sorted(escapes, key=len, reverse=True))
        return f"(?:(?i:{encoded})|{'|'.join(escaped)})"

    if len(secret) > _LONGEST_SPELT:
        return f"{re.escape(secret)}|{re.escape(json.dumps(secret)[1:-1])}"
    pattern = "".join(map(spell, secret))
    if len(secret) >= _SHORTEST_INSIDE_WORDS:
        return pattern
    return rf"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-F]{{2}})|(?<=\\[nrt])){pattern}(?![A-Za-z0-9])"


def _may_hold(text: str) -> bool:
    return ("=" in text or "@" in text) and _IN_URL.search(text) is not None


def redact(text: str) -> str:
    """`text` without the secrets that this process knows, or any credentials in URLs."""
    for pattern in _patterns:
        text = pattern.sub(MASK, text)
    return _IN_URL.sub(lambda found: f"{found['user'] or found['name'] or ''}{MASK}", text) if _may_hold(text) else text


def redact_data(value: Any) -> Any:
    """A copy of a JSON value with no secret in it."""
    if isinstance(value, dict):
        return {redact(name): redact_data(member) for name, member in value.items()}
    if isinstance(value, list):
        return [redact_data(item) for item in value]
    if type(value) is int:
        return MASK if str(value) in _known else value
    return redact(value) if isinstance(value, str) else value


def redact_json(text: str) -> str:
    """`redact` for JSON text, which stays valid."""
    if len(text) < _SHORTEST or not ((_patterns and _patterns[0].search(text)) or _may_hold(text)):
        return text
    return dumps(redact_data(json.loads(text)))
