import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.linalg import norm
from sklearn.cross_decomposition import PLSRegression

from margent.imaging import dewax
from margent.imaging.paraffin.paper import _fit_pls
from margent.spectra import InputError, Spectra, read, write_table

SETS = ("mouse-colon", "cartilage-map", "liver")


@pytest.fixture(scope="module")
def tissue(reference_data):
    sets = {name: read(reference_data / f"tissue/raman-{name}/spectra.csv") for name in SETS}
    return lambda name, count: sets[name].take(np.random.default_rng(5).permutation(700)[:count])


def paraffin(spectra, amounts=(0, 2), width_cm1=11, jitter_cm1=0, size=1.5):
    """Hyperbolic secants, a line shape that the method is not given."""
    rng, x, count = np.random.default_rng(1), spectra.x, len(spectra)
    x = x - rng.normal(1, jitter_cm1, (count, 1))
    lines = [[(1063, 0.8)], [(1132, 0.7)], [(1170, 0.2)], [(1295, 1)], [(1440, 0.9), (1461, 0.6)]]
    shapes = [sum(h / np.cosh(2.63 * (x - c) / width_cm1) for c, h in band) for band in lines]
    wax = sum(rng.uniform(*amounts, (count, 1)) * shape for shape in shapes)
    return size * np.ptp(spectra.y, axis=1).mean() * wax


def errors(clean, wax, result):
    """The share of the paraffin left in its bands, and the change in the rest."""
    near = wax.max(axis=0) > 0.01 * wax.max()
    error = result.y - clean.y
    return norm(error[:, near]) / norm(wax), norm(error[:, ~near]) / norm(clean.y[:, ~near])


@pytest.mark.parametrize(
    ("name", "count", "options"),
    [
        ("mouse-colon", 300, {}),
        ("mouse-colon", 40, {"amounts": (0.5, 1.5), "width_cm1": 15}),
        ("cartilage-map", 300, {"jitter_cm1": 1}),
        ("liver", 200, {"amounts": (0.5, 1.5), "width_cm1": 8}),
    ],
)
def test_the_default_takes_out_the_wax_and_little_else(tissue, name, count, options):
    clean = tissue(name, count)
    wax = paraffin(clean, **options)
    left, changed = errors(clean, wax, dewax(replace(clean, y=clean.y + wax)).spectra)
    assert left <= 0.10
    assert changed <= 0.03


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize(("count", "method"), [(1, "adaptive"), (9, "adaptive"), (700, "pls")])
def test_wax_free_spectra_pass_unchanged(tissue, name, count, method):
    clean = tissue(name, count)
    assert (dewax(clean, method).spectra.y == clean.y).all()


def test_a_single_spectrum_gets_the_usual_shapes_and_a_warning(tissue):
    clean = tissue("mouse-colon", 1)
    wax = paraffin(clean, (1, 1))
    result = dewax(replace(clean, y=clean.y + wax))
    assert errors(clean, wax, result.spectra)[0] < 0.5
    assert "usual shapes" in result.warnings[0]


def test_the_command_keeps_rows_columns_and_blanks(margent_here, tissue, tmp_path):
    clean = tissue("mouse-colon", 60)
    y = clean.y + paraffin(clean)
    y[3], y[4, 333], y[5] = np.nan, np.nan, 0
    source, out = tmp_path / "in.csv", tmp_path / "out.csv"
    write_table(replace(clean, y=y), source)
    assert margent_here.json("dewax", source, "--out", out)["set_aside"] == [clean.sample_ids[3]]
    before, after = (path.read_text(encoding="utf-8").splitlines() for path in (source, out))
    assert after[0] == before[0]
    assert [row.split(",")[:3] for row in after] == [row.split(",")[:3] for row in before]
    result = read(out).y
    assert (np.isnan(result) == np.isnan(y)).all()
    assert not result[5].any()
    assert np.nanmax(np.abs(result - clean.y)[4]) < 0.2 * np.nanmax((y - clean.y)[4])
    assert "also an input" in margent_here.refusal("dewax", source, "--out", source)


def test_the_papers_methods_its_preparation_and_its_comparison(follow, tissue, tmp_path):
    clean = tissue("cartilage-map", 60)
    y = clean.y + paraffin(clean, size=0.7)
    y[0] = np.random.default_rng(0).normal(500, 30, clean.x.size)
    write_table(replace(clean, y=y), tmp_path / "section.csv")
    usual, printed, python = follow("dewax.md", fill={".wdf": ".csv", ".html": ".html --json"})
    assert "of 60 spectra (adaptive)" in usual
    assert python.startswith("varying")
    result = json.loads(printed)
    assert result["set_aside"] == [clean.sample_ids[0]]
    prepared = read(tmp_path / "prepared.csv")
    assert prepared.y[:, abs(prepared.x - 1003) <= 6].max(axis=1) == pytest.approx(np.ones(59))
    untreated, *methods = result["comparison"]
    assert [row["method"] for row in methods] == ["adaptive", "ica", "pls", "ic-pls"]
    assert all(row["pc1_mean"] < untreated["pc1_mean"] for row in methods)
    assert "ic-pls" in (tmp_path / "methods.html").read_text(encoding="utf-8")


def test_pls_agrees_with_scikit_learn():
    rows = np.random.default_rng(0).normal(size=(30, 80)).cumsum(axis=1)
    area = rows[:, 20:25].sum(axis=1)
    weights, vectors = _fit_pls(rows, area, 6)
    peer = PLSRegression(6, scale=False).fit(rows, area)
    np.testing.assert_allclose(abs(weights), abs(peer.x_weights_), atol=1e-8)
    np.testing.assert_allclose(vectors[-1], peer.coef_[0], atol=1e-8)


@settings(max_examples=4, phases=[Phase.generate])
@given(st.integers(0, 1000), st.sampled_from([0.5, 4]), st.sampled_from([1e-9, 1, 1e9]))
def test_noiseless_spectra_on_any_axis_and_scale(seed, step_cm1, scale):
    x, rng = np.arange(800, 1700, step_cm1), np.random.default_rng(seed)
    shapes = np.exp(-(((x - rng.uniform(800, 1700, (12, 1))) / 40) ** 2))
    clean = Spectra(x, scale * rng.uniform(0.5, 1, (40, 12)) @ shapes)
    wax = paraffin(clean)
    assert errors(clean, wax, dewax(replace(clean, y=clean.y + wax)).spectra)[0] < 0.1
    assert (dewax(clean).spectra.y == clean.y).all()


@pytest.mark.parametrize(
    ("spectra", "cause"),
    [
        (Spectra(np.arange(2000, 3000), np.ones((3, 1000))), "too little"),
        (Spectra(np.arange(800, 1800), np.ones((3, 1000))), "flat"),
        (Spectra(np.arange(800, 1800), np.ones((3, 1000)), y_quantity="absorbance"), "not a Raman"),
    ],
)
def test_spectra_that_cannot_be_treated_are_refused(spectra, cause):
    with pytest.raises(InputError, match=cause):
        dewax(spectra)
