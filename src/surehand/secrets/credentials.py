"""How a secret is recognised: by its type, its name, its looks, or its place in a URL."""

import os
import re
from collections import deque
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any
from urllib.parse import unquote

Span = tuple[int, int]

MOST_MEMBERS = 200  # A larger collection is data, not settings.
_MOST_OBJECTS = 300
_DEEPEST = 5

_SECRET_NAME = re.compile(
    r"(?:(?:api|access|secret|private|signing|master|auth|app|license|encryption)_?key|secret|password|passwd|passphrase"
    r"|(?:^|_)(?:pwd|pass|credentials?|authorization)|token|密码|密钥)_?\d*$"
)
_OTHER_TOKEN = re.compile(
    r"(?:page|paging|pagination|next|prev|previous|cursor|continuation|continue|resume|sync|delta|skip|scroll"
    r"|(?:^|_)(?:bos|eos|pad|unk|sep|cls|mask|stop|start|starting|end|per|max))_?token$"
)
# These names hold ordinary values too, so the value must look like a key.
_DOUBTFUL_NAME = re.compile(r"(?:key|secret|token|password|credential|(?:^|_)(?:auth|pat|cookie))s?(?:_|$)")
_OTHER_KEY = re.compile(
    r"public|publishable|cache|idempoten|primary|sort|partition|object|last|next|(?:id|name|url|path|file|address)$"
)
_RUN = re.compile(r"[A-Za-z0-9]{12,}")
_USER = re.compile(
    r"""://(?P<user>[\w.~%+@$!*=|-]{0,200}+)
    (?: :(?!\d+(?:[/?\#,;)\]'<>]|[^\ -~])|[/\{]|\$[\{(])  # Not a port, as in host:8080/@me.
        (?P<password>[^\s/"\\]{0,2000}|[^\s:@"\\]{1,200}+)(?=@) )?""",
    re.VERBOSE,
)
_PARAMETER = re.compile(
    r"[?&](?:amp;)?(?P<name>[\w-]{0,40}?(?:key|token|secret|passw(?:or)?d|pwd|appid))=(?P<value>[!$%(*-;=?-Z^-z~]+)",
    re.IGNORECASE | re.ASCII,
)

# Defaults and switches. Everybody knows them, and removing them would riddle ordinary results.
_COMMON = re.compile(
    r"password|passwd|pass|secret|token|api_?key|changeme|default|admin|root|user|guest|test|testing|demo|example|dummy"
    r"|fake|empty|none|null|true|false|enabled|disabled|required|optional|bearer|include|local|localhost|development"
    r"|postgres|postgresql|mysql|redis|mongo|elastic|ollama|\[?redacted\]?|\[?masked\]?|\W+",
    re.IGNORECASE,
)
# What a template or a manual writes where the secret is to go.
_PLACEHOLDER = re.compile(
    r"""\$?\{+[a-z_. -]*\}+ | <[a-z_. -]*> | \[[a-z_ -]*\] | (?:%7B|%3C)[a-z_%7-]*(?:%7D|%3E)
    | %[sv] | %\(\w+(?:\)s)? | %[a-z_]+% | \$\([a-z_ ]*\)? | \$\d | (?-i:\$[A-Z_][A-Z_]+\d? | \$[a-z]+_[a-z_]+)
    | (?:[a-z]+[_-]){0,3}(?:your|insert|replace|enter)[a-z_-]*(?:key|token|secret|password|pass|here|me)
    | (?:[a-z]+[_-]){0,3}(?:x{3,}|\*{3,}|\.{3}|…)""",
    re.IGNORECASE | re.VERBOSE,
)
# In a URL that nobody declared, these are a variable's name or an example. A declared secret may well be such words.
_STAND_IN = re.compile(
    r"""[$:@]?(?:[a-z]+[_.-]|my|the|your|some|new|db|api|app|user|access|auth|client|secret){0,5}
        (?:key|token|secret|password|passwd|pass|pwd|pw|jwt)(?:[_-](?:here|value))?
    | \$?\{.*\} | <.*> | \$\(.* | (?-i:[A-Z]+(?:_[A-Z]+)+) | (?:your|example|placeholder)[a-z_-]*
    | value | abc(?:123)? | xyz | foo | bar""",
    re.IGNORECASE | re.VERBOSE,
)
_SCHEME = re.compile(r"^(?:bearer|basic|token) ", re.IGNORECASE)


def is_no_secret(text: str) -> bool:
    """Whether it is a well-known default, such as `postgres`, or a placeholder, such as `YOUR_KEY`."""
    return len(text) <= 100 and bool(_COMMON.fullmatch(text) or _PLACEHOLDER.fullmatch(text))


def without_scheme(text: str) -> str:
    """The token in the value of an `Authorization` header."""
    return _SCHEME.sub("", text)


def _folded(name: str) -> str:
    return name[-40:].lower().replace("-", "_")


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a variable, attribute or parameter of this name holds a secret: `api_key` does, `page_token` does not."""
    return bool(_SECRET_NAME.search(_folded(name)) and not _OTHER_TOKEN.search(_folded(name)))


@lru_cache(maxsize=4096)
def _is_doubtful_name(name: str) -> bool:
    name = _folded(name)
    return bool(_DOUBTFUL_NAME.search(name) and not _OTHER_KEY.search(name) and not _OTHER_TOKEN.search(name))


def _looks_like_a_key(text: str) -> bool:
    """Whether it has a long run of mixed letters and digits, which words, dates and file names do not."""
    return " " not in text and any(not run.isalpha() and not run.isdigit() for run in _RUN.findall(text))


def credentials_in_urls(text: str) -> list[Span]:
    """Where they stand in `text`. Placeholders and examples are not among them."""
    return [(start, end) for start, end in _credential_places(text) if not _is_example(text, start, end)]


def _is_example(text: str, start: int, end: int) -> bool:
    value = text[start:end].rstrip("`*")  # Markdown around the URL.
    if len(value) > 60:
        return False
    if text.endswith(f"://{value}:", 0, start):  # The same as the user's name, which is shown anyway.
        return True
    is_cut_short = len(value) <= 12 and text.startswith(("...", "…", "{", "<", "***"), start + len(value))
    is_cut_short = is_cut_short and not text.startswith(("</", "<br"), end)
    return not value or is_cut_short or is_no_secret(value) or bool(_STAND_IN.fullmatch(value))


def _credential_places(text: str) -> list[Span]:
    spans: list[Span] = []
    for found in _USER.finditer(text) if "@" in text else ():
        if found["password"]:
            spans.append(found.span("password"))
        user = found["user"] if found["password"] is not None else found["user"].rpartition("@")[0]
        if len(user) >= 20 and "@" not in user and _looks_like_a_key(user):
            spans.append((found.start("user"), found.start("user") + len(user)))
    for found in _PARAMETER.finditer(text) if "=" in text else ():
        name, value = found["name"].lower(), found["value"].rstrip(".,;:")
        if name in ("key", "appid"):  # Also a file's key, or an app's public number.
            is_secret = len(value) >= 20 and "." not in value and _looks_like_a_key(value)
        else:
            is_secret = is_secret_name(name) and len(value) >= (8 if name == "token" else 1)
        if is_secret:
            spans.append((found.start("value"), found.start("value") + len(value)))
    return spans


def secrets_in_text(text: str, name: str = "") -> Iterator[str]:
    """The secrets in the value of a variable or attribute."""
    if is_secret_name(name) or (_is_doubtful_name(name) and _looks_like_a_key(text)):
        is_path = ("/" in text or "\\" in text) and os.path.exists(text)  # noqa: PTH110 (pathlib is slow to import.)
        if not is_path and not (text.isdigit() and len(text) < 6):  # That could be any count or year.
            yield from (text, without_scheme(text))
    if "://" in text and len(text) < 10_000:
        for start, end in _credential_places(text):
            yield from (text[start:end], unquote(text[start:end]))


def secrets_in(root: Any, name: str = "") -> list[str]:
    """The secrets that an object holds, the nearest first. It reads attributes, and runs no property."""
    secrets: list[str] = []
    waiting, seen = deque([(root, name, 0)]), set[int]()
    while waiting:
        thing, name, depth = waiting.popleft()
        try:
            if isinstance(thing, str):
                secrets += secrets_in_text(thing, name)
            elif isinstance(thing, bytes):
                secrets += secrets_in_text(thing.decode(errors="replace"), name) if is_secret_name(name) else ()
            elif isinstance(thing, int | float | None | type | ModuleType | FunctionType | MethodType):
                continue
            elif hasattr(type(thing), "get_secret_value"):
                value = thing.get_secret_value()
                secrets += [value] if isinstance(value, str) else ()
                waiting.append((value, "secret", depth))
            elif hasattr(type(thing), "unicode_string"):  # One of Pydantic's URLs.
                secrets += secrets_in_text(str(thing))
            elif depth < _DEEPEST and id(thing) not in seen and len(seen) < _MOST_OBJECTS:
                seen.add(id(thing))
                waiting += ((member, inner, depth + 1) for inner, member in _members(thing, name))
        except Exception:  # A proxy, or an object that another thread is changing. It must not fail a call.
            continue
    return secrets


def _members(thing: Any, name: str) -> list[tuple[str, Any]]:
    """The items of `api_keys` go by `api_key`. Those of `tokens` may be words, so they are left in doubt."""
    each = name if name.lower().endswith(("tokens", "credentials")) else name.lower().removesuffix("s")
    if isinstance(thing, list | tuple | set | frozenset):
        items = list(thing) if len(thing) <= MOST_MEMBERS else []
        if name.endswith(("auth", "credentials")) and len(items) == 2:  # A user and a password.
            return [("password", items[1])]
        return [(each, item) for item in items]
    # Any other mapping may stand for a file or a server, which is not to be read here.
    if isinstance(thing, dict):
        pairs = list(thing.items()) if len(thing) <= MOST_MEMBERS else []
        inherited = "keys" if name.lower().endswith("credentials") else each if each != name.lower() else ""
        inherited = inherited if _is_doubtful_name(inherited) or _is_doubtful_name(name) else ""
        return [(k if is_secret_name(k) or not inherited else inherited, v) for k, v in pairs if isinstance(k, str)]
    kind: type = type(thing)
    members = list(getattr(thing, "__dict__", {}).items())
    members += [(slot, getattr(thing, slot, None)) for slot in _slots(kind)]
    if is_secret_name(name) or is_secret_name(kind.__name__):  # Such as Token(value=...).
        members = [("secret" if inner.lstrip("_") in ("value", "raw") else inner, member) for inner, member in members]
    if isinstance(thing, Mapping):  # The headers of HTTP clients keep their names and values in tuples.
        for _, kept in members[:]:
            rows = list(kept.values() if isinstance(kept, dict) else kept) if isinstance(kept, dict | list) else []
            members += [(_text(row[0]), row[-1]) for row in rows[:MOST_MEMBERS] if isinstance(row, tuple) and row]
    return members


def _text(name: Any) -> str:
    return name.decode("latin-1") if isinstance(name, bytes) else str(name)


@lru_cache(maxsize=1024)
def _slots(kind: type) -> list[str]:
    classes = (cls for cls in kind.__mro__ if "__slots__" in vars(cls))
    return [name for cls in classes for name, slot in vars(cls).items() if isinstance(slot, MemberDescriptorType)]
