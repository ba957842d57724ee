"""Builds a sound journal from what is left of a damaged one, and from any backups of it."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from ...spectra import Progress
from . import chain, database
from .chain import HASH_BYTES, JournalRow
from .database import UNCONFIRMED, StorageError, log_file, translated
from .entries import Kind
from .head import Head
from .pages import Pages
from .writer import rescued_files, sealing


def rebuild(journal: Path, backups: Sequence[Path], target: Path, progress: Progress) -> None:
    """Rows keep their places and hashes. Each that is lost leaves a row of the kind `lost`."""
    with ExitStack() as files, translated(target):
        head, rescued = Head.of(journal), [Pages(files, path) for path in rescued_files(journal)]
        own = [Pages(files, journal, log_file(journal)), Pages(files, journal)]
        # After interference, the file that has the journal's name may be a stranger.
        sources = own + rescued if head and not head.disturbed else rescued + own
        sources += [Pages(files, path) for path in backups]
        flags = {flag for source in sources if source is not own[1] for flag in source.flags}
        with database.new_file(target) as new:
            database.lay_out(new)
            with new:
                for number in database.unconfirmed(flags):
                    new.execute("INSERT INTO flags VALUES (?)", [f"{UNCONFIRMED}{number}"])
                _fill(new, _sound_rows(sources, progress), head.entries if head else 0)
                if not new.execute("SELECT 1 FROM entries WHERE kind != ?", [Kind.LOST]).fetchone():
                    raise StorageError(f"Nothing sound is left of {journal}. Restore a backup.")


def _fill(new: sqlite3.Connection, found: Iterator[tuple[JournalRow, bool]], entries: int) -> None:
    last, hashes, sealed = JournalRow(0, "", "", ""), dict[int, bytes](), sealing(new).body

    def add_lost(kept_hash: bytes) -> None:
        nonlocal last
        gap = JournalRow(last.seq + 1, last.time, Kind.LOST, str(last.seq + 1), hash=kept_hash)
        chain.insert(new, last := gap.rewritten(last.hash))

    def lose_up_to(seq: int) -> None:
        while last.seq < seq:
            add_lost(hashes.pop(last.seq + 1, bytes(HASH_BYTES)))

    for row, sound in found:
        if sound:
            lose_up_to(row.seq - 1)
            chain.insert(new, last := row)
            sealed = row.body if row.kind == chain.SEAL else sealed
        else:
            hashes[row.seq] = row.hash
    # Damage may have changed a row's number too, so far-off ones say nothing about the end.
    entries = max(entries, last.seq)
    while entries + 1 in hashes:
        entries += 1
    lose_up_to(entries)
    seal = sealing(new)._replace(seq=last.seq + 1, time=datetime.now(UTC).isoformat())
    if seal.body != sealed:
        chain.insert(new, seal.linked(last.hash))


def _sound_rows(sources: list[Pages], progress: Progress) -> Iterator[tuple[JournalRow, bool]]:
    """Each row that can be found, and whether it is sound. Earlier sources win.

    A row that is not sound is given for its hash, which the next row needs.
    """
    seqs = sorted(set().union(*(source.seqs for source in sources)) - {0})
    last, last_is_sound = JournalRow(0, "", "", ""), True
    before: dict[Pages, list[JournalRow]] = {}
    for done, seq in enumerate(seqs, start=1):
        progress("Salvaging", done, len(seqs))
        here = {source: [*filter(_has_hash, source.rows(seq))] for source in sources}
        adjacent, sound = last.seq == seq - 1, list[JournalRow]()
        for source, rows in [*here.items()]:
            if fitting := [row for row in rows if adjacent and row.follows(last.hash)]:
                sound += fitting
            elif last_is_sound and any(
                r.follows(b.hash) for r in rows for b in before.get(source, ())
            ):
                sources.remove(source)  # another study, or this one as it went on elsewhere
                del here[source]
        before = here
        # What an erasure wrote wins over an older copy of the row.
        sound.sort(key=lambda row: not row.is_rewritten)
        if found := sound or [row for rows in here.values() for row in rows]:
            last, last_is_sound = found[0], bool(sound)
            yield last, last_is_sound


def _has_hash(row: JournalRow) -> bool:
    return isinstance(row.hash, bytes) and len(row.hash) in (HASH_BYTES, 2 * HASH_BYTES)
