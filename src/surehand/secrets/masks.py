"""Tell our own `[redacted]` from the same word in somebody's prose, when it comes back in a write's arguments.

It is ours where a secret would stand, as in `password = [redacted]` or `the token is [redacted]`, and between the words
where this process put it.
"""

import json
import re
import threading
from collections.abc import Iterator
from typing import Any

from surehand.secrets.credentials import is_secret_name
from surehand.secrets.redaction import MASK

_MOST_PLACES = 10_000
_NEAR = 80
_MASK = re.compile(re.escape(MASK))
_WORD = re.compile(r"[\w-]+")
_ASSIGNED = re.compile(r"""["']?\s*[=:：]\s*["']?$""")
_CREDENTIAL = re.compile(r"(?:://[^\s/]*|\b(?:Bearer|Basic) |[?&](?:key|appid)=)$")
_SPOKEN_OF = re.compile(r"key\b|token|secret|passw|passphrase|credential|密码|密钥|令牌|口令", re.IGNORECASE)

# The words before and after a mask on its line. For a mask that is assigned to a name: that name, and "=".
Place = tuple[str, str]

_shown: dict[int, None] = {}  # Hashes of places, the oldest first.
_lock = threading.Lock()


def texts_in(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text in a JSON value, keys included, with the name of the field that holds it."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item, name)
    elif isinstance(value, dict):
        for key, member in value.items():
            yield name, str(key)
            yield from texts_in(member, str(key))


def remember_masks(redacted_json: str) -> None:
    """Note where the masks stand in a result that redaction has changed."""
    places: list[Place] = []
    for name, text in texts_in(json.loads(redacted_json)):
        places += [place for place, _ in _masks_in(text)]
        if text == MASK:
            places.append((name, "="))
    with _lock:
        for place in places:
            _shown.pop(hash(place), None)
            _shown[hash(place)] = None
        for oldest in list(_shown)[:-_MOST_PLACES] if len(_shown) > 2 * _MOST_PLACES else ():
            del _shown[oldest]


def field_with_our_mask(arguments: Any, request: str) -> str | None:
    """The name of a field in which a mask stands for a secret, if there is one.

    Args:
        request: The user's words. If they have the mask, they may be asking for it, or only asking about it. So it is
            then refused only where this process put it.
    """
    may_be_wanted = MASK in request
    for name, text in texts_in(arguments):
        if text == MASK and is_secret_name(name) and (not may_be_wanted or hash((name, "=")) in _shown):
            return name
        for place, is_credential in _masks_in(text):
            if hash(place) in _shown or (is_credential and not may_be_wanted):
                return name
    return None


def _masks_in(text: str) -> Iterator[tuple[Place, bool]]:
    """The place of each mask, and whether only a secret would stand there."""
    for mask in _MASK.finditer(text):
        before = text[max(0, mask.start() - _NEAR) : mask.start()].rpartition("\n")[2]
        after = text[mask.end() : mask.end() + _NEAR].partition("\n")[0]
        last_word = "".join(_WORD.findall(before)[-1:])
        is_credential = bool(_CREDENTIAL.search(before) or _SPOKEN_OF.search(before[-30:]))
        if _ASSIGNED.search(before):
            yield (last_word, "="), is_credential or is_secret_name(last_word) or last_word.lower().endswith("_key")
        else:
            yield (last_word, "".join(_WORD.findall(after)[:1])), is_credential
