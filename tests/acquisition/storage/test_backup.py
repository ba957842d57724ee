"""Backup, restore, the hash chain, and replaying decisions."""

import sqlite3
from contextlib import closing

import pytest

from margent.acquisition import Archive, StorageError
from margent.acquisition.storage import chain
from margent.protocol import study
from margent.simulators import Tissue


@pytest.mark.parametrize("name", ["raman", "ftir", "qcl"])
def test_every_decision_replays_from_a_backup_taken_while_running(
    simulated_rig, simulated_model, margent_here, tmp_path, name
):
    rig = simulated_rig(name, in_process=True, model=simulated_model(name))
    made = [rig.measure() for _ in range(4)]
    rig.client.run_procedure("calibration")  # later records must not change earlier decisions
    for state in rig.client.status().procedures[1:]:
        rig.client.run_procedure(state.kind)
    made += [rig.measure(Tissue(site=1, tumour_fraction=1)), rig.measure(Tissue(air_gap=1))]
    assert made[0].calibrations != made[-1].calibrations
    backed_up = margent_here.json("backup", backup := tmp_path / "b", "--data-dir", rig.data_dir)
    assert margent_here.json("restore", backup) == backed_up

    replayed = margent_here.json("replay")
    assert replayed["different"] == 0 and replayed["same"] >= 5
    assert [(r["outcome"], r["score"]) for r in replayed["results"]] == [
        (m.outcome, pytest.approx(m.score, abs=1e-9)) for m in made
    ]


def test_neither_backup_nor_restore_replaces_anything(replaying, margent, tmp_path):
    daemon, client = replaying()
    client.measure()
    margent.json("backup", backup := tmp_path / "b")
    assert "exists" in margent.refusal("backup", backup)
    daemon.close()
    assert "new folder" in margent.refusal("restore", backup)
    backup.write_bytes(backup.read_bytes()[:5000])
    assert "journal" in margent.refusal("restore", backup, "--data-dir", tmp_path / "new")
    assert not list((tmp_path / "new").glob("journal*"))
    assert margent.json("verify")["entries"] == 5


@pytest.mark.parametrize(
    "tamper",
    [
        "UPDATE entries SET body = replace(body, 'no-model', 'blood') WHERE kind = 'outcome'",
        "UPDATE entries SET data = zeroblob(length(data)) WHERE kind = 'frames'",
        "UPDATE entries SET subject = 'other' WHERE seq = 2",
        "DELETE FROM entries WHERE seq = 3",
    ],
)
def test_the_journal_refuses_changes_and_verify_finds_forced_ones(replaying, tamper):
    daemon, client = replaying()
    client.measure()
    daemon.close()
    with closing(sqlite3.connect(daemon.data_dir / "journal.sqlite3")) as database:
        with pytest.raises(sqlite3.IntegrityError, match="append only"):
            database.execute(tamper)
        database.executescript(f"DROP TRIGGER no_update; DROP TRIGGER no_delete; {tamper};")
    with Archive.open(daemon.data_dir) as archive, pytest.raises(StorageError, match="changed"):
        archive.journal.verify()


def test_a_noted_hash_exposes_a_journal_whose_hashes_were_all_forged(replaying, margent_here):
    daemon, client = replaying()
    client.measure()
    noted = margent_here.json("verify")
    client.measure()
    daemon.close()
    checked = margent_here.json("verify", "--hash", f" {noted['last_hash'].upper()} ")
    assert (checked["noted_entry"], checked["rewritten_since"]) == (noted["entries"], False)
    assert "all 64" in margent_here.refusal("verify", "--hash", noted["last_hash"][:8])

    with closing(sqlite3.connect(daemon.data_dir / "journal.sqlite3")) as database, database:
        rows = database.execute(f"SELECT {chain.COLUMNS}, data FROM entries").fetchall()
        database.executescript("DROP TRIGGER no_delete; DELETE FROM entries;")
        link = b""
        for row in map(chain.JournalRow._make, rows):
            forged = row._replace(body=row.body.replace("no-model", "blood")).linked(link)
            chain.insert(database, forged)
            link = forged.hash
    (daemon.data_dir / "journal.sqlite3-head").unlink()
    assert margent_here.json("verify")["entries"] == checked["entries"]
    assert "No entry has" in margent_here.refusal("verify", "--hash", noted["last_hash"])


def test_a_noted_hash_does_not_vouch_for_what_was_rewritten_since(replaying, margent_here):
    _, client = replaying()
    client.request(study.OpenCase(case="C1", patient="P-1", operator="op"))
    client.request(study.CloseCase(case="C1"))
    noted = margent_here.json("verify")["last_hash"]
    client.request(study.ErasePatient(patient="P-1", by="op", reason="withdrew", dry_run=False))
    assert "since been rewritten" in margent_here.run("verify", "--hash", noted).stdout
    newest = margent_here.json("verify")["last_hash"]
    assert "Nothing up to" in margent_here.run("verify", "--hash", newest).stdout


def test_a_journal_of_a_later_format_is_left_alone(replaying):
    daemon, _ = replaying()
    daemon.close()
    with closing(sqlite3.connect(daemon.data_dir / "journal.sqlite3")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(StorageError, match="format 99"):
        replaying()
