"""Opens a journal's SQLite file, brings it to the current format, and words its failures."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath

from ...protocol import NoResultError, Reason
from ...spectra import atomic_path

FORMAT = 2
UNCONFIRMED = "unconfirmed-"
"""With a number, the flag of an outcome that is not known to have been stored in time."""
SALVAGE = "Run `margent salvage` to save all that is sound, or restore a backup."

_FORMAT_1 = """
CREATE TABLE entries (
    seq INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL, subject TEXT NOT NULL,
    scope TEXT, number INTEGER, body TEXT NOT NULL, arrays TEXT NOT NULL, hash BLOB NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX by_subject ON entries (kind, subject) WHERE number IS NULL;
CREATE INDEX by_scope ON entries (kind, scope) WHERE scope IS NOT NULL;
CREATE UNIQUE INDEX once ON entries (subject, kind) WHERE number IS NOT NULL;
CREATE UNIQUE INDEX by_number ON entries (number, kind) WHERE number IS NOT NULL;
CREATE TRIGGER no_delete BEFORE DELETE ON entries BEGIN SELECT RAISE(ABORT, 'append only'); END;
"""
# No entry is touched, so the step is instant and every hash that a user has noted stays true.
_TO_FORMAT_2 = """
CREATE TABLE flags (name TEXT PRIMARY KEY);
DROP TRIGGER IF EXISTS no_update;
CREATE TRIGGER no_update BEFORE UPDATE ON entries WHEN length(NEW.hash) != 64 OR NEW.hash = OLD.hash
BEGIN SELECT RAISE(ABORT, 'append only'); END;
PRAGMA user_version = 2;
"""
_REMEDIES = {
    "FULL": "Free some disk space.",
    "BUSY": "Close other programs that have the file open.",
    "READONLY": "It may only be read here. Restore it into a folder that you may write to.",
    "CANTOPEN": "Check that the folder can be reached, and that this account may use it.",
    "IOERR": "Check the disk or the network drive, and that it has free space.",
}


class StorageError(NoResultError):
    """The journal could not be read or written."""

    def __init__(self, detail: str) -> None:
        super().__init__(Reason.STORAGE, detail)


@contextmanager
def translated(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if remedy := _REMEDIES.get(_cause(error)):
            raise StorageError(f"The journal {path} failed: {error}. {remedy}") from error
        # Python's own errors quote the row that it could not decode, which may name a patient.
        said = f" ({error})" if _cause(error) else ""
        raise StorageError(f"{path} is damaged or is no journal{said}. {SALVAGE}") from error


def log_file(path: Path) -> Path:
    """SQLite's write-ahead log, which holds the newest entries."""
    return path.with_name(f"{path.name}-wal")


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def file_uri(path: PurePath) -> str:
    """SQLite refuses a host in a URI, so a network path's server goes into the path."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def open_reader(path: Path) -> sqlite3.Connection:
    try:
        return _connect(path, "mode=ro")
    except sqlite3.OperationalError as error:
        if _cause(error) not in ("READONLY", "CANTOPEN"):
            raise
    # On a read-only disk SQLite cannot make the files through which readers meet a writer. A
    # writer would have made them, so there is none, and no lock is needed.
    if not size_of(log_file(path)):
        return _connect(path, "immutable=1")
    unlocked = "win32-none" if path.absolute().drive else "unix-none"
    return _connect(path, f"mode=ro&vfs={unlocked}", "PRAGMA locking_mode = EXCLUSIVE")


def open_writer(path: Path) -> sqlite3.Connection:
    """Migrates in one transaction, so an interruption leaves the file as it was."""
    writer = _connect(
        path,
        "mode=rw",
        "PRAGMA busy_timeout = 1000",
        "PRAGMA journal_mode = WAL",
        "PRAGMA synchronous = FULL",
        # The log grows for as long as a backup reads, and would never shrink again.
        f"PRAGMA journal_size_limit = {16 << 20}",
    )
    try:
        if format_of(writer) == 1:
            writer.executescript(f"BEGIN IMMEDIATE; {_TO_FORMAT_2} COMMIT;")
    except BaseException:
        writer.close()
        raise
    return writer


def create(path: Path) -> None:
    """Whole or not at all, so that an empty file always means damage."""
    with new_file(path) as new:
        lay_out(new)


def lay_out(new: sqlite3.Connection) -> None:
    new.executescript(f"BEGIN; {_FORMAT_1} {_TO_FORMAT_2} COMMIT;")


def copy(source: sqlite3.Connection, path: Path) -> None:
    """A consistent snapshot in one file, even while the daemon writes."""
    with new_file(path) as new:
        source.backup(new)
        new.execute("PRAGMA journal_mode = DELETE")
        if format_of(new) > 1:
            new.executescript("DELETE FROM flags WHERE name = 'in-use'")


@contextmanager
def new_file(path: Path) -> Iterator[sqlite3.Connection]:
    """A database that only its owner may read. It is closed before it gets its name."""
    with atomic_path(path) as scratch:
        scratch.touch(0o600)
        # Exclusive, since a network drive offers no shared memory.
        with closing(_connect(scratch, "mode=rw", "PRAGMA locking_mode = EXCLUSIVE")) as new:
            yield new


def format_of(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def flags(connection: sqlite3.Connection) -> set[str]:
    if format_of(connection) < 2:
        return set()
    return {name for (name,) in connection.execute("SELECT name FROM flags")}


def has_flag(connection: sqlite3.Connection, name: str) -> bool:
    return name in flags(connection)


def unconfirmed(flags: Iterable[str]) -> set[int]:
    found = (re.fullmatch(f"{UNCONFIRMED}([0-9]+)", str(name)) for name in flags)
    return {int(each[1]) for each in found if each}


def _connect(path: Path, options: str, *pragmas: str) -> sqlite3.Connection:
    uri = f"{file_uri(path.absolute())}?{options}"
    connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
    try:
        for pragma in pragmas:
            connection.execute(pragma)
        format_of(connection)  # SQLite opens the files only now
    except BaseException:
        connection.close()
        raise
    return connection


def _cause(error: sqlite3.Error) -> str:
    """Such as BUSY, for SQLITE_BUSY_RECOVERY."""
    return (getattr(error, "sqlite_errorname", None) or "_").split("_")[1]
