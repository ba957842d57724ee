"""A damaged entry is never used, and what is sound beside it can be saved."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from margent.acquisition import Archive, StorageError, restore, salvage
from margent.acquisition.study.case import Case
from margent.protocol import Reason, study
from margent.simulators import SimulatedService

JOURNAL = "journal.sqlite3"
PAGE_BYTES = 4096


@pytest.fixture(scope="module")
def sound(tmp_path_factory, simulated_model):
    """A closed folder with a calibration, a model and three cases of two sites."""
    folder = tmp_path_factory.mktemp("sound")
    with SimulatedService("qcl", folder, in_process=True, model=simulated_model("qcl")) as rig:
        key = rig.client.status().model.hash
        rig.client.request(study.ApproveModel(model=key, by="lead"))
        rig.client.request(study.ActivateModel(model=key))
        for case in "abc":
            plan = study.SpecimenPlan(sites_per_face=1)
            rig.client.request(study.OpenCase(case=case, patient=case, operator="op", plan=plan))
            for _ in range(2):
                rig.client.arm()
                rig.bench.place("air")
                rig.client.run_procedure("clean-tip")
                rig.measure(place=rig.client.status().case.next_place)
            rig.client.request(study.CloseCase(case=case))
    return folder


def rows(folder):
    with Archive.open(folder) as archive:
        return [archive.journal.row(row.seq) for row in archive.journal.rows()]


def flip_in(folder, kind, column, *, nth=0):
    row = [row for row in rows(folder) if row.kind == kind][nth]
    value = getattr(row, column)
    with closing(sqlite3.connect(folder / JOURNAL)) as database:
        with database.blobopen("entries", column, row.seq) as cell:
            cell[len(value) // 2] ^= 1
        database.commit()
    return row


def test_a_flipped_bit_in_a_calibration_is_never_measured_with(
    sound, margent_here, simulated_rig, tmp_path
):
    folder = shutil.copytree(sound, margent_here.data_dir)
    row = flip_in(folder, "calibration", "data", nth=1)
    with pytest.raises(StorageError, match=f"entry {row.seq} was changed"):
        simulated_rig("qcl", data_dir=folder, in_process=True, prepare=False)
    assert "6 could not be read" in margent_here.refusal("replay")
    assert "margent salvage" in margent_here.refusal("backup", tmp_path / "b")

    report = margent_here.json("salvage", tmp_path / "b")
    assert [(gap["first"], gap["last"]) for gap in report["lost"]] == [(row.seq, row.seq)]
    margent_here.json("restore", tmp_path / "b", "--data-dir", new := tmp_path / "new")
    rig = simulated_rig("qcl", data_dir=new, in_process=True, prepare=False)
    assert rig.measure().reason is Reason.NOT_CALIBRATED  # the lost entry may have been a failure


def test_a_replay_in_several_processes_finds_the_same_and_names_damage(
    sound, margent_here, monkeypatch
):
    folder = shutil.copytree(sound, margent_here.data_dir)
    alone = margent_here.json("replay")
    monkeypatch.setattr("margent.cli.study.replay._SHARE_SIZE", 2)
    assert alone["same"] == 6
    assert margent_here.json("replay", "--jobs", 2) == alone
    row = flip_in(folder, "outcome", "body", nth=3)
    assert f"entry {row.seq} was changed" in margent_here.refusal("replay", "--jobs", 2)


def test_a_case_that_lost_an_outcome_never_reads_as_clear(sound, margent_here, tmp_path):
    folder = shutil.copytree(sound, margent_here.data_dir)
    flip_in(folder, "outcome", "body", nth=3)
    assert "was changed" in margent_here.refusal("case", "show", "b")
    said = margent_here.run("salvage", tmp_path / "b").stdout
    assert "not whole: 4." in said and "may lack results: b." in said
    margent_here.json("restore", tmp_path / "b", "--data-dir", new := tmp_path / "new")
    a, b = (margent_here.json("case", "show", case, "--data-dir", new) for case in "ab")
    assert a["specimens"][0]["faces"][0]["state"] == "none-detected"
    assert [face["state"] for face in b["specimens"][0]["faces"][:2]] == ["unresolved"] * 2
    assert b["measurements"][1]["reason"] == "storage" and "lost to damage" in b["notice"]


def test_a_lost_declaration_never_lifts_the_dose_limits(sound, simulated_rig, tmp_path):
    def start(folder):
        return simulated_rig("qcl", data_dir=folder, in_process=True, prepare=False)

    rig = start(folder := shutil.copytree(sound, tmp_path / "damaged"))
    rig.client.arm(living=True)
    rig.close()
    flip_in(folder, "tissue", "body", nth=-1)
    salvage(folder, tmp_path / "saved")
    restore(tmp_path / "saved", tmp_path / "new")

    rig = start(tmp_path / "new")
    assert rig.client.status().living
    rig.client.arm(excised=True)
    rig.restart()
    assert not rig.client.status().living


@settings(max_examples=15)
@given(where=st.floats(0, 1, exclude_max=True), harm=st.sampled_from(["zeroed", "flipped", "cut"]))
def test_salvage_keeps_or_lists_every_entry_and_a_backup_fills_the_gaps(sound, where, harm):
    scratch = Path(mkdtemp(dir=sound.parent))
    folder, before = shutil.copytree(sound, scratch / "harmed"), rows(sound)
    content = bytearray((folder / JOURNAL).read_bytes())
    at = int(where * len(content))
    if harm == "zeroed":
        content[at - at % PAGE_BYTES : at - at % PAGE_BYTES + PAGE_BYTES] = bytes(PAGE_BYTES)
    elif harm == "flipped":
        content[at] ^= 1 << at % 8
    else:
        del content[len(content) // 2 + at // 2 :]
    (folder / JOURNAL).write_bytes(content)

    report = salvage(folder, scratch / "saved")
    restore(scratch / "saved", scratch / "new")
    lost = {seq for gap in report.lost for seq in range(gap.first, gap.last + 1)}
    after = rows(scratch / "new")
    assert all(row.seq in lost or row == after[row.seq - 1] for row in before)
    assert harm == "cut" or len(lost) <= 12
    with Archive.open(scratch / "new") as archive:
        for made in archive.measurements():
            assert made.site is None or Case.load(archive, made.site.case).summary(None)

    filled = salvage(folder, scratch / "filled", [sound / JOURNAL])
    assert (filled.lost, filled.last_hash) == ((), before[-1].hash.hex())
    shutil.rmtree(scratch)


def test_another_studys_backup_is_never_mixed_in(sound, replaying, margent_here, tmp_path):
    daemon, client = replaying()
    client.measure()
    daemon.close()
    before = margent_here.json("verify")
    report = margent_here.json("salvage", tmp_path / "b", "--with", sound / JOURNAL)
    assert (report["entries"], report["last_hash"]) == (before["entries"], before["last_hash"])
