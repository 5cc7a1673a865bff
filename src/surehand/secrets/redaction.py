"""The secrets that are known, and their removal from whatever leaves the process.

A secret is known in one of three ways. `learn` keeps it until it is rotated away, and for every set, since a secret of
one set must not leak through another. `SecretsInUse` keeps it likewise, but only while some object uses it. `hold`
keeps it for one call.
"""

import json
import re
import threading
import weakref
from collections import deque
from collections.abc import Hashable, Iterable, Mapping
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from surehand.secrets.credentials import Span, credentials_in_urls, is_no_secret, secrets_in, secrets_in_text
from surehand.text import dumps

MASK = "[redacted]"
RECENT_TOKENS = 32  # One that was just replaced may still be quoted, so this many outlast their use.
_SHORTEST = 4
_LONGEST_SPELT = 4000
_PLAIN = re.compile(r"[A-Za-z0-9]+")


class _Secret:
    """One text to find, in any of its spellings."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.is_permanent = False
        self.users = 0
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
        spans = self._spans(text)
        if not spans:
            return text
        pieces, done = [], 0
        for start, end in sorted(spans):
            if start >= done:
                pieces += [text[done:start], self.mask]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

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
        spans = credentials_in_urls(text) if self.urls and ("@" in text or "=" in text) else []
        for secret in self.secrets.values():
            if len(text) >= len(secret.text) and secret.anchor in text:
                spans += (found.span() for found in secret.pattern.finditer(text))
        return spans


_lock = threading.Lock()
_known = Remover((), MASK, urls=True)  # Its dict is replaced, never changed, since other threads are reading it.
_by_source: dict[Hashable, dict[str, _Secret]] = {}  # The oldest first.
_abandoned: deque[set[str]] = deque()  # From each collected `SecretsInUse`. A finaliser must not take the lock.


def _worth_removing(secrets: Iterable[str]) -> set[str]:
    texts = set()
    for secret in secrets:
        texts.add(secret.strip())
        # The lines of a private key can be indented apart, as in the traceback of a task group.
        texts.update(line.strip() for line in secret.splitlines() if len(line) >= 40)
    return {text for text in texts if len(text) >= _SHORTEST and not is_no_secret(text)}


def _entries(texts: set[str]) -> list[_Secret]:
    """The process's entries for these texts, made where there are none. The caller has the lock."""
    if new := texts - _known.secrets.keys():
        _known.secrets = _known.secrets | {text: _Secret(text) for text in new}
    return [_known.secrets[text] for text in texts]


def _release(texts: set[str]) -> None:
    """Count one user less for each text. The caller has the lock."""
    kept = dict(_known.secrets)
    for text in texts & kept.keys():
        kept[text].users -= 1
        if kept[text].users <= 0 and not kept[text].is_permanent:
            del kept[text]
    _known.secrets = kept


def learn(*secrets: str, source: Hashable = None) -> None:
    """Remove these from now on.

    Args:
        source: Names a place whose secrets are rotated, and of which these are the current ones. Those that it had
            before are kept a while, for the calls under way, and then forgotten.
    """
    texts = _worth_removing(secrets)
    if not texts:
        return
    with _lock:
        entries = _entries(texts)
        if source is None:
            for entry in entries:
                entry.is_permanent = True
            return
        recent = _by_source.setdefault(source, {})
        for entry in entries:
            if recent.pop(entry.text, None) is None:
                entry.users += 1
            recent[entry.text] = entry
        if replaced := set(list(recent)[: -(len(texts) + max(len(texts), RECENT_TOKENS))]):
            _by_source[source] = {text: entry for text, entry in recent.items() if text not in replaced}
            _release(replaced)


class SecretsInUse:
    """Secrets that the whole process removes, until they are dropped or this object is collected."""

    def __init__(self) -> None:
        self._texts: set[str] = set()
        weakref.finalize(self, _abandoned.append, self._texts)

    def add(self, secrets: Iterable[str]) -> None:
        """Remove these from now on."""
        with _lock:
            while _abandoned:
                _release(_abandoned.popleft())
            texts = _worth_removing(secrets) - self._texts
            self._texts |= texts
            for entry in _entries(texts):
                entry.users += 1

    def drop(self, secrets: Iterable[str]) -> None:
        """Stop removing these, unless they are known in another way too."""
        with _lock:
            texts = _worth_removing(secrets) & self._texts
            self._texts -= texts
            _release(texts)


class holding:
    """A `with` block for one call. What `hold` is given inside it is removed there, and nowhere else.

    Tasks and threads that start inside the block share its secrets, even if they outlast it. So does a block
    within it, since a nested call hands its value to the outer one unredacted.
    """

    is_open = False

    def __enter__(self) -> None:
        outer = _held.get()
        self.secrets: dict[str, _Secret] = outer.secrets if outer and outer.is_open else {}
        self.is_open = True
        self._token = _held.set(self)

    def __exit__(self, *error: object) -> None:
        self.is_open = False
        try:
            _held.reset(self._token)
        except ValueError:  # A coroutine that is dropped unfinished is closed in some other context.
            return


_held: ContextVar[holding | None] = ContextVar("surehand_secrets", default=None)


def hold(*secrets: str) -> None:
    """Remove these for the rest of the `holding` block. Outside one, they are learnt for good."""
    block = _held.get()
    if block is None:
        learn(*secrets)
    elif secrets:
        for text in _worth_removing(secrets):
            block.secrets.setdefault(text, _Secret(text))


def hold_from(thing: Any, name: str = "") -> None:
    """`hold` the secrets among an object's attributes, as `learn_from` finds them."""
    hold(*secrets_in(thing, name))


def held_in(text: str) -> list[str]:
    """The secrets of the call under way that this text holds, in any spelling."""
    block = _held.get()
    secrets = list(block.secrets.values()) if block else []
    return [secret.text for secret in secrets if secret.pattern.search(text)]


def _remover() -> Remover:
    """For the secrets of the process, and those of the call under way."""
    block = _held.get()
    if block is None or not block.secrets:
        return _known
    both = Remover((), MASK, urls=True)
    both.secrets = _known.secrets | block.secrets
    return both


def learn_url(text: str) -> None:
    """Learn the credentials of a URL, so that they are also removed where they stand alone."""
    learn(*secrets_in_text(text))


def learn_from(thing: Any, name: str = "", source: Hashable = None) -> None:
    """Learn the secrets among an object's attributes: secret types, secret names and credentials in URLs."""
    if secrets := secrets_in(thing, name):
        learn(*secrets, source=source)


def learn_variables(variables: Mapping[str, str], source: Hashable = None) -> None:
    """Learn from an environment. A short value there is more likely a switch than a secret."""
    pairs = [(value, name) for name, value in variables.items() if len(value) >= 6 and name != "PWD"]
    learn(*(secret for pair in pairs for secret in secrets_in_text(*pair)), source=source)


def redact(text: str) -> str:
    """`text` without the secrets that are known here, or any credentials in URLs."""
    return _remover().text(text)


def redact_data(value: Any) -> Any:
    """A copy of a JSON value with no secret in it."""
    return _remover().data(value)


def redact_json(text: str) -> str:
    """`redact` for JSON text, which stays valid. Every result comes through here, and few hold a secret."""
    if len(text) < _SHORTEST or (text.isdigit() and text not in _known.secrets and _held.get() is None):
        return text
    present = {}
    for secret in _remover().secrets.values():
        if secret.anchor in text and secret.pattern.search(text):
            present[secret.text] = secret
    urls = ("@" in text or "=" in text) and bool(credentials_in_urls(text))
    if not present and not urls:
        return text
    remover = Remover((), MASK, urls)
    remover.secrets = present
    value = json.loads(text)
    return text if (clean := remover.data(value)) == value else dumps(clean)
