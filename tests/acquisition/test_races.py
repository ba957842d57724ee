"""Faults and commands that arrive at the worst moment."""

import shutil
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import zmq

from margent.acquisition import Archive, Daemon, StorageError
from margent.drivers import InstrumentError
from margent.protocol import (
    Check,
    Health,
    Interlock,
    Measurement,
    NoResultError,
    Outcome,
    Reason,
    RefusedError,
    Subscriber,
    Verdict,
    commands,
    study,
)
from margent.simulators import Fault, Tissue

NEGATIVE = Verdict(outcome=Outcome.NON_TUMOUR, score=-3)


@pytest.fixture
def always_negative(monkeypatch):
    monkeypatch.setattr(
        "margent.acquisition.measuring.scoring.Scoring.verdict", lambda *_: NEGATIVE
    )


def stall(monkeypatch, rig, times):
    """The driver reports so many exposures spoilt after their light has gone out."""
    spectrometer, left = rig.daemon._rig.spectrometer, [None] * times
    acquire = spectrometer.acquire

    def stalling(exposure, stop):
        frames = acquire(exposure, stop)
        if left:
            left.pop()
            raise NoResultError(Reason.INTERRUPTED, "The computer stalled.")
        return frames

    monkeypatch.setattr(spectrometer, "acquire", stalling)


def test_a_stalled_exposure_is_taken_again_under_a_reservation_of_its_own(
    simulated_rig, monkeypatch
):
    brief = {"margin": {"integration_s": 0.05, "frames": 3}}
    rig = simulated_rig(in_process=True, speed=1000, technique=brief, safety={"arm_s": 3600})
    journal = rig.daemon._rig.archive.journal
    for stalls, given_up in ((2, False), (3, True)):
        stall(monkeypatch, rig, stalls)
        lit, reserved = len(rig.bench.emissions()), len(journal.find("light"))
        rig.client.arm(living=True)
        assert (rig.client.measure().reason is Reason.INTERRUPTED) is given_up
        assert len(rig.bench.emissions()) - lit == len(journal.find("light")) - reserved == 3
        assert rig.client.status().fault is None


def test_a_stalled_exposure_is_not_taken_again_without_the_time(simulated_rig, monkeypatch):
    long = {"margin": {"integration_s": 1.0, "frames": 5, "power_mw": 20}}
    rig = simulated_rig(in_process=True, technique=long)
    stall(monkeypatch, rig, 1)
    before = len(rig.bench.emissions())
    assert rig.measure().reason is Reason.INTERRUPTED
    assert len(rig.bench.emissions()) == before + 1


def test_nothing_arms_or_fires_between_a_shutdown_and_the_exit(simulated_rig):
    rig = simulated_rig(in_process=True, prepare=False)
    rig.client.shutdown()  # nobody closes this daemon, so it lingers as a slow one would
    with pytest.raises(RefusedError, match="A stop came"):
        rig.client.arm()
    with pytest.raises(RefusedError, match="not armed"):
        rig.client.request(commands.Preview())


def test_a_laser_left_lit_goes_off_even_if_the_journal_cannot_be_opened(simulated_rig):
    rig = simulated_rig(prepare=False, speed=1)
    rig.daemon.close()
    rig.bench.laser.switch(True)
    assert rig.bench.source_on
    (rig.data_dir / "journal.sqlite3").write_bytes(b"damaged" * 1000)
    with pytest.raises(StorageError):
        Daemon(rig.settings, rig.data_dir)
    assert not rig.bench.source_on


def test_after_a_failed_stop_darkness_is_confirmed_again_without_an_operator(
    simulated_rig, quick_polls, monkeypatch, until
):
    rig = simulated_rig(in_process=True, prepare=False)

    def mute():
        raise InstrumentError(Reason.LIGHT_NOT_OFF, "No answer.")

    monkeypatch.setattr(rig.daemon._rig.spectrometer, "make_safe", mute)
    with pytest.raises(RefusedError, match="may be on"):
        rig.client.stop()
    monkeypatch.undo()
    until(lambda: rig.client.status().light == "off")
    assert rig.client.status().fault.reason is Reason.LIGHT_NOT_OFF


def test_a_rig_that_needs_no_arming_is_held_to_its_last_check(
    replaying, monkeypatch, always_negative
):
    daemon, client = replaying()
    warm = Check(name="detector", ok=False, detail="It is warm.", reason=Reason.DETECTOR_WARM)
    with monkeypatch.context() as patch:
        health = Health(interlock=Interlock.UNKNOWN, checks=(warm,))
        patch.setattr(daemon._rig.spectrometer, "check", lambda: health)
        daemon._rig.poll()
        assert client.measure().reason is Reason.DETECTOR_WARM
    assert client.measure().outcome is Outcome.NON_TUMOUR


def test_a_swapped_instrument_never_inherits_a_calibration_when_the_disk_fails(
    simulated_rig, monkeypatch, break_disk
):
    rig = simulated_rig(in_process=True)
    spectrometer = rig.daemon._rig.spectrometer
    other = spectrometer.describe().model_copy(update={"id": "another"})
    mend = break_disk(rig.daemon, "setup")
    monkeypatch.setattr(spectrometer, "describe", lambda: other)
    rig.bench.inject("detector", Fault.UNPLUG)
    with pytest.raises(RefusedError, match="journal"):
        rig.client.arm()
    rig.bench.clear_faults()
    mend()
    assert rig.measure(Tissue()).reason is Reason.NOT_CALIBRATED


def test_a_failed_check_blocks_even_if_it_cannot_be_stored(simulated_rig, break_disk):
    rig = simulated_rig(in_process=True)
    rig.client.arm()
    mend = break_disk(rig.daemon, "calibration")
    rig.bench.inject("detector", Fault.DRIFT)
    with pytest.raises(RefusedError, match="journal"):
        rig.client.run_procedure("daily-check")
    rig.bench.clear_faults()
    mend()
    assert rig.measure(Tissue()).reason in (Reason.DRIFT, Reason.CHECK_FAILED)
    rig.restart()
    assert rig.measure(Tissue()).reason in (Reason.DRIFT, Reason.CHECK_FAILED)


def test_what_the_disk_refused_goes_in_however_busy_the_clients_are(replaying, break_disk, until):
    daemon, client = replaying()
    mend = break_disk(daemon, "frames")
    with pytest.raises(RefusedError, match="journal"):
        client.measure()
    mend()
    until(lambda: client.arm() or client.status().last_number == 1)


def test_frames_that_no_disk_could_take_do_not_block_the_journal(replaying, monkeypatch):
    daemon, client = replaying()
    spectrometer = daemon._rig.spectrometer
    acquire, cube = spectrometer.acquire, {"cube": np.zeros((2, 2, 2))}
    monkeypatch.setattr(spectrometer, "acquire", lambda *a: replace(acquire(*a), arrays=cube))
    assert client.measure().reason is Reason.INTERNAL_ERROR
    monkeypatch.undo()
    assert client.measure().reason is Reason.NO_MODEL


def test_a_negative_whose_commit_outlasts_the_deadline_is_void(
    replaying, monkeypatch, always_negative
):
    daemon, client = replaying(deadline_s=1.5)
    writer = daemon._rig.archive.journal._writer
    insert = writer._insert

    def slow(rows):
        time.sleep(1.5 * (rows[0].kind == "outcome"))
        insert(rows)

    monkeypatch.setattr(writer, "_insert", slow)
    made = client.measure()
    assert "after the deadline" in made.void
    assert (made.outcome, made.reason, made.score) == ("no-result", Reason.DEADLINE, None)
    with Archive.open(daemon.data_dir) as archive:
        assert list(archive.measurements()) == [made]


def test_a_read_of_every_case_holds_up_no_other_query(replaying, dealer, monkeypatch):
    daemon, client = replaying()
    begun, release = threading.Event(), threading.Event()

    def endless(*_):
        begun.set()
        release.wait(60)
        return study.Worklist(rows=())

    monkeypatch.setattr("margent.acquisition.study.commands.worklist", endless)
    dealer(daemon).send(study.GetWorklist())
    assert begun.wait(30)
    assert client.ask(study.ListModels(), study.Models).models == ()
    release.set()


def test_a_subscriber_follows_a_daemon_onto_a_journal_that_counts_from_lower_down(replaying, until):
    daemon, client = replaying()
    with Subscriber(daemon.data_dir) as subscriber:

        def hear():
            event = subscriber.receive()
            return event and isinstance(event[0], Measurement) and event[0]

        made = [client.measure() for _ in range(3)]
        assert [until(hear) for _ in made] == made
        daemon.close()
        shutil.rmtree(daemon.data_dir)
        _, client = replaying()
        until(lambda: (event := subscriber.receive()) and event[0].last_number == 0)
        assert client.measure() == until(hear)


def test_a_client_that_is_slow_to_read_still_hears_that_its_shutdown_was_done(replaying, dealer):
    daemon, _ = replaying()
    slow = dealer(daemon)
    slow.send(commands.Shutdown())
    assert daemon.shutdown_requested.wait(30)
    closing = threading.Thread(target=daemon.close)
    closing.start()
    closing.join(0.5)
    connected = slow.socket.poll(2000, zmq.POLLOUT)  # as the client looks, between its reads
    reply = slow.receive() if connected else None
    slow.socket.close()
    closing.join()
    assert isinstance(reply, commands.Done)
