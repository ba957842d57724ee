"""A site's duration in real time through the real drivers, and how soon a stop darkens the QCL."""

import statistics
import time
from contextlib import closing
from threading import Event

from margent.drivers import rig_type
from margent.drivers.background import in_background
from margent.protocol import QclExposure
from margent.simulators import BenchProbe, Fault, OfflineRig, QclBench, Tissue, open_bench

SITES = (("ftir", None), ("qcl", None), ("qcl", range(1340, 1871, 10)))
STOPS = (
    (None, None),
    ("lock-in", Fault.MUTE),
    ("shutter", Fault.MUTE),
    ("laser", Fault.MUTE),
    ("laser", Fault.OFF_IGNORED),
)


def time_site(name, wavenumbers_cm1):
    with open_bench(name) as bench, closing(rig_type(name)(bench.settings, bench.clock)) as rig:
        offline = OfflineRig(bench)
        offline.prepare()
        bench.place(Tissue())
        rig.connect()
        took_s = []
        for _ in range(3):
            probe, began_s = BenchProbe(rig), time.perf_counter()
            offline.technique.collect(probe, "margin", wavenumbers_cm1, offline.references)
            points = offline.technique.spectrum(probe.taken, offline.references).x.size
            took_s.append(time.perf_counter() - began_s)
    return points, probe.spent_s, statistics.median(took_s)


def time_stop(device, fault):
    with (
        QclBench(timeout_s=0.4) as bench,
        closing(rig_type("qcl")(bench.settings, bench.clock)) as rig,
    ):
        rig.connect()
        exposure = QclExposure(wavenumbers_cm1=(1000, 1100), frames=50)
        scan = in_background(lambda: rig.acquire(exposure, Event()))
        while not bench.is_emitting:
            time.sleep(0.01)
        if device:
            bench.inject(device, fault)
        time.sleep(0.1)
        asked_s = bench.clock.now_s()
        in_background(rig.make_safe).exception()
        scan.exception()
        bench.clear_faults()
        return bench.emissions()[-1].end_s - asked_s


def main():
    print("rig   points  stated timings s  measured s  software")
    for name, wavenumbers_cm1 in SITES:
        points, planned_s, took_s = time_site(name, wavenumbers_cm1)
        print(
            f"{name:<6}{points:>6}{planned_s:>18.2f}{took_s:>12.2f}{took_s / planned_s - 1:>10.1%}"
        )
    print("\nQCL stop with           dark after ms, worst of 5")
    for device, fault in STOPS:
        worst_ms = 1000 * max(time_stop(device, fault) for _ in range(5))
        print(f"{f'{device} {fault}' if device else 'no fault':<24}{worst_ms:.0f}")


if __name__ == "__main__":
    main()
