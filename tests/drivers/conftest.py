import time
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import pytest

from margent.drivers import Clock, rig_type
from margent.drivers.devices.lasertune import LaserTune
from margent.drivers.links.serial import SerialLink
from margent.drivers.links.visa import VisaLink
from margent.protocol import Reason
from margent.simulators import Fault, Tissue, open_bench

SILENT = (Fault.MUTE, Fault.LATE_REPLY, Fault.UNPLUG)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def wired(stack):
    """Gives (bench, connected rig) through the real drivers, with tissue under the probe.

    The rig connects on a fast clock. `mute_s` is how long it then waits for a silent device.
    """

    def start(name, speed=50, mute_s=10, **changes):
        bench = stack.enter_context(open_bench(name, clock=Clock(200), timeout_s=mute_s))
        bench.place(Tissue())
        settings = bench.settings.model_copy(update=changes)
        rig = rig_type(settings.type)(settings, bench.clock)
        stack.enter_context(closing(rig))
        stack.callback(bench.clear_faults)
        rig.connect()
        bench.clock.set_speed(speed)
        return bench, rig

    return start


@pytest.fixture
def raman(wired):
    return partial(wired, "raman")


@pytest.fixture
def failing():
    """Within it a device shows a fault, and the rig soon gives up on that device alone.

    One short timeout for all would let a busy machine fail the sound ones.
    """

    @contextmanager
    def within(bench, rig, name, fault):
        device = rig.devices[name]
        with pytest.MonkeyPatch.context() as patch:
            if fault in (*SILENT, Fault.SHORT_FRAME, Fault.REFERENCE_LOST):
                shorten_wait(patch, device, 0.05 if fault in SILENT else 0.3)
            bench.inject(name, fault)
            yield
        bench.clear_faults()

    return within


def shorten_wait(patch, device, seconds):
    """Until the patch is undone and the rig reconnects; also for what is already open."""
    patch.setitem(vars(device.settings), "timeout_s", seconds)
    link = getattr(device, "link", None)
    if isinstance(link, SerialLink):
        link._deadline = time.monotonic() + seconds
    elif isinstance(link, VisaLink):
        link._resource.timeout = 1000 * seconds
    elif isinstance(device, LaserTune):
        patch.setattr(device._connection, "timeout", seconds)
        device._connection.sock.settimeout(seconds)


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


@pytest.fixture
def named():
    """For each fault, its reason and words that its message must hold."""
    return {
        Fault.MUTE: (Reason.DEVICE_TIMEOUT, "did not"),
        Fault.LATE_REPLY: (Reason.DEVICE_TIMEOUT, "did not"),
        Fault.GARBAGE: (Reason.DEVICE_GARBLED, "unreadable"),
        Fault.SHORT_FRAME: (Reason.SHORT_FRAME, "short frame"),
        Fault.REPEATED_FRAME: (Reason.REPEATED_FRAME, "repeated frame"),
        Fault.UNPLUG: (Reason.DEVICE_UNREACHABLE, "unplugged"),
        Fault.INTERLOCK_OPEN: (Reason.INTERLOCK_OPEN, "interlock open"),
        Fault.OFF_IGNORED: (Reason.LIGHT_NOT_OFF, 'ignored "off"'),
        Fault.DRIFT: (Reason.DRIFT, "drifted"),
        Fault.WARM_DETECTOR: (Reason.DETECTOR_WARM, "detector is warm"),
        Fault.MODE_HOP: (Reason.MODE_HOP, "mode hop"),
        Fault.REFERENCE_LOST: (Reason.REFERENCE_UNLOCKED, "reference is lost"),
    }
