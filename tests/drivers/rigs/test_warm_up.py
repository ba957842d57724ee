"""A laser as shipped, through the daemon."""

from contextlib import closing

import pytest

from margent.acquisition import Settings
from margent.console.page_data import _obstacle
from margent.drivers import InstrumentError, RamanRig
from margent.protocol import Reason, RefusedError


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr("margent.acquisition.instrument.jobs.POLL_S", 0.1)


@pytest.mark.parametrize("name", ["raman", "qcl"])
def test_the_status_shows_the_wait_until_the_laser_is_warm(simulated_rig, until, name):
    rig = simulated_rig(name, speed=1, cold=True, prepare=False)
    shown = _obstacle(rig.client.status())  # as the surgeon's page has it
    assert "warming up" in shown["detail"] and "Wait" in shown["action"]
    with pytest.raises(RefusedError, match="is warming up"):
        rig.client.arm()
    rig.clock.skip(300)
    until(
        lambda: all(check.reason is not Reason.WARMING_UP for check in rig.client.status().checks)
    )
    until(lambda: not rig.bench.source_on)
    rig.client.arm()
    assert not rig.bench.emissions()


def test_the_laser_runs_from_arming_until_that_lapses_or_is_stopped(simulated_rig, until):
    rig = simulated_rig(prepare=False, safety={"max_power_mw": 40})
    for end in (lambda: rig.clock.skip(3600), rig.client.stop, rig.restart):
        rig.client.arm()
        assert rig.bench.laser.output_mw.at(rig.clock.now_s()) == pytest.approx(80)
        end()
        until(lambda: not rig.bench.source_on)
    assert not rig.bench.emissions()


def test_a_warm_up_ends_with_the_daemon(simulated_rig):
    rig = simulated_rig(speed=1, cold=True, prepare=False)
    rig.clock.skip(125)
    assert rig.bench.source_on
    rig.daemon.close()
    assert not rig.bench.source_on
    rig.clock.skip(300)
    assert not rig.bench.source_on


def test_a_laser_that_starts_by_itself_is_refused_without_a_shutter(raman, margent_here, tmp_path):
    bench, rig = raman()
    rig.close()
    bench.power_up()
    bench.clock.skip(125)
    bare = RamanRig(bench.settings.model_copy(update={"shutter": None}), bench.clock)
    with closing(bare):
        with pytest.raises(InstrumentError, match="needs a shutter"):
            bare.connect()
        assert not bench.source_on
    Settings(rig=bare.settings, service={"time_scale": 50}).save(config := tmp_path / "rig.toml")
    assert "needs a shutter" in margent_here.refusal("doctor", config)
    with closing(bare):
        bench.laser.autostart = False
        bare.connect()
        assert all(check.ok for check in bare.check().checks)
