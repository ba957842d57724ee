from dataclasses import replace

import numpy as np
import pytest

from margent.spectra import Spectra, for_modality, read, write_table
from margent.spectra.clipping import is_saturated, saturated_spans

X = np.arange(600.0, 3000, 2)
SETS = ("raman-mouse-colon", "raman-liver", "sers-serum-prostate", "ftir-brain-atr")


def counts(rows=20):
    bands = sum(h * np.exp(-(((X - at) / 15) ** 2)) for at, h in ((1004, 9e3), (1450, 2e4)))
    return np.random.default_rng(0).poisson(bands + 3e4 * np.exp(-X / 900), (rows, X.size)) * 1.0


@pytest.mark.parametrize("limit", [24_000, 15_000, 3000])
def test_a_plateau_is_found_in_any_scale_and_after_resampling(limit):
    y = np.minimum(counts(), limit)
    resampled = 0.3 * y[:, 1:] + 0.7 * y[:, :-1]
    for x, values in ((X, y), (X, (y / limit).round(5)), (X[1:], resampled), (X, y - 1e5)):
        assert is_saturated(Spectra(x, values)).all()


def test_real_flat_stretches_pass():
    y = counts()
    bridged, padded = y.copy(), y.copy()
    bridged[:, 850:900] = y[:, 850:851]
    padded[:, :400] = 0
    rounded = [(y / step).round() for step in (1, 30, 1000, 10_000)]
    for values in (bridged, padded, -padded, np.repeat(y[:, ::4], 4, axis=1), *rounded):
        assert not is_saturated(Spectra(X, values)).any()


@pytest.mark.parametrize("name", SETS)
def test_real_tissue_passes_however_it_is_rounded_and_fails_once_clipped(reference_data, name):
    spectra = read(reference_data / "tissue" / name / "spectra.csv").take(slice(0, None, 4))
    y = spectra.y
    scaled = y / np.ptp(y, axis=1, keepdims=True)
    for values in (y, scaled.round(1), scaled.round(2), scaled.round(3)):
        assert not is_saturated(replace(spectra, y=values)).any()
    clipped = np.minimum(y, np.quantile(y, 0.95, axis=1, keepdims=True))
    assert is_saturated(replace(spectra, y=clipped)).mean() > 0.99


def test_only_the_range_that_is_read_counts():
    y = counts(1)
    y[:, :20] = 60_000
    assert is_saturated(Spectra(X, y), (600, 1800))
    assert not is_saturated(Spectra(X, y), (700, 1800))


def test_clipping_under_a_dark_is_noted_and_follows_a_change_of_unit(tmp_path):
    nm = np.linspace(820, 920, X.size)
    raw = counts(1)[0]
    raw[400:410] = 65_535
    dark = np.random.default_rng(1).normal(900, 20, X.size).round()
    rows = np.column_stack([nm, raw - dark, raw, dark])
    np.savetxt(tmp_path / "a.csv", rows, "%.3f", ",", header="Wavelength,Processed,Raw,Dark")
    spectra = for_modality(read(tmp_path, laser_nm=785), "raman")
    write_table(spectra, tmp_path / "table.csv")
    spans = saturated_spans(read(tmp_path / "table.csv"))
    assert spans[0] == pytest.approx(spectra.x[[400, 409]], abs=0.01)


def test_show_says_which_spectra_are_saturated(margent_here, tmp_path):
    y = counts(3)
    y[1] = np.minimum(y[1], 20_000)
    write_table(Spectra(X, y), tmp_path / "t.csv")
    assert margent_here.json("show", tmp_path / "t.csv")["saturated"] == [False, True, False]
    assert "1 of 3 spectra reached" in margent_here.run("show", tmp_path / "t.csv").stdout
