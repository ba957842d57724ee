"""Finds the files that are new in a folder, and says when each has been written in full.

Events give the news at once. Scans find what sent none, as on a network share.
"""

import hashlib
import os
import queue
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from ...drivers.rigs.folder import FolderRigSettings
from ...spectra.formats.folder import is_hidden, is_note
from ..transport.work_queue import log
from .old_files import OldFiles
from .scanner import Scanner, Stamp
from .write_state import WriteState, is_open_for_writing, read_without_blocking

T = TypeVar("T")

MAX_FILE_BYTES = 64 << 20
_EVENT_LAG_S = 0.05
_UNKNOWN_WRITER_S = 2.0
_TEMPORARY = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".new", "~")
_HOUSEKEEPING = (".bak", ".lock", ".lck", ".swp", ".log")


class Version(NamedTuple):
    stamp: Stamp
    digest: str | None
    """None for a file that was not read."""


@dataclass(eq=False)
class NewFile(Generic[T]):
    path: Path
    shown: tuple[T, ...]
    """What screens showed when it appeared: one value, or two if it came between two scans."""
    appeared_s: float
    changed_s: float
    stamp: Stamp | None = None
    state: WriteState = WriteState.UNKNOWN
    is_open: bool | None = None
    wait_s: float = 0.0
    """A longer quiet that its reader asks for, until it next changes."""
    content: bytes = b""
    digest: str | None = None
    problem: str = ""
    """Why it has no content."""
    replaces: Version | None = None
    """What was under its name before."""


@dataclass
class _Known:
    """The files that were there at the start, or have been taken. A share may hide them a while."""

    by_path: dict[Path, Version] = field(default_factory=dict)
    digests: dict[Stamp, set[str | None]] = field(default_factory=dict)
    last_path: dict[str | None, Path] = field(default_factory=dict)
    """By digest."""

    def add(self, path: Path, version: Version) -> None:
        self.by_path[path] = version
        self.last_path[version.digest] = path
        self.digests.setdefault(version.stamp, set()).add(version.digest)


class FolderWatcher(FileSystemEventHandler, Generic[T]):
    """One thread calls it. `shown` is asked, on any thread, the moment that a file appears."""

    def __init__(self, settings: FolderRigSettings, shown: Callable[[], T], skip: Path) -> None:
        self._settings = settings
        self._root = settings.folder.resolve()
        self._skip = skip.resolve()
        self._shown = shown
        self._news: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._new: dict[Path, NewFile[T]] = {}
        self._known = _Known()
        self._scanner = Scanner(self._root, self._skip, shown, self._on_scan)
        self.old = self._note_old_files()
        self._observer = Observer()
        self._observer.start()
        self._listen()
        self._scanner.start()

    def close(self) -> None:
        self._scanner.close()
        self._observer.stop()

    def on_any_event(self, event: FileSystemEvent) -> None:
        if not event.is_directory or event.event_type == "events_lost":
            self._news.put(partial(self._hear, event, self._shown(), time.perf_counter()))

    @property
    def arriving(self) -> list[NewFile[T]]:
        """Those not yet `taken`, oldest first."""
        wanted = (file for file in self._new.values() if self._is_wanted(file.path))
        return sorted(wanted, key=lambda file: file.appeared_s)

    def look(self, wait_s: float) -> None:
        """Catch up with the folder, waiting this long for news."""
        with suppress(queue.Empty):
            self._news.get(timeout=wait_s)()
        self._catch_up()
        self._scanner.keep_up()
        if not self.arriving:
            self.old.use_pause()

    def load(self, file: NewFile[T]) -> bool:
        """Read it, if it is finished and holds something new."""
        if not self._is_quiet(file, self._settings.settle_s):
            return False
        file.is_open = is_open_for_writing(file.path, file.state)
        if file.is_open or not self._is_quiet(file, self.wait_s(file)):
            return False
        self._read(file)
        self._catch_up()
        if not self._is_quiet(file, self.wait_s(file)):  # it changed while it was being read
            return False
        file.replaces = self._known.by_path.get(file.path)
        if file.stamp and file.digest:
            self.old.note_read(file.stamp, file.digest)
        if self._is_known(file):
            self.taken(file)
            return False
        return True

    def wait_s(self, file: NewFile[T]) -> float:
        """How long it must stay unchanged."""
        unknown_s = _UNKNOWN_WRITER_S if file.is_open is None else 0.0
        return max(self._settings.settle_s, file.wait_s, unknown_s)

    def seems_known(self, file: NewFile[T]) -> bool:
        """Before it is read: whether it has the size and the time of a file that is not new."""
        with suppress(OSError):
            return Stamp.of(file.path) in self._known.digests
        return True

    def taken(self, file: NewFile[T]) -> None:
        assert file.stamp is not None
        self._known.add(file.path, Version(file.stamp, file.digest))
        del self._new[file.path]

    def _is_known(self, file: NewFile[T]) -> bool:
        """A rename keeps the stamp or empties the old name. Saving again keeps the name."""
        assert file.stamp is not None
        saved_again = file.digest and file.replaces and file.replaces.digest == file.digest
        was_at = file.digest and self._known.last_path.get(file.digest)
        same_stamp = {file.digest, None} & self._known.digests.get(file.stamp, set())
        return bool(saved_again or same_stamp or (was_at and not was_at.exists()))

    def _read(self, file: NewFile[T]) -> None:
        file.content, file.digest, file.problem = b"", None, ""
        if file.stamp and file.stamp.size > MAX_FILE_BYTES:
            file.problem = f"It is over {MAX_FILE_BYTES >> 20} MB. Save one spectrum in each file."
            return
        try:
            file.content = read_without_blocking(file.path)
            file.digest = hashlib.sha256(file.content).hexdigest()
        except OSError as error:
            file.problem = f"{error.strerror}. Check its permissions."

    def _is_quiet(self, file: NewFile[T], seconds: float) -> bool:
        if self._new.get(file.path) is not file:
            return False
        try:
            stamp = Stamp.of(file.path)
        except OSError:
            if time.perf_counter() - file.changed_s > _UNKNOWN_WRITER_S:  # no rename is on its way
                del self._new[file.path]
            return False
        if stamp != file.stamp:
            file.stamp, file.changed_s, file.wait_s = stamp, time.perf_counter(), 0.0
        return time.perf_counter() - file.changed_s >= seconds

    def _catch_up(self) -> None:
        while not self._news.empty():
            self._news.get()()

    def _hear(self, event: FileSystemEvent, shown: T, at_s: float) -> None:
        path, kind = Path(os.fsdecode(event.src_path)), event.event_type
        if kind == "events_lost":
            for file in self._new.values():
                file.state = WriteState.UNKNOWN
        elif kind == "deleted":
            self._new.pop(path, None)
        elif kind == "moved":
            file = self._new.pop(path, None)
            file = file or NewFile(path, (shown,), at_s, at_s, state=WriteState.GONE)
            file.path, file.changed_s = Path(os.fsdecode(event.dest_path)), at_s
            self._new[file.path] = file
        elif kind in ("created", "modified") and not self._is_skipped(path):
            file = self._new.setdefault(path, NewFile(path, (shown,), at_s, at_s))
            if at_s < file.appeared_s + _EVENT_LAG_S and file.shown[1:]:  # a scan overtook it
                file.shown = (shown,)
            file.state, file.changed_s, file.wait_s = file.state.after(event), at_s, 0.0
        elif file := self._new.get(path):
            file.state = file.state.after(event)
            if kind == "closed":
                file.changed_s = at_s

    def _listen(self) -> None:
        """Again whenever the folder has been away. Without events, scans find everything."""
        if not any(emitter.is_alive() for emitter in self._observer.emitters):
            self._observer.unschedule_all()
            with suppress(OSError):
                self._observer.schedule(self, str(self._root), recursive=True)

    def _on_scan(self, changed: list[Path], shown: tuple[T, T]) -> None:
        self._news.put(partial(self._note_scan, changed, shown))

    def _note_scan(self, changed: list[Path], shown: tuple[T, T]) -> None:
        now_s = time.perf_counter()
        for path in filter(self._is_wanted, changed):
            with suppress(OSError):
                known = self._known.by_path.get(path)
                if known is None or known.stamp != Stamp.of(path):
                    self._new.setdefault(path, NewFile(path, shown, now_s, now_s))
        self._listen()

    def _is_skipped(self, path: Path) -> bool:
        return path.is_relative_to(self._skip) and self._skip.is_relative_to(self._root)

    def _is_wanted(self, path: Path) -> bool:
        inside = path.relative_to(self._root).parts
        hidden = self._is_skipped(path) or any(map(is_hidden, inside))
        return self._has_wanted_name(path) and not hidden

    def _has_wanted_name(self, path: Path) -> bool:
        name = path.name.casefold()
        unwanted = name.startswith("~") or name.endswith(_TEMPORARY + _HOUSEKEEPING)
        return fnmatchcase(name, self._settings.pattern.casefold()) and not (
            unwanted or is_hidden(name) or is_note(path)
        )

    def _note_old_files(self) -> OldFiles:
        """Once one is hashed, saving it again unchanged does not make it new."""
        listed = {Path(path): stamp for path, stamp in self._scanner.listing.items()}
        wanted = [*filter(self._has_wanted_name, listed)]
        old = OldFiles(
            {path: stamp for path, stamp in listed.items() if stamp.size <= MAX_FILE_BYTES},
            wanted,
            lambda path, stamp, digest: self._known.add(path, Version(stamp, digest)),
        )
        for path in wanted:
            if path not in self._known.by_path:
                self._known.add(path, Version(listed[path], None))
        log.info("Watching a folder; its %d files will not be measured", len(wanted))
        return old
