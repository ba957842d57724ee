"""Finds a journal's rows in the bytes of its SQLite file, for when SQLite gives up on it.

It follows sqlite.org/fileformat.html, but reads every leaf page instead of walking the tree, so
one bad page costs only the rows on it. Nothing here is trusted: the caller checks each row's hash.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from .chain import JournalRow
from .database import size_of

_PAGE_BYTES = 4096
_TABLE_LEAF = b"\x0d"
_ONE_COLUMN = b"\x02"
"""The length of the header of a row of the table `flags`."""
_MAX_LOCAL_BYTES = _PAGE_BYTES - 35
_MIN_LOCAL_BYTES = (_PAGE_BYTES - 12) * 32 // 255 - 23
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_UNREADABLE = (IndexError, ValueError, struct.error)


class Pages:
    """A file's pages, as they are or with those of a write-ahead `log` laid over them."""

    def __init__(self, files: ExitStack, path: Path, log: Path | None = None) -> None:
        self._places: dict[int, tuple[BinaryIO, int]] = {}
        if size_bytes := size_of(path):
            file = files.enter_context(path.open("rb"))
            starts = enumerate(range(0, size_bytes, _PAGE_BYTES), start=1)
            self._places = {number: (file, start) for number, start in starts}
        if log is not None and size_of(log):
            self._lay_over(files.enter_context(log.open("rb")))
        self._cells: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        self.flags: set[str] = set()
        for number in self._places:
            if (page := self._page(number)).startswith(_TABLE_LEAF):
                with suppress(*_UNREADABLE):
                    for at in struct.unpack_from(f">{int.from_bytes(page[3:5])}H", page, 8):
                        seq, start = _varint(page, _varint(page, at)[1])
                        self._cells[seq].append((number, at))
                        if page.startswith(_ONE_COLUMN, start):
                            self.flags.add(str(*_record(self._payload(page, at))[:1]))

    @property
    def seqs(self) -> set[int]:
        return set(self._cells)

    def rows(self, seq: int) -> Iterator[JournalRow]:
        """Whatever looks like this row. A freed page may hold an older copy."""
        for number, at in self._cells.get(seq, ()):
            with suppress(*_UNREADABLE):
                _, *cells = _record(self._payload(self._page(number), at))
                if len(cells) == len(JournalRow._fields) - 1:
                    yield JournalRow._make([seq, *cells])

    def _lay_over(self, log: BinaryIO) -> None:
        """Only the frames of transactions that were committed since the log last restarted."""
        salt, uncommitted = log.read(32)[16:24], {}
        while len(header := log.read(24)) == 24:
            if header[8:16] == salt:
                uncommitted[int.from_bytes(header[:4])] = log, log.tell()
                if any(header[4:8]):
                    self._places |= uncommitted
                    uncommitted = {}
            log.seek(_PAGE_BYTES, 1)

    def _page(self, number: int) -> bytes:
        with suppress(KeyError, OSError):  # cut off, or a bad sector
            file, start = self._places[number]
            file.seek(start)
            return file.read(_PAGE_BYTES)
        return b""

    def _payload(self, page: bytes, at: int) -> bytes:
        size, at = _varint(page, at)
        _, at = _varint(page, at)
        if size <= _MAX_LOCAL_BYTES:
            return page[at : at + size]
        local = _MIN_LOCAL_BYTES + (size - _MIN_LOCAL_BYTES) % (_PAGE_BYTES - 4)
        local = local if local <= _MAX_LOCAL_BYTES else _MIN_LOCAL_BYTES
        parts, following = [page[at : at + local]], page[at + local : at + local + 4]
        while any(following) and len(parts) <= min(
            size // (_PAGE_BYTES - 4) + 1, len(self._places)
        ):
            page = self._page(int.from_bytes(following))
            following = page[:4]
            parts.append(page[4:])
        return b"".join(parts)[:size]


def _record(payload: bytes) -> list[object]:
    start, at = _varint(payload, 0)
    header_end, cells = start, list[object]()
    while at < header_end and len(cells) <= len(JournalRow._fields):
        kind, at = _varint(payload, at)
        size = (kind - 12) // 2 if kind >= 12 else _INTEGER_BYTES.get(kind, 0)
        raw, start = payload[start : start + size], start + size
        if kind >= 12:
            cells.append(raw.decode(errors="replace") if kind % 2 else raw)
        else:
            cells.append({0: None, 9: 1}.get(kind, int.from_bytes(raw, signed=True)))
    return cells


def _varint(raw: bytes, at: int) -> tuple[int, int]:
    """The value, and where the next begins. No value in a journal needs the ninth byte."""
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | raw[end] & 0x7F
        if raw[end] < 0x80:
            return value, end + 1
    raise ValueError("too long")
