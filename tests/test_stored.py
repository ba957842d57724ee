"""What users stored must open whole in every later version. Add to `stored/`; replace nothing."""

import lzma
from pathlib import Path

import pytest

from margent.acquisition import Archive
from margent.acquisition.storage.database import FORMAT
from margent.acquisition.storage.entries import Kind
from margent.acquisition.storage.journal import Journal
from margent.simulators import SimulatedService

STORED = sorted((Path(__file__).parent / "stored").glob("*.backup.xz"))
EVERY_KIND = STORED[0].with_name("format-2-every-kind.backup.xz")


@pytest.mark.parametrize(
    "packed", [each for each in STORED if each != EVERY_KIND], ids=lambda path: path.name
)
def test_a_stored_journal_opens_whole_and_replays(margent_here, tmp_path, packed):
    (backup := tmp_path / "backup").write_bytes(lzma.decompress(packed.read_bytes()))
    margent_here.json("restore", backup)
    replayed = margent_here.json("replay")
    assert (replayed["same"], replayed["different"]) == (2, 0)
    case = margent_here.json("case", "show", "007")
    first, second = case["measurements"]
    assert (first["label"]["meaning"], second["notes"]) == ("non-tumour", ["A note (tech)"])
    assert len(case["corrections"]) == 1
    assert [model["state"] for model in margent_here.json("model", "list")["models"]] == ["active"]
    assert bool(margent_here.json("model", "list")["reported"]) == ("report" in packed.name)
    with Archive.open(margent_here.data_dir) as archive:
        assert set(first["calibrations"].values()) <= {each.id for each in archive.calibrations()}


def test_stored_corrections_and_an_erasure_stay_as_they_were(margent_here, tmp_path):
    [packed] = (path for path in STORED if path.name == "format-2-qcl-erasure.backup.xz")
    (backup := tmp_path / "backup").write_bytes(lzma.decompress(packed.read_bytes()))
    margent_here.json("restore", backup)
    assert [each["measurements"] for each in margent_here.json("verify")["erasures"]] == [1]
    case = margent_here.json("case", "show", "007")
    header, changes = case["header"], [each["now"]["meaning"] for each in case["amendments"]]
    assert (header["opening"]["patient"], changes) == ("P-1", ["non-tumour", "pending"])
    assert header["patient_corrections"][0]["was"] == "[erased]"
    assert header["scope"] == {"organs": ["liver"], "living": True}
    assert len(header["scan_lists"]["margin"]) == 37
    meanings = margent_here.json("labels", "meanings")["meanings"]
    assert [each["meaning"] for each in meanings] == ["non-tumour", "pending"]


def test_every_kind_of_entry_is_stored_in_a_journal_of_the_current_format(tmp_path):
    kinds = set()
    for packed in (each for each in STORED if each.name.startswith(f"format-{FORMAT}")):
        (backup := tmp_path / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
        with Journal(backup) as journal:
            kinds |= {row.kind for row in journal.rows()}
    assert kinds >= set(Kind)


def test_stored_late_calls_names_files_and_losses_stay_as_they_were(margent_here, tmp_path):
    (backup := tmp_path / "backup").write_bytes(lzma.decompress(EVERY_KIND.read_bytes()))
    margent_here.json("restore", backup)
    replayed = margent_here.json("replay")
    assert (replayed["same"], replayed["different"]) == (5, 0)
    with Archive.open(margent_here.data_dir) as archive:
        before = list(archive.measurements())
        named, scored_late, *voided, watched = before[3:]
        assert (named.outcome, named.sample_id) == ("non-tumour", "liver 1")
        assert scored_late.notes[0].startswith("A score came after the deadline")
        assert [(each.reason, each.void[:9]) for each in voided] == [
            ("deadline", why) for why in ("Stored af", "Not known", "Not known")
        ]
        assert archive.original_files(watched.id)["bench.csv"].startswith(b"Wavenumber")
        assert (archive.lost, archive.journal.unconfirmed()) == ([2], {9})
    models = margent_here.json("model", "list")
    assert [each["state"] for each in models["models"]] == ["retired"] and models["reported"]
    with SimulatedService("qcl", margent_here.data_dir, in_process=True, prepare=False) as rig:
        assert rig.client.status().living and list(rig.client.measurements()) == before
