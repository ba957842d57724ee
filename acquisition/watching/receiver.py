"""Decides what each finished file is: a measurement, another format of one, or not yet whole."""

import hashlib
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from ...drivers.rigs.folder import FolderRigSettings
from ...protocol import Check, Reason, RefusedError, Verdict
from ...protocol.commands import Measure, Preview
from ...spectra import InputError, Spectra
from ...spectra.formats.signatures import load_decoders
from ..storage.database import StorageError
from ..transport.handlers import handles
from ..transport.server import Request
from ..transport.work_queue import WorkQueue, log_failure
from .filing import Filing, Shown
from .folder import FolderWatcher, NewFile
from .saved_file import SavedFile, measurement_name, read_bytes, same_spectrum

PATIENCE_S = 3.0
"""A file that looks unfinished gets this long to grow, or for a readable format to join it."""
TOGETHER_S = 5.0
"""Files that change within this long of each other may be from one save."""
STUCK_S = 10.0
_TICK_S = 0.02
_REMEMBERED = 100
_NO_PROBE = "margent only watches a folder here. Measure and save in the instrument's program."


@dataclass
class _Made:
    """A recent measurement."""

    id: str
    shown: tuple[Shown, ...]
    spectra: Spectra | None
    paths: list[Path]
    digest: str | None
    at_s: float = field(default_factory=time.perf_counter)

    def may_include(self, file: NewFile[Shown]) -> bool:
        return file.path not in self.paths and file.appeared_s < self.at_s + TOGETHER_S


class FileReceiver:
    """Watches on a thread of its own. Filing takes its turn on the queue of `commands`."""

    def __init__(
        self,
        settings: FolderRigSettings,
        filing: Filing,
        commands: WorkQueue,
        data_dir: Path,
    ) -> None:
        if settings.folder.resolve() == data_dir.resolve():
            raise InputError("The watched folder is the data folder. Give another --data-dir.")
        self._filing = filing
        self._commands = commands
        self._data_dir = data_dir
        self._recent: deque[_Made] = deque(maxlen=_REMEMBERED)
        self._crowded: set[NewFile[Shown]] = set()
        self._trouble: Check | None = None
        self._closing = threading.Event()
        load_decoders()
        filing.keep_aids()
        self._watcher = FolderWatcher(settings, filing.shown, skip=data_dir)
        self._thread = threading.Thread(target=self._run, name="margent-files", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(5)
        self._watcher.close()

    def check(self) -> Check:
        return self._trouble or Check(name="files", ok=True, detail="Each new file is read")

    @handles(Measure)
    def refuse_measure(self, command: Measure, request: Request) -> None:
        raise RefusedError("no-probe", _NO_PROBE)

    @handles(Preview)
    def refuse_preview(self, command: Preview, request: Request) -> None:
        self.refuse_measure(Measure(), request)

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                self._watcher.look(_TICK_S if self._watcher.arriving else 5 * _TICK_S)
                for file in self._watcher.arriving:
                    if not self._closing.is_set() and self._watcher.load(file):
                        self._take(file)
                self._trouble = self._stuck()
            except Exception as error:  # noqa: BLE001  (the file stays, and is tried again)
                reason, detail = Reason.STORAGE, "Check the disk of the data folder."
                if not isinstance(error, StorageError | OSError):
                    log_failure(error)
                    reason, detail = Reason.INTERNAL_ERROR, "The daemon's log says where."
                detail = f"A saved file could not be stored, and is waiting. {detail}"
                self._trouble = Check(name="files", ok=False, detail=detail, reason=reason)
                self._closing.wait(1)

    def _stuck(self) -> Check | None:
        since_s = time.perf_counter() - STUCK_S
        if not any(file.is_open and file.changed_s < since_s for file in self._watcher.arriving):
            return None
        detail = "A file in the folder is still open for writing. Close it in its program."
        return Check(name="files", ok=False, detail=detail, reason=Reason.UNREADABLE_FILE)

    def _take(self, file: NewFile[Shown]) -> None:
        saved = self._read(file)
        if first := self._another_format_of(file, saved):
            self._commands.submit(lambda: self._filing.attach(first.id, saved)).result()
            first.paths.append(file.path)
        elif not file.wait_s and self._looks_unfinished(saved):
            file.wait_s = PATIENCE_S
            return
        else:
            self._measure(file, saved)
        self._watcher.taken(file)
        self._crowded.discard(file)

    def _read(self, file: NewFile[Shown]) -> SavedFile:
        read = file.problem or read_bytes(
            self._filing.technique, file.content, file.path.suffix, self._data_dir
        )
        if isinstance(read, str):
            return SavedFile(file.path, file.content, file.digest, None, read)
        return SavedFile(file.path, file.content, file.digest, read)

    def _measure(self, file: NewFile[Shown], saved: SavedFile) -> None:
        shown, obstacle, part = file.shown, self._crowding(file), None
        if (earlier := self._start_of(file)) and earlier.spectra and saved.spectra:
            if saved.spectra.x.size > earlier.spectra.x.size:
                shown, part = earlier.shown, earlier.id
            elif not same_spectrum(saved.spectra, earlier.spectra):
                detail = "It was added to an earlier file. Save one spectrum in each file."
                obstacle = Verdict.no_result(Reason.UNREADABLE_FILE, detail)
            else:
                self._commands.submit(lambda: self._filing.attach(earlier.id, saved)).result()
                earlier.digest = saved.digest
                return
        if not obstacle and any(each.place for each in shown) and saved.spectra and saved.digest:
            obstacle = self._age(len(saved.content), saved.digest)
        alike = [
            made.id
            for made in (self._recent if shown[-1].place and saved.spectra else ())
            if made.spectra and saved.spectra and same_spectrum(made.spectra, saved.spectra)
        ]
        waited_s = self._watcher.wait_s(file)

        def measure() -> str | None:
            if part:
                self._filing.void_part(part)
            return self._filing.measure(saved, shown, obstacle, alike, file.changed_s, waited_s)

        if made_id := self._commands.submit(measure).result():
            self._recent.append(_Made(made_id, shown, saved.spectra, [file.path], saved.digest))

    def _age(self, size_bytes: int, digest: str) -> Verdict | None:
        if not self._watcher.old.include(size_bytes, digest):
            return None
        detail = "The folder held this file before margent started. Measure the site anew."
        return Verdict.no_result(Reason.REPEATED_FILE, detail)

    def _newest_named(self, path: Path) -> _Made | None:
        name = measurement_name(path)
        named = (made for made in reversed(self._recent) if measurement_name(made.paths[0]) == name)
        return next(named, None)

    def _another_format_of(self, file: NewFile[Shown], saved: SavedFile) -> _Made | None:
        """A readable file after an unreadable one is a measurement, since none was made."""
        made = self._newest_named(file.path)
        if made and file.path not in made.paths and not saved.spectra:
            return made if made.shown[-1].case == file.shown[-1].case else None
        if made and made.spectra and made.may_include(file):
            return made
        for made in reversed(self._recent):  # an export, perhaps much later
            exported = made.paths[0].stem == file.path.stem and file.path not in made.paths
            if exported and made.spectra and saved.spectra:
                return made if same_spectrum(made.spectra, saved.spectra) else None
        return None

    def _start_of(self, file: NewFile[Shown]) -> _Made | None:
        """The measurement made from this file's first bytes, if it has grown since."""
        was, made = file.replaces, self._newest_named(file.path)
        if was is None or made is None or made.digest != was.digest:
            return None
        start = file.content[: was.stamp.size]
        return made if hashlib.sha256(start).hexdigest() == was.digest else None

    def _looks_unfinished(self, saved: SavedFile) -> bool:
        """A program may close a file between its parts."""
        if (spectra := saved.spectra) is None:
            return True
        for made in reversed(self._recent):
            if made.spectra and made.paths[0].suffix == saved.path.suffix:
                if spectra.x.size < made.spectra.x.size:
                    return True
                break
        wanted, x = self._filing.wavenumbers_cm1, spectra.x
        margin = x[1] - x[0]
        return bool(wanted and (x[0] - margin > min(wanted) or x[-1] + margin < max(wanted)))

    def _crowding(self, file: NewFile[Shown]) -> Verdict | None:
        """In a case, files that came together for one site all give no result."""
        place, name = file.shown[-1].place, measurement_name(file.path)
        rivals = {
            other
            for other in (self._watcher.arriving if place else ())
            if other.shown[-1].place == place
            and measurement_name(other.path) != name
            and other.changed_s > file.appeared_s - TOGETHER_S
            and not ((made := self._newest_named(other.path)) and made.may_include(other))
            and not self._watcher.seems_known(other)
        }
        self._crowded |= rivals
        if rivals or file in self._crowded:
            detail = "Several files came at once. Save one file, and wait for its result."
            return Verdict.no_result(Reason.UNKNOWN_SITE, detail)
        return None
