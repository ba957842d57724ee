import time
from contextlib import ExitStack, closing

import pytest

from margent.drivers import Clock, RamanRig
from margent.simulators import RamanBench, Tissue


@pytest.fixture
def raman():
    """Gives (bench, connected rig), with tissue under the probe.

    The rig connects on a fast clock. `mute_s` is how long it then waits for a silent device.
    """
    with ExitStack() as stack:

        def start(speed=50, mute_s=10, **changes):
            bench = stack.enter_context(RamanBench(clock=Clock(50), timeout_s=mute_s))
            bench.place(Tissue())
            rig = RamanRig(bench.settings.model_copy(update=changes), bench.clock)
            stack.enter_context(closing(rig))
            stack.callback(bench.clear_faults)
            rig.connect()
            bench.clock.set_speed(speed)
            return bench, rig

        yield start


@pytest.fixture
def until():
    def wait(condition, seconds=30):
        give_up = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < give_up, "the condition never came true"
            time.sleep(0.002)

    return wait


@pytest.fixture
def tap(monkeypatch):
    """Records an emulator's requests; `alter(request, reply)` may replace a reply."""

    def attach(emulator, alter=lambda request, reply: reply):
        requests, answer = [], emulator.answer

        def tapped(request):
            requests.append(request)
            return alter(request, answer(request))

        monkeypatch.setattr(emulator, "answer", tapped)
        return requests

    return attach
