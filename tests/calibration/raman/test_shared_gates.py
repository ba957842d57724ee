import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import median_filter

from margent.calibration import gates
from margent.calibration.raman.spikes import (
    median_row,
    remove_dark_spikes,
    remove_spikes,
    running_median,
)

seeds = st.integers(0, 2**32 - 1)
X = np.linspace(0, 1, 300)


@given(seeds, st.integers(2, 20), st.floats(1e-6, 1e6))
def test_noise_and_allowed_shapes_are_no_disagreement(seed, count, noise):
    random = np.random.default_rng(seed)
    allowed = np.vander(X, 3).T
    rows = noise * (random.normal(size=(count, 300)) + random.normal(0, 50, (count, 3)) @ allowed)
    assert gates.disagreement(rows, noise, allowed) == 0


@given(seeds, st.integers(2, 12), st.data())
def test_a_change_at_any_moment_is_measured_at_its_size(seed, count, data):
    rows = np.random.default_rng(seed).normal(size=(count, 300))
    rows[data.draw(st.integers(1, count - 1)) :] += 5 * np.sqrt(2) * np.sin(60 * X)
    assert gates.disagreement(rows, 1.0) == pytest.approx(5, rel=0.1)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("finding", [gates.at_most, gates.at_least])
def test_a_finding_that_is_not_a_number_fails(finding, value):
    check = finding("shift", value, 2, "cm-1", "Calibrate.")
    assert (check.ok, check.value) == (False, None)


def test_a_nan_passes_no_gate(refusal):
    assert refusal(gates.require_signal, "The energy", np.nan, 1) == "low-signal"
    assert refusal(gates.require_agreement, np.nan, 1) == "probe-moved"


@given(seeds, st.integers(3, 10), st.integers(0, 297), st.integers(1, 3), st.floats(12, 3000))
def test_a_spike_goes_and_a_band_two_pixels_wide_stays(seed, count, start, width, sigmas):
    truth = 5000 + 30000 * np.exp(-0.5 * ((np.arange(300) - 150) / 0.85) ** 2)
    noise = np.sqrt(truth)
    bleaching = np.outer(np.arange(count), -150 * (1 - X))
    rows = truth + bleaching + noise * np.random.default_rng(seed).normal(size=(count, 300))
    struck = rows.copy()
    struck[seed % count, start : start + width] += sigmas * noise[start : start + width]
    repaired, spikes = remove_spikes(struck, noise)
    assert spikes[seed % count, start : start + width].all()
    assert (np.abs(repaired - rows) < 6 * noise).all()
    assert repaired[:, 150].mean() == pytest.approx(rows[:, 150].mean(), rel=0.01)


def test_a_hot_pixel_stays_in_the_dark_so_that_it_cancels():
    dark, lit = np.random.default_rng(0).normal(size=(2, 300))
    dark[[40, 200]] += 80
    lit[40] += 80
    _, spikes = remove_dark_spikes(dark, running_median(dark), lit, np.ones(300))
    assert (spikes[40], spikes[200]) == (False, True)


@pytest.mark.parametrize("count", range(1, 11))
def test_the_quick_medians_equal_those_of_numpy_and_scipy(count):
    rows = np.random.default_rng(count).normal(size=(count, 63)).round(1)
    np.testing.assert_array_equal(median_row(rows), np.median(rows, axis=0))
    assert gates.median(rows) == np.median(rows)
    for window in (5, 7, 21):
        expected = median_filter(rows, (1, window), mode="mirror")
        np.testing.assert_array_equal(running_median(rows, window), expected)
        np.testing.assert_array_equal(running_median(rows[0], window), expected[0])
    rows[0, 0] = np.nan
    assert np.isnan(gates.median(rows))


@pytest.mark.parametrize("odd", ["sound", "zero", "repeated", "nearly repeated", "huge"])
def test_a_remainder_is_that_of_least_squares_whatever_the_shapes(odd):
    rng = np.random.default_rng(0)
    rows, shapes, noise = rng.normal(size=(3, 80)), rng.normal(size=(4, 80)), rng.uniform(1, 3, 80)
    own = shapes[3]
    shapes[3] = {
        "sound": own,
        "zero": 0,
        "repeated": 3 * shapes[0],
        "nearly repeated": shapes[0] + 1e-3 * own,
        "huge": 1e6 * own,
    }[odd]
    weights = np.linalg.lstsq((shapes / noise).T, (rows / noise).T)[0]
    found = gates.remainder(rows, shapes, noise)
    np.testing.assert_allclose(found, rows - weights.T @ shapes, atol=1e-7)
