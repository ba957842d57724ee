"""In a case, a file belongs to the site that was shown when it appeared, or gives no result."""

import os
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from margent.calibration.saved_files import SavedFiles
from margent.protocol import Client, Reason, study


def slowly(watched, name, meanwhile):
    content = watched.text()
    with (watched.folder / name).open("wb", buffering=0) as file:
        file.write(content[:100])
        time.sleep(0.4)
        watched.pause()
        meanwhile()
        file.write(content[100:])


def test_a_slow_file_keeps_the_site_at_which_it_appeared(watched):
    client = watched.start().open_case().client
    shown = client.status().case.next_place
    other = client.request(study.GetCase(case="C1")).body.specimens[0].faces[2].face
    choose = study.SelectFace(case="C1", specimen="A", face=other)
    slowly(watched, "first.csv", lambda: client.request(choose))
    assert watched.made(1)[0].site.place == shown
    watched.save("second.csv")
    assert (site := watched.made(2)[1].site).face == other and site.number == 2


def test_a_file_never_goes_to_the_next_patient(watched):
    client = watched.start().open_case().client

    def next_case():
        client.request(study.CloseCase(case="C1"))
        watched.open_case("C2", "P-0999")

    slowly(watched, "late.csv", next_case)
    [late] = watched.made(1)
    assert (late.site.case, late.reason) == ("C1", "unknown-site")
    assert client.request(study.GetCase(case="C2")).body.measurements == ()
    watched.start().save("unconfirmed.csv")
    assert "confirmed" in watched.made(2)[1].detail
    assert not watched.client.status().case.confirmed


def test_several_files_at_once_are_not_spread_over_sites(watched):
    watched.start(settle_s=0.4).open_case()
    contents = [watched.text() for _ in range(3)]
    for name, content in zip("abc", contents, strict=True):
        watched.save(f"{name}.csv", content)
    assert {(m.site.number, m.reason) for m in watched.made(3)} == {(1, "unknown-site")}
    watched.save("d.csv", contents[1])
    assert (again := watched.made(4)[3]).site.number == 1 and again.reason == "no-model"


def test_an_earlier_sites_spectrum_cannot_stand_for_another(watched):
    y = watched.start().open_case().values()
    watched.save("one.csv", watched.text(y))
    watched.made(1)
    watched.save("export.txt", watched.text(y, "\t", 2))
    watched.made(2)
    watched.start().client.request(study.ConfirmCase(case="C1", patient="P-0451"))
    watched.pause()
    watched.save("copy.csv", watched.text(y))
    assert [m.reason for m in watched.made(3)] == ["no-model", "repeated-file", "repeated-file"]


def test_names_stay_out_of_the_log_and_an_erasure_takes_the_bytes(watched):
    content = watched.start().open_case().text()
    watched.save("P-0451 left.csv", content)
    watched.made(1)
    watched.save("P-0451 right.csv", b"unreadable words about P-0451")
    watched.made(2)
    watched.client.request(study.CloseCase(case="C1"))
    assert "P-0451" not in (watched.data_dir / "daemon.log").read_text()

    def stored():
        files = [*watched.data_dir.glob("journal*"), *watched.data_dir.glob(".*/*")]
        return b"".join(path.read_bytes() for path in files)

    watched.running.close()
    assert content[:200] in stored()
    erase = study.ErasePatient(patient="P-0451", by="op", reason="withdrew", dry_run=False)
    watched.start().client.request(erase)
    watched.running.close()
    assert content[:200] not in stored() and b"P-0451" not in stored()


def test_a_spectrum_that_is_saved_again_after_a_restart_is_not_the_next_site(watched):
    y = watched.start().open_case().values()
    watched.save("first.csv", watched.text(y))
    watched.made(1)
    watched.start().client.request(study.ConfirmCase(case="C1", patient="P-0451"))
    watched.pause()
    watched.save("again.txt", watched.text(y, "\t", 2))
    assert watched.made(2)[1].reason is Reason.REPEATED_FILE
    watched.save("second.csv")
    assert watched.made(3)[2].reason is Reason.NO_MODEL


def test_an_unreadable_file_never_joins_another_patients_measurement(watched):
    client = watched.start().open_case().client
    watched.save("site1.csv")
    watched.made(1)
    client.request(study.CloseCase(case="C1"))
    watched.open_case("C2", "P-0999").save("site1.txt", b"spoilt")
    spoilt = watched.made(2)[1]
    assert (spoilt.site.case, spoilt.reason) == ("C2", Reason.UNREADABLE_FILE)


def test_an_erasure_leaves_the_file_that_is_being_read_and_takes_what_a_crash_left(
    watched, monkeypatch
):
    client = watched.start().open_case().client
    client.request(study.CloseCase(case="C1"))
    (leftover := watched.data_dir / ".reading.part0").mkdir()
    erase = study.ErasePatient(patient="P-0451", by="op", reason="withdrew", dry_run=False)
    read, erasing, found = SavedFiles.read, [], []

    def read_during_an_erasure(technique, path):
        erasing.append(pool.submit(other.request, erase))
        wait(erasing, 0.3)
        found.append(path.exists())
        return read(technique, path)

    monkeypatch.setattr(SavedFiles, "read", read_during_an_erasure)
    with Client(watched.data_dir) as other, ThreadPoolExecutor(1) as pool:
        watched.save("bench.csv")
        assert watched.made(1)[0].reason is Reason.NO_MODEL and found == [True]
        assert erasing[0].result().body.done and not leftover.exists()


@pytest.mark.parametrize("hashed_in_pauses", [False, True])
def test_a_file_from_before_the_start_cannot_stand_for_a_site(
    watched, monkeypatch, until, hashed_in_pauses
):
    folder = "margent.acquisition.watching.old_files"
    monkeypatch.setattr(f"{folder}._FILES_AT_START", 0)
    monkeypatch.setattr(f"{folder}._MANY_AT_START_S", 0)
    monkeypatch.setattr(f"{folder}._MANY_OF_A_SIZE", 3 if hashed_in_pauses else 4)
    contents = [watched.text().ljust(6000) for _ in range(4)]  # as a format of fixed size
    old = [watched.save(f"old{index}.csv", each) for index, each in enumerate(contents[:3])]
    for index, path in enumerate(old):
        os.utime(path, (index, index))
    watched.start().open_case()
    if hashed_in_pauses:
        until(lambda: not watched.daemon._receiver._watcher.old._unread)
    old[1].rename(old[1].with_name("renamed.csv"))
    watched.save("copy.csv", contents[1])
    watched.made(1)
    watched.save("another copy.csv", contents[0])
    watched.made(2)
    watched.save("new.csv", contents[3])
    assert [m.reason for m in watched.made(3)] == ["repeated-file", "repeated-file", "no-model"]


def test_an_old_file_that_is_saved_again_before_it_was_read_cannot_stand_for_a_site(
    watched, monkeypatch
):
    monkeypatch.setattr("margent.acquisition.watching.old_files._FILES_AT_START", 0)
    os.utime(old := watched.save("old.csv"), (0, 0))
    watched.start().open_case().save(old.name, old.read_bytes())
    assert watched.made(1)[0].reason is Reason.REPEATED_FILE


def test_a_file_that_was_voided_or_refused_elsewhere_cannot_stand_for_a_site(watched):
    client, voided, refused = watched.start().open_case().client, watched.values(), watched.values()
    watched.save("slipped.csv", watched.text(voided))
    client.request(study.Annotate(measurement=watched.made(1)[0].id, by="op", text="x", void=True))
    watched.start().save("unconfirmed.csv", watched.text(refused))
    watched.made(2)
    watched.client.request(study.CloseCase(case="C1"))
    watched.open_case("C2", "P-0999")
    for count, y, decimals in ((3, voided, 4), (4, refused, 2)):  # a copy, and an export
        watched.save(f"{count}.csv", watched.text(y, decimals=decimals))
        assert watched.made(count)[-1].reason is Reason.REPEATED_FILE
