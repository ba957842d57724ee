"""Notices a journal that was deleted, cut, replaced or copied in part while nobody had it open.

A chain that lost its end still verifies, so a small file beside the journal names the last entry.
"""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from ...spectra import Record
from . import chain, database
from .database import FORMAT, SALVAGE, StorageError, log_file, size_of

_FILE_BYTES = 256


class Head(Record):
    format: int = 1
    entries: int
    last_hash: str
    size_bytes: int
    """Of the main file, which only an erasure makes smaller."""
    disturbed: bool = False
    """Another program changed the files while they were being written."""

    @staticmethod
    def file(journal: Path) -> Path:
        return journal.with_name(f"{journal.name}-head")

    @classmethod
    def of(cls, journal: Path) -> Self | None:
        try:
            with cls.file(journal).open("rb") as file:
                return cls.model_validate_json(file.read(_FILE_BYTES))
        except (
            FileNotFoundError,
            ValidationError,
        ):  # it is never synced, so power loss may tear it
            return None

    def save(self, file: Path) -> None:
        """In place and in one write: Windows cannot replace a file that someone is reading."""
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, self.model_dump_json().encode().ljust(_FILE_BYTES))
        finally:
            os.close(descriptor)


def is_new(path: Path) -> bool:
    """Whether there never was a journal here."""
    return not (path.exists() or Head.file(path).exists() or size_of(log_file(path)))


def no_journal(path: Path) -> StorageError:
    return StorageError(f"There is no journal at {path}. Name the daemon's folder with --data-dir.")


def require_whole(path: Path) -> None:
    """Refuses a journal that lacks, or may lack, entries which were reported as stored."""
    if is_new(path):
        raise no_journal(path)
    head, logged = Head.of(path), size_of(log_file(path))
    if not (size_bytes := size_of(path)):  # SQLite would start afresh, and delete the log
        raise StorageError(
            f"The journal {path} was {'emptied' if path.exists() else 'deleted or moved'}. "
            f"{SALVAGE} For a new study, name a new folder with --data-dir."
        )
    with closing(database.open_reader(path)) as reader:
        _require_known_format(reader, path)
        if head is None:
            if not logged and database.has_flag(reader, "in-use"):
                raise StorageError(
                    f"{path} was copied while in use or after a crash, without "
                    f"{log_file(path).name}, which holds its newest entries. Copy the whole data "
                    "folder, or use `margent backup`. If this copy is all that is left, run "
                    "`margent salvage`."
                )
            return
        if head.disturbed or size_bytes < head.size_bytes:
            chain.verify(reader)
        if chain.hash_at(reader, head.entries).hex() != head.last_hash:
            raise StorageError(
                f"The journal {path} lacks entry {head.entries}, the last one stored here. It was "
                f"cut or replaced, or its file {log_file(path).name} was lost. {SALVAGE}"
            )


def _require_known_format(reader: sqlite3.Connection, path: Path) -> None:
    if (found := database.format_of(reader)) > FORMAT:
        raise StorageError(
            f"{path} has format {found}, and this margent reads up to {FORMAT}. Use the version "
            "that wrote it, or a later one."
        )
    if found < 1:
        raise StorageError(f"{path} is damaged or is no journal. {SALVAGE}")
