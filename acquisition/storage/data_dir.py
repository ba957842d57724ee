"""The data folder: who holds it, its keys, its log, and whether its disk has room."""

import hashlib
import logging
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Self

import filelock
import zmq
from pydantic import Field, ValidationError

from ...protocol import Check, Reason
from ...protocol.connection import Z85_KEY
from ...spectra import MargentError, Record
from ..transport.work_queue import log
from .owner_only import make_private_folder, write_private

_TURN_S = 30
_scratch_in_use = threading.Lock()


class InUseError(MargentError):
    """Another daemon has the folder or a device."""


class KeyPair(Record):
    public: str = Field(pattern=Z85_KEY)
    secret: str = Field(pattern=Z85_KEY, repr=False)

    @classmethod
    def new(cls) -> Self:
        public, secret = zmq.curve_keypair()
        return cls(public=public.decode(), secret=secret.decode())


class Keys(Record):
    format: int = 1
    server: KeyPair
    owner: KeyPair
    """The client key of the account that owns the folder."""

    @classmethod
    def of(cls, data_dir: Path) -> Self:
        """Made on first use."""
        make_private_folder(data_dir)
        path = data_dir / "keys.json"
        if not path.exists():
            write_private(path, cls(server=KeyPair.new(), owner=KeyPair.new()))
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError:
            raise MargentError(
                f"{path} is damaged. Delete it for new keys, then grant remote clients again."
            ) from None


@contextmanager
def holding(data_dir: Path, addresses: Sequence[str] = ()) -> Iterator[None]:
    """Be the only writer of the folder and the only user of these devices."""
    make_private_folder(data_dir)
    with _locked(data_dir / "daemon.lock", str(data_dir)), holding_devices(addresses):
        yield


@contextmanager
def holding_devices(addresses: Sequence[str], *, briefly: bool = False) -> Iterator[None]:
    """Others wait for one who holds them `briefly`, where otherwise they are refused."""
    with ExitStack() as locks:
        for address in addresses:
            # Two spellings of one port, such as a by-id link or "com3", must share a lock.
            port = str(Path(address).resolve()) if address.startswith("/") else address.casefold()
            port = port.removeprefix("\\\\.\\")
            name = f"margent-{hashlib.sha256(port.encode()).hexdigest()[:16]}"
            path = Path(tempfile.gettempdir()) / name
            with ExitStack() as turn:
                waiting = _locked(path.with_suffix(".turn"), address, wait_s=_TURN_S)
                (locks if briefly else turn).enter_context(waiting)
                locks.enter_context(_locked(path.with_suffix(".lock"), address))
        yield


@contextmanager
def _locked(path: Path, what: str, wait_s: float = 0.5) -> Iterator[None]:
    lock = filelock.FileLock(path, timeout=wait_s, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InUseError(
            f"Another margent daemon is using {what}. End it with `margent shutdown` first, or, "
            "if it is frozen and does not answer, kill its process."
        ) from None
    except PermissionError:
        raise InUseError(
            f"Another account's margent is using {what}, or crashed while it did. Run this as the "
            f"owner of {path}, or delete that file if no daemon is running."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows keeps open files
            path.unlink()  # left behind, it would lock other accounts out
        lock.release()


@contextmanager
def scratch_folder(data_dir: Path) -> Iterator[str]:
    """For a patient's data. It lies where an erasure finds it, should a crash leave it behind."""
    folder = tempfile.TemporaryDirectory
    with _scratch_in_use, folder(".part", ".", data_dir, ignore_cleanup_errors=True) as scratch:
        yield scratch


def remove_leftovers(data_dir: Path) -> None:
    """What a copy or a reading left when it was killed. Only for the folder's holder."""
    with _scratch_in_use:
        for leftover in data_dir.glob(".*.part*"):
            with suppress(FileNotFoundError):  # a backup has just finished
                shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()


@contextmanager
def logging_to(data_dir: Path) -> Iterator[None]:
    handler = RotatingFileHandler(
        data_dir / "daemon.log", maxBytes=5 << 20, backupCount=5, encoding="utf-8"
    )
    formatter = logging.Formatter("%(asctime)sZ %(levelname)s %(message)s")
    formatter.converter = time.gmtime
    handler.setFormatter(formatter)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        handler.close()


def check_disk(data_dir: Path, min_free_mb: float) -> Check:
    free_mb = shutil.disk_usage(data_dir).free / 1e6
    if free_mb >= min_free_mb:
        return Check(name="disk", ok=True, detail=f"{free_mb:,.0f} MB free")
    detail = f"Only {free_mb:,.0f} MB is free. Free at least {min_free_mb:,.0f} MB."
    return Check(name="disk", ok=False, detail=detail, reason=Reason.STORAGE)
