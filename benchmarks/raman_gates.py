"""The Raman calibration against the simulator's truth, and the gates under sweeps of tumour.

Every site in a sweep starts as tumour, so each "non-tumour" is a miss.
"""

import math
from collections import Counter

import numpy as np

from margent.calibration.raman.calibrated import opened
from margent.classifier import train
from margent.drivers import Clock
from margent.protocol import NoResultError
from margent.simulators import Tissue, open_bench
from margent.simulators.offline import OfflineBudget, OfflineRig, cohort

SITES = 100
DEADLINE_S = 9.6


def accuracy(instruments=50):
    axis, response = [], []
    for seed in range(instruments):
        with open_bench("raman", seed=seed) as bench:
            rig = OfflineRig(bench)
            found = opened(rig.run("calibration"), rig.technique.settings.range_cm1)
            inside = found.shift_cm1 >= 800
            pixels = found.pixels[inside]
            axis.append(np.abs(found.shift_cm1[inside] - bench.truth.shift_cm1[pixels]).max())
            ratio = found.response[inside] / bench.truth.response[pixels]
            response.append(np.abs(ratio / np.median(ratio) - 1).max())
    print(f"Worst of {instruments} instruments: axis {max(axis):.2f} cm-1, ", end="")
    print(f"response {max(response):.1%}")


def sweep(rig, model, name, *, then=None, ceiling_mw=math.inf, **tissue):
    """`then` takes over after the first of three frames of 0.3 s."""
    outcomes = Counter()
    technique = rig.technique
    if then:
        settings = technique.Settings.model_validate(
            {"margin": {"integration_s": 0.3, "frames": 3}}
        )
        technique = type(technique)(settings, technique.instrument)
    for patient in range(1000, 1000 + SITES):
        site = Tissue(patient=patient, tumour_fraction=1, **tissue)
        rig.bench.place(site)
        if then:
            rig.bench.place(site.model_copy(update=then), after_s=0.6)
        probe = OfflineBudget(rig.spectrometer, power_ceiling_mw=ceiling_mw, time_s=DEADLINE_S)
        try:
            technique.collect(probe, "margin", None, rig.references)
            (verdict,) = model.assess(technique.spectrum(probe.taken, rig.references))
            outcomes[verdict.reason or verdict.outcome] += 1
        except NoResultError as error:
            outcomes[error.reason] += 1
        rig.bench.clock.skip(10)
    missed = outcomes.pop("non-tumour", 0)
    rest = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    print(f"{name:<42}{missed:>7}  {rest}")


def sweeps():
    with open_bench("raman", clock=Clock(1e-9)) as bench:
        rig = OfflineRig(bench)
        spectra = rig.measure_all(cohort(40))
        model = train(
            spectra,
            modality="raman",
            tumour=["tumour"],
            non_tumour=["non-tumour"],
            method="pca-lda",
        )
        clean = rig.measure_all(cohort(500, 4, first_patient=2000))
        print(f"Clean sites refused by a gate: {len(clean.meta['refused'])} of 2000\n")
        print(f"{f'{SITES} tumour sites each':<42}{'missed':>7}  other outcomes")
        sweep(rig, model, "full contact")
        for gap in (0.2, 0.4, 0.6, 0.7, 0.8, 1):
            sweep(rig, model, f"air gap {gap}", air_gap=gap)
        for power_mw in (30, 10, 5, 3, 1):
            sweep(rig, model, f"at most {power_mw} mW", ceiling_mw=power_mw)
        for level in (0.01, 0.03, 0.1, 1):
            sweep(rig, model, f"steady room light {level}", ambient_light=level)
        for level in (0.01, 0.03, 0.1, 1):
            then = {"ambient_light": level}
            sweep(rig, model, f"room light {level} after one frame", then=then)
        for pixels in (-12, -3, -2, -1, 1, 2, 3, 12):
            before = bench.truth.shift_cm1
            bench.drift(axis_px=pixels)
            moved = np.interp(1003, bench.truth.shift_cm1, before) - 1003
            sweep(rig, model, f"axis off by {moved:+.1f} cm-1")
            bench.drift()


def passing_drift(method="auto"):
    """At the largest drift of the laser, each way, that the daily check lets through."""
    with open_bench("raman", clock=Clock(1e-9)) as bench:
        rig, classes = OfflineRig(bench), {"tumour": "tumour", "non_tumour": "non-tumour"}
        model = train(rig.measure_all(cohort(40)), modality="raman", method=method, **classes)
        for way in (0, 1, -1):
            for laser_nm in way * np.arange(0.16, 0, -0.005):
                bench.drift(laser_nm=laser_nm)
                if all(each.ok for each in rig.run("daily-check").header.findings):
                    break
            cleared = []
            for fraction in (0, 0.5, 1):
                sites = [Tissue(patient=3000 + n, tumour_fraction=fraction) for n in range(200)]
                verdicts = model.assess(rig.measure_all(sites))
                cleared.append(sum(each.outcome == "non-tumour" for each in verdicts))
            clean, half, whole = cleared
            print(f"{laser_nm:+.3f} nm clears {clean} clean, {half} half, {whole} tumour of 200")


if __name__ == "__main__":
    accuracy()
    sweeps()
    passing_drift()
