"""The one connection that writes a journal. It stops for good once another program interferes."""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from . import chain, database
from .chain import JournalRow, Seal
from .database import StorageError, log_file, size_of, translated
from .head import Head

_RECENT_ENTRIES = 200


class _FileState(NamedTuple):
    identity: tuple[int, int] | None
    size_bytes: int = 0
    changed_ns: int = 0


def _state(path: Path) -> _FileState:
    try:
        stat = path.stat()
    except OSError:
        return _FileState(None)
    return _FileState((stat.st_dev, stat.st_ino), stat.st_size, stat.st_mtime_ns)


def rescued_files(journal: Path) -> list[Path]:
    """Newest first."""
    return sorted(journal.parent.glob("rescued-*.backup"), reverse=True)


class Writer:
    """Takes a journal that is known to be whole."""

    def __init__(self, path: Path) -> None:
        self._path, self._log, self._head_file = path, log_file(path), Head.file(path)
        self._lock = threading.RLock()
        self._disturbed = self._rescued = False
        self._busy = self._unsettled = False
        with translated(path):
            self._connection = database.open_writer(path)
        try:
            self._files = self._states()
            with translated(path):
                self._note_head()  # before the flag, or a reader might find only the flag
            with self._writing():
                with self._connection:
                    self._set_flag("in-use")
                self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
            for rescued in filter(self._holds_all_of, rescued_files(path)):
                rescued.unlink()
            with suppress(StorageError):  # it stays due, and must not keep the probe from working
                self.scrub()
        except BaseException:
            self._connection.close()
            raise

    @property
    def trouble(self) -> str:
        return self._disturbed * (
            f"Another program replaced, cut or deleted the journal {self._path}, so nothing more "
            "is stored. Keep the folder away from sync tools. Run `margent shutdown`, then "
            "`margent salvage`."
        )

    def close(self, close_readers: Callable[[], None]) -> None:
        """The last connection to close deletes the log, which may be all that a cut has left."""
        with self._lock:
            with suppress(StorageError), self._writing(), self._connection:
                self._clear_flag("in-use")
            self._rescue()
            if not (self._disturbed and size_of(self._log)):
                close_readers()
            self._connection.close()
            close_readers()

    def require_same_file(self) -> None:
        """Quick, and takes no lock."""
        now = _state(self._path)
        if self._disturbed or now.identity != self._files[0].identity or not now.size_bytes:
            raise self._disturbance()

    def append(self, rows: Iterable[JournalRow]) -> None:
        with self._writing(), self._connection:
            self._insert(rows)

    def append_in_time(self, row: JournalRow, is_in_time: Callable[[], bool]) -> bool:
        """The row's number is flagged in the same commit, so a crash leaves it unconfirmed."""
        assert row.number is not None
        with self._lock:
            with self._writing(), self._connection:
                self._insert([row])
                self._set_flag(f"{database.UNCONFIRMED}{row.number}")
            with suppress(StorageError):
                if is_in_time():
                    self.settle(row.number)
                    return True
            return False

    def settle(self, number: int) -> None:
        """Does not wait for the disk: the next commit or pause makes it outlast a loss of power."""
        with self._writing():
            self._connection.execute("PRAGMA synchronous = NORMAL")
            try:
                with self._connection:
                    self._clear_flag(f"{database.UNCONFIRMED}{number}")
            finally:
                self._connection.execute("PRAGMA synchronous = FULL")

    def await_writes(self) -> None:
        with self._lock:
            pass

    def rewrite(self, changed: Iterable[JournalRow], added: Iterable[JournalRow]) -> None:
        """In one transaction. The old content stays in the files until `scrub`."""
        with self._writing(), self._connection as connection:
            for row in changed:
                seq, *cells = row.rewritten(chain.hash_at(connection, row.seq - 1))
                settings = ", ".join(f"{name} = ?" for name in JournalRow._fields[1:])
                connection.execute(f"UPDATE entries SET {settings} WHERE seq = ?", [*cells, seq])
            self._insert([*added, sealing(connection)])
            self._set_flag("scrub-due")

    def scrub(self) -> None:
        """After a rewrite, builds the file anew, since old copies of a row linger in free space."""
        with self._writing():
            if not database.has_flag(self._connection, "scrub-due"):
                return
            self._connection.execute("VACUUM")
            tries = (self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)") for _ in range(10))
            if all(each.fetchone()[0] for each in tries):
                raise StorageError(
                    "Another program is reading the journal, so erased data is still in its files. "
                    "Let backups and exports finish, then run the command again."
                )
            with self._connection:
                self._clear_flag("scrub-due")

    def tend(self) -> None:
        """Call it every second or so. In a pause, it moves the log's entries to the main file."""
        try:
            with self._lock:
                self._require_undisturbed()
                if self._unsettled and not self._busy:
                    with self._writing():
                        self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
                    self._unsettled = False
                self._busy = False
        finally:
            self._rescue()

    def _insert(self, rows: Iterable[JournalRow]) -> None:
        self._busy = self._unsettled = True
        (seq, link), time = chain.last_link(self._connection), datetime.now(UTC).isoformat()
        for row in rows:
            row = row._replace(seq=(seq := seq + 1), time=time).linked(link)
            chain.insert(self._connection, row)
            link = row.hash

    def _set_flag(self, name: str) -> None:
        self._connection.execute("INSERT OR IGNORE INTO flags VALUES (?)", [name])

    def _clear_flag(self, name: str) -> None:
        self._connection.execute("DELETE FROM flags WHERE name = ?", [name])

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Looks at the files before and after, so nothing is acknowledged into a deleted one."""
        self.require_same_file()  # without waiting for a rescue, which holds the lock
        with self._lock, translated(self._path):
            self._require_undisturbed()
            try:
                yield
            finally:
                before, self._files = self._files, self._states()
                if [file.identity for file in before] != [file.identity for file in self._files]:
                    raise self._disturbance()
            self._note_head()

    def _require_undisturbed(self) -> None:
        now = self._states()
        if self._disturbed or [file[:2] for file in now] != [file[:2] for file in self._files]:
            raise self._disturbance()
        if now != self._files and not self._ends_soundly():  # it may only have been touched
            raise self._disturbance()
        self._files = now

    def _ends_soundly(self) -> bool:
        """Through a new connection, since the writer's own trusts its cache."""
        seq, link = self._last
        with (
            suppress(sqlite3.Error, StorageError),
            closing(database.open_reader(self._path)) as new,
        ):
            return chain.verify(new, after=max(seq - _RECENT_ENTRIES, 0)) == (seq, link.hex())
        return False

    def _holds_all_of(self, copy: Path) -> bool:
        with suppress(sqlite3.Error), closing(database.open_reader(copy)) as reader:
            seq, link = chain.last_link(reader)
            return chain.hash_at(self._connection, seq) == link
        return False

    def _states(self) -> tuple[_FileState, _FileState]:
        return _state(self._path), _state(self._log)

    def _note_head(self) -> None:
        self._last = chain.last_link(self._connection)
        self._save_head()

    def _save_head(self) -> None:
        head = Head(
            entries=self._last[0],
            last_hash=self._last[1].hex(),
            size_bytes=self._files[0].size_bytes,
            disturbed=self._disturbed,
        )
        with suppress(OSError):  # the entry is stored, and a head that lags raises no false alarm
            head.save(self._head_file)

    def _disturbance(self) -> StorageError:
        if not self._disturbed:
            self._disturbed = True
            self._save_head()
        return StorageError(self.trouble)

    def _rescue(self) -> None:
        """A deleted or replaced file lives on for as long as this connection has it open."""
        with self._lock:
            if self._disturbed and not self._rescued:
                self._rescued = True
                name = f"rescued-{datetime.now(UTC):%Y%m%d-%H%M%S}.backup"
                with suppress(sqlite3.Error, OSError):  # salvage then makes do with what is left
                    database.copy(self._connection, self._path.with_name(name))


def sealing(connection: sqlite3.Connection) -> JournalRow:
    """The entry that vouches for all rewritten rows."""
    query = f"SELECT hash FROM entries WHERE length(hash) > {chain.HASH_BYTES} ORDER BY seq"
    seal = Seal.of(link for (link,) in connection.execute(query))
    return JournalRow(0, "", chain.SEAL, "", body=seal.model_dump_json())
