import json
from threading import Event

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from margent.protocol import RamanExposure
from margent.simulators import Fault, RamanBench, Tissue
from margent.simulators.physics.raman_optics import RamanOptics
from margent.simulators.physics.raman_samples import STANDARDS, tissue_light
from margent.spectra import InputError


@pytest.fixture
def bench():
    with RamanBench(seed=3) as bench:
        yield bench


def expose(bench, sample=None, integration_s=0.1, power_mw=50, **counts):
    if sample is not None:
        bench.place(sample)
    exposure = RamanExposure(integration_s=integration_s, power_mw=power_mw, **counts)
    return bench.in_process().acquire(exposure, Event())


def centre(x, y, near, half_width):
    inside = abs(x - near) < half_width
    return np.average(x[inside], weights=y[inside] ** 2)


def test_a_seed_gives_the_same_counts_and_another_gives_another_instrument():
    def counts(seed):
        with RamanBench(seed=seed) as bench:
            return expose(bench, Tissue(patient=4)).signal, bench.truth.laser_nm

    assert np.array_equal(counts(1)[0], counts(1)[0])
    assert counts(1)[1] != counts(2)[1]


@given(st.integers(0, 10**6))
def test_every_instrument_needs_calibrating_and_covers_the_fingerprint(seed):
    optics = RamanOptics(seed)
    truth = optics.truth
    factory_nm = np.polyval(optics.factory_coefficients[::-1], np.arange(10, 1034))
    assert abs(factory_nm - truth.wavelength_nm).max() > 0.2
    assert abs(truth.laser_nm - 785) >= 0.1
    assert truth.shift_cm1[0] < 400 and truth.shift_cm1[-1] > 1900
    assert (np.diff(truth.shift_cm1) > 0).all()
    assert np.interp(1800, truth.shift_cm1, truth.response) < 0.7


@pytest.mark.parametrize(("lamp", "line_nm"), [("neon", 849.5359), ("argon", 912.2967)])
def test_lamp_lines_fall_on_the_true_axis(bench, lamp, line_nm):
    signal = expose(bench, lamp, power_mw=0).signal[0]
    assert centre(bench.truth.wavelength_nm, signal, line_nm, 1) == pytest.approx(
        line_nm, abs=0.005
    )


@pytest.mark.parametrize(
    ("standard", "band_cm1"),
    [
        ("polystyrene", 1001.4),
        ("acetaminophen", 651.6),
        ("cyclohexane", 801.3),
        ("naphthalene", 1382.2),
        ("silicon", 520.7),
    ],
)
def test_standards_fall_on_the_true_axis_until_it_drifts(bench, standard, band_cm1):
    shift_cm1 = bench.truth.shift_cm1

    def error_cm1():
        signal = expose(bench, standard, power_mw=20).signal[0]
        return abs(centre(shift_cm1, signal, band_cm1, 14) - band_cm1)

    assert error_cm1() < 0.15
    bench.inject("detector", Fault.DRIFT)
    assert error_cm1() > 3
    bench.clear_faults()
    bench.drift(laser_nm=0.1)
    assert error_cm1() == pytest.approx(1.6, abs=0.2)


def test_the_glass_and_the_certified_lamp_reveal_the_same_response(bench, tmp_path):
    truth = bench.truth
    at_cm1 = [500, 1000, 1500, 1800]
    glass = np.median(expose(bench, "srm2241", frames=9).signal, axis=0) / truth.response
    found = np.interp(at_cm1, truth.shift_cm1, glass) / [0.21794, 0.39671, 0.62983, 0.77055]
    assert found / found.mean() == pytest.approx(1, abs=0.01)

    certificate = bench.write_halogen_certificate(tmp_path / "lamp.csv")
    nm, power = np.loadtxt(certificate, delimiter=",", skiprows=1).T
    photons = np.interp(truth.wavelength_nm, nm, power) * truth.wavelength_nm**3
    lamp = np.median(expose(bench, "halogen", power_mw=0, frames=9).signal, axis=0)
    ratio = (lamp / photons / truth.response)[100:]
    assert ratio / ratio.mean() == pytest.approx(1, abs=0.01)


def test_tissue_is_as_bright_and_noisy_and_bleaches_as_real_frames_do(bench, reference_data):
    path = reference_data / "calibration" / "tissue-785-orpl" / "pork_muscle.json"
    records = [r for r in json.loads(path.read_text(encoding="utf-8")) if r["ExpTime"] == 1000]
    real = [(np.array(r["RawSpectra"]).T - r["Background"], 365, 630) for r in records]
    pixels = np.searchsorted(bench.truth.shift_cm1, [1000, 1450])
    simulated = [
        (expose(bench, Tissue(patient=n), 1, 29, frames=20).signal, *pixels) for n in range(30)
    ]

    def figures(frames, at_1000, at_1450):
        mean, part = frames.mean(axis=0), frames[:, 400:500]
        part = part / part.mean(axis=1, keepdims=True) * part.mean()
        band = mean[at_1450 - 15 : at_1450 + 15].max() - mean[[at_1450 - 35, at_1450 + 35]].mean()
        bleached = frames[-1, at_1000] / frames[0, at_1000]
        return mean[at_1000], band, bleached, np.median(part.var(axis=0, ddof=1)) / part.mean()

    ours, theirs = (np.median([figures(*r) for r in rs], axis=0) for rs in (simulated, real))
    assert ours == pytest.approx(theirs, rel=0.2)


def test_tumour_differs_in_the_papers_directions_and_patients_overlap():
    bands_cm1 = np.array([875.0, 1004, 1100, 1265, 1450, 1655, 1745])

    def heights(fraction):
        lights = (
            tissue_light(Tissue(patient=n, tumour_fraction=fraction), bands_cm1, bands_cm1)
            for n in range(40)
        )
        return np.array([x.lasting_per_mj - x.bleaching_per_mj * 55 / 45 for x in lights])

    normal, half, tumour = heights(0), heights(0.5), heights(1)
    assert list(np.sign((tumour - normal).mean(axis=0))) == [-1, -1, -1, 1, 1, 1, -1]
    assert half == pytest.approx((normal + tumour) / 2)
    assert (tumour.min(axis=0) < normal.max(axis=0)).all()
    assert (normal.min(axis=0) < tumour.max(axis=0)).all()


def test_each_contaminant_leaves_its_mark(bench):
    def frames(**contaminant):
        return expose(bench, Tissue(**contaminant), dark_frames=1)

    clean = np.median(frames().signal)
    assert np.median(frames(air_gap=1).signal) < 0.01 * clean
    assert np.median(frames(char=1).signal) > 4 * clean
    assert frames(dye=1).saturated.any()
    assert np.median(frames(ambient_light=0.1).dark) > 100 * np.median(frames().dark)

    def haem_band(blood):
        signal = np.median(expose(bench, Tissue(blood=blood), 1, frames=3).signal, axis=0)
        below, band, above = np.interp([1520, 1556, 1592], bench.truth.shift_cm1, signal)
        return band - (below + above) / 2

    assert haem_band(1) > 4 * abs(haem_band(0))


def test_a_sample_changed_during_a_frame_is_mixed_into_it(bench):
    bench.place("srm2241")
    bench.place("air", after_s=150)
    levels = np.median(expose(bench, None, 100, 0.25, frames=3).signal, axis=1)
    assert (levels[1] - levels[2]) / (levels[0] - levels[2]) == pytest.approx(0.5, abs=0.05)


def test_long_darks_hold_dark_current_and_cosmic_rays(bench):
    signal = expose(bench, "dark", 20, 0, frames=15).signal
    typical = np.median(signal, axis=0)
    assert np.median(typical) == pytest.approx(800, rel=0.1)
    assert 3 <= ((signal - typical).max(axis=1) > 500).sum() < 15


def test_only_known_standards_and_faults_are_taken(bench):
    assert all(np.isfinite(expose(bench, name).signal).all() for name in STANDARDS)
    with pytest.raises(InputError, match="Use: dark, air, neon"):
        bench.place("xenon")
    with pytest.raises(InputError, match="cannot show warm-detector"):
        bench.inject("laser", Fault.WARM_DETECTOR)
    with pytest.raises(InputError, match="Use: laser, shutter, detector"):
        bench.inject("camera", Fault.MUTE)
