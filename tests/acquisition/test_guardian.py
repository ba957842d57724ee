"""A daemon that dies or freezes, judged by the simulated laser's own log."""

import time
from contextlib import contextmanager

import psutil
import pytest

from margent.acquisition import Archive
from margent.protocol import Reason, commands
from margent.simulators import Fault, Tissue

LONG = {"margin": {"integration_s": 1.0, "frames": 7, "power_mw": 20}}


@pytest.fixture
def serving(simulated_rig, margent, tmp_path):
    """Gives emulators in this process, and a daemon in another that drives them."""

    @contextmanager
    def start(name="raman", *arguments, warming_up=False):
        technique = LONG if name == "raman" else {}
        rig = simulated_rig(name, speed=1, technique=technique, data_dir=margent.data_dir)
        rig.daemon.close()
        rig.place(Tissue())
        if warming_up:
            rig.bench.power_up()
            rig.clock.skip(125)
        rig.settings.save(config := tmp_path / "rig.toml")
        with margent.serving("--config", config, *arguments):
            yield rig, guardian_of(rig).parent()

    return start


def guardian_of(rig):
    [check] = [check for check in rig.client.status().checks if check.name == "guardian"]
    return check.ok and psutil.Process(int(check.detail.split()[-1]))


def expose(rig, until):
    rig.client.arm()
    request_id = rig.client.request(commands.Measure(), wait=False).envelope.cause
    until(lambda: rig.bench.is_emitting)
    return request_id


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("name", "fate"), [("raman", "kill"), ("raman", "suspend"), ("qcl", "kill")]
)
def test_a_dead_or_frozen_daemon_leaves_no_light_no_child_and_no_open_request(
    serving, simulated_model, until, name, fate
):
    with serving(name, "--model", simulated_model(name)) as (rig, daemon):
        family = [daemon, *daemon.children(recursive=True)]
        request_id = expose(rig, until)
        getattr(daemon, fate)()
        until(lambda: not rig.bench.source_on)
        rig.restart()  # waits for the guardian to let go of the devices
    until(lambda: all(map(has_ended, family)))
    assert "The guardian switched the laser off" in (rig.data_dir / "daemon.log").read_text()
    assert not rig.bench.source_on and not rig.client.status().armed
    with Archive.open(rig.data_dir) as archive:
        [closed] = archive.measurements()
    assert (closed.id, closed.reason) == (request_id, Reason.INTERRUPTED)


def test_a_daemon_that_dies_during_the_warm_up_leaves_no_light(serving, until):
    with serving(warming_up=True) as (rig, daemon):
        assert rig.bench.source_on
        daemon.kill()
        until(lambda: not rig.bench.source_on)


def test_a_dead_guardian_is_replaced_and_a_mute_detector_does_not_hinder_it(serving, until):
    with serving() as (rig, daemon):
        first = guardian_of(rig)
        first.kill()
        until(lambda: "guardian process died" in (rig.data_dir / "daemon.log").read_text())
        assert until(lambda: guardian_of(rig)) != first
        expose(rig, until)
        daemon.suspend()
        rig.bench.inject("detector", Fault.MUTE)
        daemon.kill()
        until(lambda: not rig.bench.source_on)


def test_a_daemon_that_freezes_while_disarmed_is_left_to_wake(serving):
    with serving() as (rig, daemon):
        daemon.suspend()
        time.sleep(4.5)
        daemon.resume()
        assert rig.client.status().ready
