"""The names under which a skill and its parameters are sent to a provider."""

import re
from collections.abc import Iterable

_PORTABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_PORTABLE_KEY = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def wire_keys(names: Iterable[str]) -> dict[str, str]:
    """Stand-ins for the parameters over whose names Anthropic's models would refuse the whole request."""
    return {name: wire_name(name).replace("skill_", "field_", 1) for name in names if not _PORTABLE_KEY.fullmatch(name)}


def wire_name(name: str) -> str:
    """A name that every provider accepts.

    It depends on nothing but `name`, so a conversation survives a restart or a change to the set.
    """
    if _PORTABLE.fullmatch(name):
        return name

    # Dots are the common case, and small models copy a short name more reliably than a digest.
    dashed = name.replace(".", "--")
    if _PORTABLE.fullmatch(dashed) and dashed.replace("--", ".") == name:
        return dashed

    import hashlib  # Loads OpenSSL, which most programs never need at start-up.
    import unicodedata

    unaccented = "".join(char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char))
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", unaccented))
    if not stem[:1].isalpha():
        stem = f"skill_{stem}".rstrip("_")
    # With 48 bits, 10,000 names that share a stem collide less than once in five million sets.
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:12]
    return f"{stem[:51]}_{digest}"
