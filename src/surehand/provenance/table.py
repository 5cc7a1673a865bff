"""What the store knows of each conversation: which untrusted skills it has read, and the marks of its texts.

Marks are hashed with a key from the vault, and sorted, so a copy of the store gives no text back. All methods block.
"""

import os
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from itertools import product
from typing import Any, Literal

from sqlalchemy import Connection, delete, func, select
from sqlalchemy.dialects import postgresql, sqlite

from surehand.arguments.fingerprint import digest
from surehand.provenance.marks import runs_in, ways_to_find
from surehand.store import Store
from surehand.store.pruning import Pruner
from surehand.store.tables import provenance

Kind = Literal["user", "trusted", "untrusted", "written"]
"""What a person said or approved, the trusted part of a result, an untrusted result, or the arguments of a write."""

MOST_ROWS = 500
MOST_BYTES = 2**20
"""Of each kind, in one conversation. The oldest rows go first."""

_MARKS_LAST = 30 * 86400
_EXPOSURE_LASTS = 366 * 86400
_EXPOSED = "exposed"
_HASH_BYTES = 8
_PROCESS_KEY = os.urandom(32)
_INSERTS: dict[str, Any] = {"sqlite": sqlite.insert, "postgresql": postgresql.insert}


@dataclass(frozen=True, slots=True)
class Text:
    """The marks of one text. `source` names the skill whose untrusted result it is."""

    kind: Kind
    marks: Collection[str]
    source: str = ""


class ProvenanceTable:
    """The table of one store. A conversation is named by a hash of its owner and its id."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._database = store.database
        self._pruner = Pruner(store.database, provenance, lambda now: provenance.c.expires < now)

    def expose(self, conversations: Iterable[str], sources: Collection[str]) -> None:
        """Note that these conversations have been given untrusted results of these skills. It needs no key."""
        self._pruner.now_and_then()
        with self._database.transaction() as connection:
            for conversation, source in sorted(product(conversations, sources)):  # In one order, or two could deadlock.
                _put(connection, conversation, _EXPOSED, source, b"", _EXPOSURE_LASTS)

    def exposure(self, *conversations: str) -> list[str]:
        """The skills whose untrusted results any of these conversations has been given, the latest first."""
        if not self._database.exists:
            return []
        rows = select(provenance.c.source).where(
            provenance.c.conversation.in_(conversations),
            provenance.c.kind == _EXPOSED,
            provenance.c.expires >= time.time(),
        )
        with self._database.transaction(write=False) as connection:
            return list(dict.fromkeys(connection.scalars(rows.order_by(provenance.c.expires.desc()))))

    def add(self, conversation: str, texts: Iterable[Text]) -> None:
        """Keep the marks of some texts."""
        texts = [text for text in texts if text.marks]
        if not texts:
            return
        self._pruner.now_and_then()
        hash_of = self._hasher(conversation)
        hashed = [b"".join(sorted(map(hash_of, text.marks))) for text in texts]
        with self._database.transaction() as connection:
            for text, hashes in zip(texts, hashed, strict=True):
                _put(connection, conversation, text.kind, text.source, hashes, _MARKS_LAST)
            for kind in {text.kind for text in texts}:
                _trim(connection, conversation, kind)

    def find(self, conversation: str, values: Collection[str], *kinds: Kind) -> dict[str, str]:
        """Those of the values that a text of these kinds holds, each with the source of the latest such text."""
        if not values:
            return {}
        hash_of = self._hasher(conversation)
        ways: list[tuple[str, set[int]]] = []
        for value in values:
            ways += [(value, _numbers_of(marks, hash_of)) for marks in ways_to_find(value)]
        needed = set().union(*(numbers for _, numbers in ways))
        found: dict[str, str] = {}
        for source, hashes in self._rows(conversation, kinds):
            if held := needed.intersection(_as_numbers(hashes)):
                found |= {value: source for value, numbers in ways if numbers <= held}
        return found

    def without_written(self, conversation: str, marks: set[str]) -> set[str]:
        """Those of a result's marks that do not repeat what an earlier write was given."""
        rows = self._rows(conversation, ["written"]) if marks else []
        if not rows:
            return marks
        written = set(_as_numbers(b"".join(hashes for _, hashes in rows)))
        hash_of = self._hasher(conversation)
        return {mark for mark in marks if not _numbers_of(runs_in(mark), hash_of) <= written}

    def _rows(self, conversation: str, kinds: Collection[Kind]) -> list[tuple[str, bytes]]:
        """The source and the hashes of each text, the oldest first."""
        if not self._database.exists:
            return []
        query = select(provenance.c.source, provenance.c.marks).where(
            provenance.c.conversation == conversation, provenance.c.kind.in_(kinds), provenance.c.expires >= time.time()
        )
        with self._database.transaction(write=False) as connection:
            return [(row.source, row.marks) for row in connection.execute(query.order_by(provenance.c.expires))]

    def _hasher(self, conversation: str) -> Callable[[str], bytes]:
        keyed = blake2b(conversation.encode(), key=self._key, digest_size=_HASH_BYTES)

        def hash_of(mark: str) -> bytes:
            hasher = keyed.copy()
            hasher.update(mark.encode(errors="surrogatepass"))
            return hasher.digest()

        return hash_of

    @cached_property
    def _key(self) -> bytes:
        is_in_memory = self._database.url.get_backend_name() == "sqlite" and self._database.file is None
        # Such a store ends with the process, and should leave no master key behind.
        return _PROCESS_KEY if is_in_memory else bytes.fromhex(self._store.vault.blind("provenance"))


def _as_numbers(hashes: bytes) -> list[int]:
    return memoryview(hashes).cast("Q").tolist()


def _numbers_of(marks: Iterable[str], hash_of: Callable[[str], bytes]) -> set[int]:
    return set(_as_numbers(b"".join(map(hash_of, marks))))


def _put(connection: Connection, conversation: str, kind: str, source: str, marks: bytes, lasts: float) -> None:
    """Add a row, or renew the same one."""
    id = digest(conversation, kind, source, blake2b(marks).hexdigest())
    row = {"id": id, "conversation": conversation, "kind": kind, "source": source, "marks": marks}
    expires = time.time() + lasts
    upsert = _INSERTS[connection.dialect.name](provenance).values(**row, expires=expires)
    connection.execute(upsert.on_conflict_do_update(index_elements=["id"], set_={"expires": expires}))


def _trim(connection: Connection, conversation: str, kind: Kind) -> None:
    sizes = select(provenance.c.id, func.length(provenance.c.marks)).where(
        provenance.c.conversation == conversation, provenance.c.kind == kind
    )
    total, old = 0, []
    for count, (id, size) in enumerate(connection.execute(sizes.order_by(provenance.c.expires.desc())).all(), 1):
        total += size
        if count > MOST_ROWS or total > MOST_BYTES:
            old.append(id)
    if old:
        connection.execute(delete(provenance).where(provenance.c.id.in_(old)))
