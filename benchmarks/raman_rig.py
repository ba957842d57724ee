"""The Raman drivers against their emulators in real time: a site's cost, and time to darkness."""

import random
import time
from concurrent.futures import wait
from contextlib import closing
from statistics import median
from threading import Event

from margent.drivers import RamanRig
from margent.drivers.background import in_background
from margent.protocol import RamanExposure
from margent.simulators import Fault, RamanBench, Tissue

SCOUT = RamanExposure(integration_s=0.02, power_mw=50)
SPECTRUM_S = (64 + 4272) * 10 / 230400
COMMAND_S = 128 * 10 / 230400
SHUTTER_SET_UP_S = 129 * 10 / 9600  # closed? interlock? ens? mode? trig? open=N open?
SHUTTER_OPEN_S = 10 * 10 / 9600 + 0.01


def needed_s(exposure):
    """Exposure and wire alone, overlapped wherever they can be. Polls count as software."""
    period_s, lit, dark = exposure.integration_s, exposure.frames, exposure.dark_frames
    before_s = max(SHUTTER_SET_UP_S, 5 * COMMAND_S + dark * period_s)
    read_s = max(
        lit * period_s + SPECTRUM_S, period_s + lit * SPECTRUM_S, (lit + dark) * SPECTRUM_S
    )
    return before_s + SHUTTER_OPEN_S + COMMAND_S + read_s


def sites(rig):
    print("20 ms scout, 1 dark and   site s  needed s  added  estimate s")
    for frames, period_s in [(3, 0.1), (3, 0.2), (3, 0.3), (5, 0.2)]:
        main = RamanExposure(integration_s=period_s, power_mw=50, frames=frames, dark_frames=1)
        times_s = []
        for _ in range(3):
            started = time.perf_counter()
            rig.acquire(SCOUT, Event())
            rig.acquire(main, Event())
            times_s.append(time.perf_counter() - started)
        took_s, need_s = median(times_s), needed_s(SCOUT) + needed_s(main)
        estimate_s = rig.estimate(SCOUT).duration_s + rig.estimate(main).duration_s
        print(
            f"{frames} x {period_s} s{took_s:23.2f}{need_s:10.2f}{took_s / need_s - 1:7.1%}"
            f"{estimate_s:12.2f}"
        )


def time_to_dark_ms(bench, rig, fault, delay_s):
    rig.connect()
    exposure = RamanExposure(integration_s=0.1, power_mw=50, frames=6)
    job = in_background(lambda: rig.acquire(exposure, Event()))
    while not (bench.is_emitting or job.done()):
        time.sleep(0.002)
    if fault:
        bench.inject(*fault)
    time.sleep(delay_s)
    asked_s = bench.clock.now_s()
    wait([job, in_background(rig.make_safe)])
    bench.clear_faults()
    return 1000 * (bench.emissions()[-1].end_s - asked_s)


def stops(bench, rig):
    print("\nmake_safe to darkness    median ms  worst ms")
    draw = random.Random(0)
    for name, fault in {
        "no fault": None,
        "detector read blocked": ("detector", Fault.MUTE),
        "shutter mute": ("shutter", Fault.MUTE),
        "laser mute": ("laser", Fault.MUTE),
        'laser ignores "off"': ("laser", Fault.OFF_IGNORED),
    }.items():
        delays_s = [draw.uniform(0.15, 0.6) for _ in range(5)] + [0.63]  # the last races the timer
        times_ms = [time_to_dark_ms(bench, rig, fault, delay_s) for delay_s in delays_s]
        print(f"{name:24}{median(times_ms):10.0f}{max(times_ms):10.0f}")


if __name__ == "__main__":
    with RamanBench(timeout_s=0.5) as bench, closing(RamanRig(bench.settings, bench.clock)) as rig:
        bench.place(Tissue())
        rig.connect()
        rig.acquire(SCOUT, Event())  # sets the shutter's mode, which happens once
        sites(rig)
        stops(bench, rig)
