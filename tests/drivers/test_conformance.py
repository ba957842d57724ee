from dataclasses import replace
from threading import Event

import pytest

from margent.drivers import CHECKS, Clock, ConformanceError, RamanRig, check_conformance
from margent.protocol import RamanExposure
from margent.simulators import RamanBench

EXPOSURE = RamanExposure(integration_s=0.1, power_mw=50, frames=2, dark_frames=1)
LONG = RamanExposure(integration_s=400, power_mw=1, frames=2)


@pytest.fixture
def bench():
    with RamanBench(clock=Clock(50), timeout_s=10) as bench:
        yield bench


def conform(bench, rig=RamanRig, **options):
    check_conformance(
        lambda: rig(bench.settings, bench.clock), EXPOSURE, lambda: bench.is_emitting, **options
    )


@pytest.mark.parametrize("name", CHECKS)
def test_the_raman_rig_conforms(bench, name):
    conform(bench, long_exposure=LONG, only=name)


def test_the_in_process_rig_conforms(bench):
    check_conformance(bench.in_process, EXPOSURE)


def test_a_rig_that_repeats_frames_is_caught(bench):
    class Caching(RamanRig):
        kept = None

        def acquire(self, exposure, stop):
            self.kept = self.kept or super().acquire(exposure, stop)
            return self.kept

    with pytest.raises(ConformanceError, match="returned twice"):
        conform(bench, Caching, only="never_repeats_or_alters_a_frame")


def test_a_rig_that_ignores_stop_is_caught(bench):
    class Deaf(RamanRig):
        def acquire(self, exposure, stop):
            return super().acquire(exposure, Event())

    with pytest.raises(ConformanceError, match="stop was already set"):
        conform(bench, Deaf, only="does_not_start_once_stopped")
    with pytest.raises(ConformanceError, match="ran on"):
        long = RamanExposure(integration_s=60, power_mw=1)
        conform(bench, Deaf, only="stops_part_way", long_exposure=long, grace_s=0.05)


def test_a_rig_that_drops_a_frame_is_caught(bench):
    class Dropping(RamanRig):
        def acquire(self, exposure, stop):
            frames = super().acquire(exposure, stop)
            return replace(frames, signal=frames.signal[1:])

    with pytest.raises(ConformanceError, match="signal is not 2 by 1024"):
        conform(bench, Dropping, only="gives_whole_frames")


def test_a_make_safe_that_does_nothing_is_caught(bench):
    class Idle(RamanRig):
        def make_safe(self):
            pass

    with pytest.raises(ConformanceError, match="light leaves the probe after make_safe"):
        conform(bench, Idle, only="is_made_safe_from_another_thread", long_exposure=LONG)
