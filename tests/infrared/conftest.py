from contextlib import ExitStack, closing
from functools import cache

import pytest

from margent.drivers import Clock, rig_type
from margent.simulators import FtirBench, OfflineRig, QclBench, Tissue

BENCHES = {"ftir": FtirBench, "qcl": QclBench}


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@cache
def references(name, seed):
    with BENCHES[name](seed=seed) as bench:
        rig = OfflineRig(bench)
        rig.prepare()
        return rig.references


@pytest.fixture
def offline(stack):
    """Gives a calibrated rig with no wire; its bench is `.bench`."""

    def start(name, settings=None, seed=0):
        rig = OfflineRig(stack.enter_context(BENCHES[name](seed=seed)), settings)
        if settings is None:
            rig.references.update(references(name, seed))
        rig.prepare()
        return rig

    return start


@pytest.fixture
def wired(stack):
    """Gives (bench, connected rig) through the real drivers, with tissue under the probe.

    The rig connects on a fast clock. `mute_s` is how long it waits for a silent device.
    """

    def start(name, speed=50, mute_s=10, **changes):
        bench = stack.enter_context(BENCHES[name](clock=Clock(50), timeout_s=mute_s))
        bench.place(Tissue())
        rig = rig_type(name)(bench.settings.model_copy(update=changes), bench.clock)
        stack.enter_context(closing(rig))
        stack.callback(bench.clear_faults)
        rig.connect()
        bench.clock.set_speed(speed)
        return bench, rig

    return start


@pytest.fixture
def on_request(monkeypatch):
    """Runs `action` just before an emulator obeys the `nth` request that holds `text`."""

    def attach(emulator, text, action, nth=1):
        answer, seen = emulator.answer, []

        def tapped(request):
            if text.encode() in request:
                seen.append(request)
                if len(seen) == nth:
                    action()
            return answer(request)

        monkeypatch.setattr(emulator, "answer", tapped)
        return seen

    return attach
