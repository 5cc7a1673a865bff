"""The secrets that this process has seen, and their removal from whatever leaves it.

There is one list for the process, since a secret of one set must not leak through another.
"""

import json
import re
import threading
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from surehand.secrets.credentials import Span, credentials_in_urls, secrets_in, secrets_in_text
from surehand.secrets.credentials import is_secret_name as is_secret_name
from surehand.text import dumps

MASK = "[redacted]"
_SHORTEST = 4
_LONGEST_SPELT = 4000
_PLAIN = re.compile(r"[A-Za-z0-9]+")

# Defaults and switches. Everybody knows them, and removing them would riddle ordinary results.
_COMMON = re.compile(
    r"password|passwd|pass|secret|token|api_?key|changeme|default|admin|root|user|guest|test|testing|demo|example|dummy"
    r"|fake|empty|none|null|true|false|enabled|disabled|required|optional|bearer|include|local|localhost|development"
    r"|postgres|postgresql|mysql|redis|mongo|elastic|ollama|\[?redacted\]?|\[?masked\]?|\W+",
    re.IGNORECASE,
)


class _Secret:
    """One text to find, in any of its spellings."""

    def __init__(self, text: str) -> None:
        self.text = text
        # No encoding changes letters and digits. Looking for them first is many times faster than any pattern.
        self.anchor = max(_PLAIN.findall(text), key=len, default="")

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        text = self.text
        if len(text) > _LONGEST_SPELT:
            return re.compile("|".join(map(re.escape, dict.fromkeys((text, dumps(text)[1:-1], repr(text)[1:-1])))))
        pattern = "".join(map(_spell, text))
        if len(text) >= (12 if text.isalpha() or text.isdigit() else 8) or not text.isascii():
            return re.compile(pattern)
        # What could be a word or a number is removed only where it stands alone.
        return re.compile(rf"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{{2}})|(?<=\\[nrt])){pattern}(?![A-Za-z0-9])")


def _spell(character: str) -> str:
    """A pattern for it as it is, URL-encoded once or twice, and escaped as JSON or Python would."""
    if character.isascii() and character.isalnum():
        return character
    encoded = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace"))
    if character == "\\":
        return rf"(?:(?i:{encoded})|\\{{1,4}})"
    escapes = {character, json.dumps(character)[1:-1], f"\\{character}", "+" if character == " " else character}
    escaped = (re.escape(text).replace("\\\\", r"\\{1,4}") for text in sorted(escapes, key=len, reverse=True))
    return f"(?:(?i:{encoded})|{'|'.join(escaped)})"


class Remover:
    """Puts `mask` in place of some texts and, with `urls`, of any credentials in URLs."""

    def __init__(self, texts: Iterable[str], mask: str, urls: bool = False) -> None:
        self.secrets = {text: _Secret(text) for text in texts if text}
        self.mask = mask
        self.urls = urls

    def text(self, text: str) -> str:
        """Secrets that overlap go as one, so that no part of either is left."""
        pieces, done = [], 0
        for start, end in sorted(self._spans(text)):
            if start >= done:
                pieces += [text[done:start], self.mask]
            done = max(done, end)
        return "".join([*pieces, text[done:]]) if pieces else text

    def data(self, value: Any) -> Any:
        """A copy of a JSON value, without them."""
        if isinstance(value, dict):
            return {self.data(name): self.data(member) for name, member in value.items()}
        if isinstance(value, list):
            return [self.data(item) for item in value]
        if type(value) is int:
            return self.mask if abs(value) >= 100_000 and str(value) in self.secrets else value
        return self.text(value) if isinstance(value, str) else value

    def _spans(self, text: str) -> list[Span]:
        spans = credentials_in_urls(text) if self.urls else []
        for secret in self.secrets.values():
            if len(text) >= len(secret.text) and secret.anchor in text:
                spans += (found.span() for found in secret.pattern.finditer(text))
        return spans


_lock = threading.Lock()
_known = Remover((), MASK, urls=True)


def learn(*secrets: str) -> None:
    """Remove these from now on."""
    # The lines of a private key can be indented apart, as in the traceback of a task group.
    lines = [line for text in secrets for line in text.splitlines() if len(line) >= 40]
    texts = {text.strip() for text in (*secrets, *lines)} - _known.secrets.keys()
    if new := {text: _Secret(text) for text in texts if len(text) >= _SHORTEST and not _COMMON.fullmatch(text)}:
        with _lock:
            _known.secrets = _known.secrets | new  # A new dict, since other threads are reading the old.


def learn_url(text: str) -> None:
    """Learn the credentials of a URL, so that they are also removed where they stand alone."""
    learn(*secrets_in_text(text))


def learn_from(thing: Any, name: str = "") -> None:
    """Learn the secrets among an object's attributes: secret types, secret names and credentials in URLs."""
    if secrets := secrets_in(thing, name):
        learn(*secrets)


def learn_variables(variables: Mapping[str, str]) -> None:
    """Learn from an environment. A short value there is more likely a switch than a secret."""
    pairs = [(value, name) for name, value in variables.items() if len(value) >= 6 and name != "PWD"]
    learn(*(secret for pair in pairs for secret in secrets_in_text(*pair)))


def redact(text: str) -> str:
    """`text` without the secrets that this process knows, or any credentials in URLs."""
    return _known.text(text)


def redact_data(value: Any) -> Any:
    """A copy of a JSON value with no secret in it."""
    return _known.data(value)


def redact_json(text: str) -> str:
    """`redact` for JSON text, which stays valid. Every result comes through here, and few hold a secret."""
    if len(text) < _SHORTEST:
        return text
    present = {}
    for secret in _known.secrets.values():
        if secret.anchor in text and secret.pattern.search(text):
            present[secret.text] = secret
    urls = ("@" in text or "=" in text) and bool(credentials_in_urls(text))
    if not present and not urls:
        return text
    remover = Remover((), MASK, urls)
    remover.secrets = present
    value = json.loads(text)
    return text if (clean := remover.data(value)) == value else dumps(clean)
