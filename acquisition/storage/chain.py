"""A journal's rows, and the hashes that tie each to all before it.

A row's hash covers its content and the hash before it. An erasure rewrites rows but keeps their
hashes, so later rows still fit, and adds a second hash of the new content. A seal at the end of
the chain then vouches for every rewritten row.
"""

import hashlib
import sqlite3
import struct
from collections.abc import Iterable
from typing import NamedTuple, Self

from pydantic import TypeAdapter

from ...protocol.wire import Arrays, ArraySpec, flatten
from ...spectra import Progress, Record, no_progress
from .database import SALVAGE, StorageError

HASH_BYTES = 32
SEAL = "seal"
COLUMNS = "seq, time, kind, subject, scope, number, body, arrays, hash"
PREVIOUS = "coalesce((SELECT hash FROM entries AS before WHERE before.seq = entries.seq - 1), x'')"

_SPECS = TypeAdapter(tuple[ArraySpec, ...])
_as_length = struct.Struct("<Q").pack


class Seal(Record):
    rewritten: str

    @classmethod
    def of(cls, hashes: Iterable[bytes]) -> Self:
        return cls(rewritten=hashlib.sha256(b"".join(hashes)).hexdigest())


class JournalRow(NamedTuple):
    seq: int
    time: str
    kind: str
    subject: str
    scope: str | None = None
    number: int | None = None
    body: str = "{}"
    arrays: str = "[]"
    hash: bytes = b""
    data: bytes = b""

    @property
    def is_rewritten(self) -> bool:
        return len(self.hash) > HASH_BYTES

    def linked(self, previous: bytes) -> Self:
        return self._replace(hash=self._digest(previous[:HASH_BYTES]))

    def rewritten(self, previous: bytes) -> Self:
        """With this content, in the place of the row whose hash it has."""
        kept = self.hash[:HASH_BYTES]
        return self._replace(hash=kept + self._digest(previous[:HASH_BYTES] + kept))

    def follows(self, previous: bytes) -> bool:
        """Whether it is as it was stored. Damage may have changed even a cell's type."""
        if not type(previous) is type(self.hash) is type(self.data) is bytes:
            return False
        if self.is_rewritten:
            return self.hash == self.rewritten(previous).hash
        return self.hash == self._digest(previous[:HASH_BYTES])

    def checked(self, previous: bytes) -> Self:
        if not self.follows(previous):
            raise changed(self.seq)
        return self

    def holding(self, arrays: Arrays) -> Self:
        specs, raws = flatten(arrays)
        return self._replace(arrays=_SPECS.dump_json(specs).decode(), data=b"".join(raws))

    def unpacked(self) -> Arrays:
        rest, arrays = memoryview(self.data), {}
        for spec in _SPECS.validate_json(self.arrays):
            arrays[spec.name], rest = spec.view(rest[: spec.size_bytes]), rest[spec.size_bytes :]
        return arrays

    def _digest(self, start: bytes) -> bytes:
        parts = [start]
        for cell in self[:8]:
            raw = b"" if cell is None else str(cell).encode()
            parts += _as_length(len(raw)), raw
        parts += _as_length(len(self.data)), self.data
        return hashlib.sha256(b"".join(parts)).digest()


def changed(seq: int) -> StorageError:
    return StorageError(f"Journal entry {seq} was changed or removed. {SALVAGE}")


def insert(connection: sqlite3.Connection, row: JournalRow) -> None:
    connection.execute("INSERT INTO entries VALUES (?,?,?,?,?,?,?,?,?,?)", row)


def last_link(connection: sqlite3.Connection) -> tuple[int, bytes]:
    query = "SELECT seq, hash FROM entries ORDER BY seq DESC LIMIT 1"
    return connection.execute(query).fetchone() or (0, b"")


def hash_at(connection: sqlite3.Connection, seq: int) -> bytes:
    found = connection.execute("SELECT hash FROM entries WHERE seq = ?", [seq]).fetchone()
    return found[0][:HASH_BYTES] if found and isinstance(found[0], bytes) else b""


def find_hash(connection: sqlite3.Connection, link: bytes) -> tuple[int, bool] | None:
    """The entry with this hash, and whether any entries have been rewritten since it was stored."""
    query = f"""SELECT seq, EXISTS (SELECT 1 FROM entries WHERE kind = '{SEAL}' AND seq > own.seq)
        FROM entries AS own WHERE substr(hash, 1, {HASH_BYTES}) = ?"""
    found = connection.execute(query, [link]).fetchone()
    return found and (found[0], bool(found[1]))


def verify(
    connection: sqlite3.Connection, progress: Progress = no_progress, *, after: int = 0
) -> tuple[int, str]:
    """Returns the number of entries and the last hash. From the start, it checks the file too."""
    if not after and connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        raise StorageError(f"The journal's file is damaged. {SALVAGE}")
    total, seq, link = last_link(connection)[0], after, hash_at(connection, after)
    rewritten, seal = list[bytes](), Seal.of(())
    query = f"SELECT {COLUMNS}, data FROM entries WHERE seq > ? ORDER BY seq"
    for seq, row in enumerate(map(JournalRow._make, connection.execute(query, [after])), after + 1):
        if row.seq != seq or not row.follows(link):
            raise changed(seq)
        link = row.hash
        if row.is_rewritten:
            rewritten.append(link)
        elif row.kind == SEAL:
            seal = Seal.model_validate_json(row.body)
        progress("Verifying", seq, total)
    if not after and seal != Seal.of(rewritten):
        raise StorageError(
            "Entries were changed, and no erasure accounts for it. Restore a backup."
        )
    return seq, link.hex()
