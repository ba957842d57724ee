"""The hash-chained SQLite journal. An entry's hash is checked when it is read for use."""

import json
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ValidationError

from ...protocol.wire import Arrays
from ...spectra import Progress, no_progress
from . import chain, database, head
from .chain import COLUMNS, PREVIOUS, JournalRow
from .database import StorageError, translated
from .writer import Writer

JOURNAL_FILE = "journal.sqlite3"

_ANY_OF = "IN (SELECT value FROM json_each(?))"
"""Takes a JSON list, so its length has no limit and the statement is compiled only once."""

BodyT = TypeVar("BodyT", bound=BaseModel)


@dataclass(frozen=True)
class Draft:
    """An entry to append. With a `number`, its kind is stored once per number and per subject."""

    kind: str
    subject: str
    body: BaseModel
    arrays: Arrays = field(default_factory=dict)
    scope: str | None = None
    number: int | None = None

    def row(self) -> JournalRow:
        """Its place, time and hash are given as it is stored."""
        body = self.body.model_dump_json()
        return JournalRow(0, "", self.kind, self.subject, self.scope, self.number, body).holding(
            self.arrays
        )


class Entry(NamedTuple):
    seq: int
    time: str
    kind: str
    subject: str
    scope: str | None
    body: str

    def read(self, body_type: type[BodyT]) -> BodyT:
        try:
            return body_type.model_validate_json(self.body)
        except ValidationError:
            raise chain.changed(self.seq) from None

    @property
    def stored_at(self) -> datetime:
        return datetime.fromisoformat(self.time)


class Journal:
    """One connection writes; each reading thread has its own, so a query never delays a commit."""

    def __init__(self, path: Path, *, writable: bool = False) -> None:
        self.path = path
        self._readers: dict[int, sqlite3.Connection] = {}
        self._writer: Writer | None = None
        with translated(path):
            if writable and head.is_new(path):
                database.create(path)
            head.require_whole(path)
        if writable:
            self._writer = Writer(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def trouble(self) -> str:
        """Why nothing more can be stored, if that is so. It comes from memory."""
        return self._writer.trouble if self._writer else ""

    def close(self) -> None:
        if self._writer is None:
            self._close_readers()
        else:
            self._writer.close(self._close_readers)

    def append(self, *drafts: Draft) -> None:
        """All or nothing, and on the disk before it returns."""
        self._writable().append([draft.row() for draft in drafts])

    def append_in_time(self, draft: Draft, is_in_time: Callable[[], bool]) -> bool:
        """Unless `is_in_time` holds after the commit, its number stays among the `unconfirmed`."""
        return self._writable().append_in_time(draft.row(), is_in_time)

    def unconfirmed(self) -> set[int]:
        """In the writer's own process, it waits for a confirmation that is under way."""
        with translated(self.path):
            found = database.unconfirmed(database.flags(self._reader()))
            if found and self._writer is not None:
                self._writer.await_writes()
                return database.unconfirmed(database.flags(self._reader()))
            return found

    def settle(self, number: int) -> None:
        """Takes it off the `unconfirmed`, once an entry says what became of it."""
        self._writable().settle(number)

    def rewrite(self, changed: Iterable[JournalRow], *drafts: Draft) -> None:
        """Gives rows new content and appends the reason, all or nothing. Follow it with `scrub`."""
        self._writable().rewrite(changed, [draft.row() for draft in drafts])

    def scrub(self) -> None:
        """Removes from the files whatever a rewrite replaced."""
        self._writable().scrub()

    def tend(self) -> None:
        """For pauses. Raises once another program has interfered with the files."""
        self._writable().tend()

    def find(
        self,
        kind: str,
        *,
        subjects: Sequence[str] | None = None,
        scope: str | None = None,
        scope_ending: str | None = None,
        newest: int | None = None,
    ) -> list[Entry]:
        """Oldest first. Entries that have a number are found here by scope only."""
        where, values = "kind = ?", [kind]
        if scope is not None:
            where, values = f"{where} AND scope = ?", [kind, scope]
        elif scope_ending is not None:
            where += " AND scope IS NOT NULL AND substr(scope, -length(?)) = ?"
            values += [scope_ending] * 2
        else:
            where += " AND number IS NULL"
        if subjects is not None:
            where += f" AND subject {_ANY_OF}"
            values.append(json.dumps(subjects))
        return self._entries(f"{where} ORDER BY seq DESC LIMIT ?", *values, newest or -1)[::-1]

    def within(self, kind: str, scopes: Sequence[str]) -> list[Entry]:
        """As `find`, in any of these scopes."""
        return self._entries(f"kind = ? AND scope {_ANY_OF} ORDER BY seq", kind, json.dumps(scopes))

    def each(self, kind: str, which: slice = slice(None)) -> Iterator[Entry]:
        """As `find`, for kinds with more entries than belong in memory, or for some of them."""
        seqs = self._query("SELECT seq FROM entries WHERE kind = ? AND number IS NULL", kind)
        ordered = sorted(seq for (seq,) in seqs)[which]
        for start in range(0, len(ordered), 500):
            some = json.dumps(ordered[start : start + 500])
            yield from self._entries(f"seq {_ANY_OF} ORDER BY seq", some)

    def get(self, kind: str, subject: str) -> Entry | None:
        """The one numbered entry of this kind about a measurement."""
        found = self._entries("subject = ? AND kind = ? AND number IS NOT NULL", subject, kind)
        return found[0] if found else None

    def numbered(
        self,
        kind: str,
        *,
        after: int = 0,
        before: int | None = None,
        newest_first: bool = False,
        limit: int = -1,
    ) -> list[Entry]:
        order = "DESC" if newest_first else "ASC"
        return self._entries(
            f"+kind = ? AND number > ? AND number < ? ORDER BY number {order} LIMIT ?",
            *(kind, after, before or 2**62, limit),
        )

    def distinct(self, kind: str) -> list[Entry]:
        """Of the entries that have one and the same body, only the newest."""
        newest = "SELECT max(seq) FROM entries WHERE kind = ? AND number IS NULL GROUP BY body"
        return self._entries(f"seq IN ({newest})", kind)

    def fields(self, kind: str, scope: str, field: str) -> dict[str, Any]:
        """By subject, one field of its newest entry in this scope. Quick, and unchecked."""
        columns = "subject, json_extract(body, ?)"
        sql = f"SELECT {columns} FROM entries WHERE kind = ? AND scope = ? ORDER BY seq"
        return dict(self._query(sql, f"$.{field}", kind, scope))

    def scopes_with(self, kind: str, field: str, part: str) -> set[str]:
        """The scopes of the entries whose body has `part` in this field, such as `site.code`."""
        where = "kind = ? AND scope IS NOT NULL AND instr(json_extract(body, ?), ?)"
        found = self._query(
            f"SELECT DISTINCT scope FROM entries WHERE {where}", kind, f"$.{field}", part
        )
        return {scope for (scope,) in found}

    def last_number(self, *kinds: str) -> int:
        """The highest number of any entry of these kinds; 0 if there is none."""
        where = f"+kind IN ({','.join('?' * len(kinds))}) AND number > 0"
        sql = f"SELECT number FROM entries WHERE {where} ORDER BY number DESC LIMIT 1"
        return next((number for (number,) in self._query(sql, *kinds)), 0)

    def arrays(self, entry: Entry) -> Arrays:
        return self.row(entry.seq).unpacked()

    def row(self, seq: int) -> JournalRow:
        """Whole, and checked."""
        sql = f"SELECT {PREVIOUS}, {COLUMNS}, data FROM entries WHERE seq = ?"
        for previous, *cells in self._query(sql, seq):
            return JournalRow(*cells).checked(previous)
        raise chain.changed(seq)

    def rows(self) -> Iterator[JournalRow]:
        """Every row in order, unchecked and without its data."""
        after, sql = 0, f"SELECT {COLUMNS} FROM entries WHERE seq > ? ORDER BY seq LIMIT 5000"
        while found := self._query(sql, after):
            yield from (JournalRow(*cells) for cells in found)
            after = found[-1][0]

    def verify(self, progress: Progress = no_progress) -> tuple[int, str]:
        """Check the file and the whole chain; return the number of entries and the last hash."""
        with translated(self.path):
            return chain.verify(self._reader(), progress)

    def find_hash(self, link: bytes) -> tuple[int, bool] | None:
        with translated(self.path):
            return chain.find_hash(self._reader(), link)

    def copy_to(self, path: Path) -> None:
        with translated(self.path):
            reader = self._reader()
            if database.has_flag(reader, "scrub-due"):
                raise StorageError("An erasure is unfinished. Run `margent erase` again first.")
        with translated(path):
            database.copy(reader, path)

    def _entries(self, where: str, *values: Any) -> list[Entry]:
        """Those with arrays are checked when the arrays are read, so a list stays quick."""
        sql = f"SELECT {COLUMNS}, x'', {PREVIOUS}, length(data) FROM entries WHERE {where}"
        entries = []
        for cells in self._query(sql, *values):
            row, (previous, has_data) = JournalRow._make(cells[:-2]), cells[-2:]
            if not has_data:
                row.checked(previous)
            entries.append(Entry._make((*row[:5], row.body)))
        return entries

    def _query(self, sql: str, *values: Any) -> list[Any]:
        with translated(self.path):
            return self._reader().execute(sql, values).fetchall()

    def _reader(self) -> sqlite3.Connection:
        thread = threading.get_ident()
        if thread not in self._readers:
            if self._writer is not None:
                self._writer.require_same_file()  # another file would share, and spoil, its log
            self._readers[thread] = database.open_reader(self.path)
        return self._readers[thread]

    def _close_readers(self) -> None:
        while self._readers:
            self._readers.popitem()[1].close()

    def _writable(self) -> Writer:
        if self._writer is None:
            raise StorageError(
                f"{self.path} may only be read here. To change it, restore it into a folder that "
                "you may write to."
            )
        return self._writer
