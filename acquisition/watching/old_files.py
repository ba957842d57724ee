"""Knows the files that were in the folder at the start again, under any name."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from .scanner import Stamp
from .write_state import read_without_blocking

_FILES_AT_START = 1000
_BYTES_AT_START = 64 << 20
_MANY_OF_A_SIZE = 500
_MANY_BYTES = 2 << 30
_MANY_AT_START_S = 3.0
_TURN_S = 0.01
_SHARE_OF_TIME = 0.1


class OldFiles:
    """A file is hashed when a new one has its size. One thread calls it.

    The newest `wanted` files are hashed ahead, and so are those of a size that many share, for
    which a new file would wait too long. `on_hashed` hears of each that was still unchanged.
    """

    def __init__(
        self,
        stamps: dict[Path, Stamp],
        wanted: Iterable[Path],
        on_hashed: Callable[[Path, Stamp, str], None],
    ) -> None:
        self._on_hashed = on_hashed
        self._digests: set[str] = set()
        self._unread: dict[int, dict[Path, Stamp]] = {}
        """By size."""
        for path, stamp in stamps.items():
            self._unread.setdefault(stamp.size, {})[path] = stamp
        self._unread_stamps = Counter(stamps.values())
        waiting = ((path, stamps[path]) for path in wanted if path in stamps)
        self._waiting = sorted(waiting, key=lambda each: each[1].modified_ns)
        self._next_turn_s = 0.0
        self._left_bytes = _BYTES_AT_START
        for _ in range(min(_FILES_AT_START, len(self._waiting))):
            self._hash_newest()
        many = {size for size, files in self._unread.items() if len(files) >= _MANY_OF_A_SIZE}
        self._waiting = [each for each in self._waiting if each[1].size in many]
        self._left_bytes = _MANY_BYTES
        self._hash_for(_MANY_AT_START_S)  # later, each read also causes events

    def use_pause(self) -> None:
        if (began_s := time.perf_counter()) >= self._next_turn_s:
            self._hash_for(_TURN_S)
            self._next_turn_s = began_s + (time.perf_counter() - began_s) / _SHARE_OF_TIME

    def note_read(self, stamp: Stamp, digest: str) -> None:
        """A file with the size and the time of an unread one is that one under another name."""
        if self._unread_stamps[stamp]:
            self._digests.add(digest)

    def include(self, size_bytes: int, digest: str) -> bool:
        """One that was overwritten unread counts as it is now, since that may be as it was."""
        for path, stamp in [*self._unread.get(size_bytes, {}).items()]:
            if digest in self._digests:
                break
            with suppress(OSError):  # gone, perhaps only for a while
                self._hash(path, stamp, even_if_changed=True)
        return digest in self._digests

    def _hash_for(self, seconds: float) -> None:
        until_s = time.perf_counter() + seconds
        while self._waiting and time.perf_counter() < until_s:
            self._hash_newest()

    def _hash_newest(self) -> None:
        path, stamp = self._waiting.pop()
        if stamp.size <= self._left_bytes and path in self._unread.get(stamp.size, ()):
            self._left_bytes -= stamp.size
            with suppress(OSError):
                self._hash(path, stamp, even_if_changed=False)

    def _hash(self, path: Path, stamp: Stamp, *, even_if_changed: bool) -> None:
        content = read_without_blocking(path)
        is_unchanged = Stamp.of(path) == stamp
        if not (is_unchanged or (even_if_changed and len(content) == stamp.size)):
            return
        self._digests.add(digest := hashlib.sha256(content).hexdigest())
        self._unread_stamps[stamp] -= 1
        del self._unread[stamp.size][path]
        if not self._unread[stamp.size]:
            del self._unread[stamp.size]
        if is_unchanged:
            self._on_hashed(path, stamp, digest)
