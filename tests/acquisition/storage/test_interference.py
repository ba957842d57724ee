"""A journal that is replaced, cut, copied in part or locked against writing is noticed."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import PureWindowsPath

import pytest

from margent.acquisition import Archive, StorageError
from margent.acquisition.storage.database import file_uri
from margent.protocol import RefusedError, study

JOURNAL = "journal.sqlite3"
open_files_can_go = pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps open files")


def measured(client, count):
    return [client.measure().id for _ in range(count)]


def ids(folder):
    with Archive.open(folder) as archive:
        return [each.id for each in archive.measurements()]


def read_elsewhere(path):
    """By another process, since closing a file here would drop the daemon's locks on it."""
    return subprocess.check_output(["cat", path])


def salvaged(margent_here, tmp_path, *options):
    report = margent_here.json("salvage", tmp_path / "saved", *options)
    margent_here.json("restore", tmp_path / "saved", "--data-dir", tmp_path / "new")
    return report, ids(tmp_path / "new")


@open_files_can_go
@pytest.mark.parametrize("harm", ["replaced", "deleted", "log deleted", "all deleted"])
def test_a_running_daemon_stops_acknowledging_and_nothing_is_lost(
    replaying, margent_here, tmp_path, until, harm
):
    daemon, client = replaying()
    made, journal = measured(client, 3), daemon.data_dir / JOURNAL
    margent_here.json("backup", older := tmp_path / "older")
    made += measured(client, 3)
    if harm == "replaced":
        older.replace(journal)
    elif harm == "all deleted":
        for each in daemon.data_dir.glob(f"{JOURNAL}*"):
            each.unlink()
    else:
        journal.with_name(JOURNAL + "-wal" * ("log" in harm)).unlink()
    until(lambda: not client.status().ready)
    with pytest.raises(RefusedError, match="margent salvage"):
        client.measure()
    daemon.close()
    report, kept = salvaged(margent_here, tmp_path)
    assert (kept, report["lost"]) == (made, [])


@open_files_can_go
@pytest.mark.parametrize("same", [True, False])
def test_a_rescued_copy_is_kept_unless_the_journal_has_all_of_it(replaying, until, tmp_path, same):
    daemon, client = replaying()
    made, journal = measured(client, 2), daemon.data_dir / JOURNAL
    until(lambda: time.sleep(0.2) or made[-1].encode() in read_elsewhere(journal))
    (twin := tmp_path / "twin").write_bytes(read_elsewhere(journal))
    twin.replace(journal)
    until(lambda: not client.status().ready)
    daemon.close()
    for each in () if same else daemon.data_dir.glob(f"{JOURNAL}*"):
        each.unlink()
    replaying()
    assert ids(daemon.data_dir) == made * same
    assert any(daemon.data_dir.glob("rescued-*")) is not same


def test_a_journal_cut_under_the_daemon_is_refused_at_the_very_next_press(replaying):
    daemon, client = replaying()
    measured(client, 2)
    os.truncate(daemon.data_dir / JOURNAL, 0)
    with pytest.raises(RefusedError, match="margent salvage"):
        client.measure()
    daemon.close()
    with pytest.raises(StorageError, match="margent salvage"):
        replaying()


@open_files_can_go
@pytest.mark.parametrize("size_bytes", [0, 4096])
def test_the_log_outlives_a_cut_journal_and_its_entries_are_salvaged(
    replaying, margent_here, tmp_path, size_bytes
):
    daemon, client = replaying()
    made, journal = measured(client, 3), daemon.data_dir / JOURNAL
    margent_here.json("backup", older := tmp_path / "older")
    made += measured(client, 1)
    with (writer := daemon._rig.archive.journal._writer)._lock:
        writer.tend()
        writer.tend()  # a pause, in which the log's entries are copied to the main file
        writer._connection.execute("PRAGMA shrink_memory")  # a study outgrows the cache
        os.truncate(journal, size_bytes)
        with ThreadPoolExecutor() as new_thread:  # SQLite deletes the log of an empty file
            assert new_thread.submit(daemon._rig.archive.page).exception()
    daemon.close()
    report, kept = salvaged(margent_here, tmp_path, "--with", older)
    assert (kept, report["lost"]) == (made, [])


def test_a_journal_that_is_only_touched_goes_on(replaying):
    daemon, client = replaying()
    made = measured(client, 2)
    os.utime(daemon.data_dir / JOURNAL, (0, 0))
    assert made + measured(client, 1) == ids(daemon.data_dir)


@pytest.mark.parametrize("harm", ["emptied", "deleted", "lacks entry"])
def test_serve_never_begins_a_new_study_over_an_old_one(replaying, margent_here, tmp_path, harm):
    daemon, client = replaying()
    margent_here.json("backup", older := tmp_path / "older")
    measured(client, 2)
    daemon.close()
    (journal := daemon.data_dir / JOURNAL).unlink()
    if harm != "deleted":
        journal.write_bytes(older.read_bytes() if harm == "lacks entry" else b"")
    with pytest.raises(StorageError, match=harm):
        replaying()
    assert harm in margent_here.refusal("verify")


def test_a_copy_without_its_log_is_refused_and_a_copy_of_the_folder_is_whole(
    replaying, margent, margent_here, tmp_path
):
    replaying()[0].close()
    table = tmp_path / "rows.csv"
    table.write_text("sample,800,900,1000\n" + "a,1,2,4\n" * 5, encoding="utf-8")
    with margent.serving("--replay", table) as daemon:
        made = [m["id"] for m in margent_here.json("measure", "--count", 5)["measurements"]]
        daemon.kill()
    (part := tmp_path / "part").mkdir()
    shutil.copy(margent.data_dir / JOURNAL, part)
    for command in ("verify", "records"):
        assert f"{JOURNAL}-wal" in margent_here.refusal(command, "--data-dir", part)
    assert "-wal" in margent_here.refusal("restore", part / JOURNAL, "--data-dir", tmp_path / "r")
    assert not margent_here.json("salvage", tmp_path / "left", "--data-dir", part)["end_is_known"]
    assert ids(shutil.copytree(margent.data_dir, tmp_path / "whole")) == made


@pytest.mark.skipif(sys.platform == "win32", reason="a Windows folder has no read-only mode")
@pytest.mark.parametrize("with_log", [False, True])
def test_an_archive_that_cannot_be_written_can_be_read(replaying, margent, tmp_path, with_log):
    daemon, client = replaying()
    client.request(study.OpenCase(case="1", patient="P", operator="op"))
    made = client.measure(client.status().case.next_place)
    if not with_log:
        daemon.close()
    (folder := tmp_path / "archive").mkdir()
    for each in daemon.data_dir.glob(f"{JOURNAL}*"):
        if "-shm" not in each.name:
            (folder / each.name).write_bytes(read_elsewhere(each))
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    script = f"""
from margent.cli.main import margent
for command in "records,verify,backup b,export --out t.csv,case show 1,case close 1".split(","):
    margent([*command.split(), "--data-dir", {str(folder)!r}], standalone_mode=False)
"""
    as_anyone = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    argv = [*as_anyone, sys.executable, "-c", script]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    folder.chmod(0o700)
    assert done.stdout.count(made.id) == 2, done.stderr
    assert made.site.code in (tmp_path / "t.csv").read_text(encoding="utf-8")
    assert "may only be read" in done.stderr.splitlines()[-1]


def test_a_network_path_has_no_host_in_its_uri():
    assert file_uri(PureWindowsPath(r"\\nas\lab\a b#1")) == "file:////nas/lab/a%20b%231"
    assert file_uri(PureWindowsPath(r"C:\lab\x")) == "file:///C:/lab/x"
