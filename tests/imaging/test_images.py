from dataclasses import replace

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from PIL import Image
from scipy import ndimage

from margent.classifier import OUTCOMES
from margent.imaging import analyse_map, tiles, write_images
from margent.imaging.pictures import ABSENT, BLANK, GATED, PALETTES, pictures
from margent.spectra import InputError, Spectra, read, read_sheet, write_table


@pytest.fixture
def damaged(cube, as_map):
    """Row 19 has two bare pixels, one of zeros, one with a NaN, and one never measured."""
    values = cube(9)
    values[19, :2] = np.random.default_rng(0).normal(0.02, 0.003, values[19, :2].shape)
    values[19, 2], values[19, 3, 50] = 0, np.nan
    return as_map(values).take(slice(0, -1))


def outcomes(found):
    return found.grid.paint(np.array(OUTCOMES, dtype=object)[found.decision.outcomes], None)


def test_the_decision_image_finds_the_tumour_and_clears_nothing_it_cannot_judge(damaged, training):
    found = analyse_map(damaged, model=training.model)
    image = outcomes(found)
    assert (image[:19, :15] == "tumour").mean() > 0.85
    assert not (image[:, :15] == "non-tumour").any()
    assert (image[8:19, 15:] == "non-tumour").mean() > 0.8
    assert {*image[19, :4], image[4, 25]} == {"no-result"}
    assert found.grid.paint(found.states, 9)[19, :5].tolist() == [1, 1, 1, 2, 0]
    assert analyse_map(damaged, keep_faint=True).states[570:574].tolist() == [0, 0, 1, 2]
    np.testing.assert_allclose(found.decision.scores, training.model.score(damaged), atol=1e-9)
    means = [row["mean_score"] for row in found.cluster_rows() if row["mean_score"] is not None]
    assert min(means) < -0.5 < 0.5 < max(means)


@pytest.mark.parametrize("palette", PALETTES)
def test_each_kind_of_pixel_has_its_own_colour(damaged, training, palette):
    picture = next(pictures(analyse_map(damaged, model=training.model), palette, 0.5)).pixels

    def colour(column, row):
        return picture[45 + 21 * row + 10, 85 + 21 * column + 10] / 255

    for place, wanted in (
        ((0, 19), BLANK),
        ((3, 19), ABSENT),
        ((29, 19), ABSENT),
        ((25, 4), GATED),
    ):
        assert colour(*place) == pytest.approx(to_rgb(wanted))
    assert colour(5, 5).argmax() == 0
    assert colour(22, 14).argmax() == (2 if palette == "safe" else 1)


def test_tiles_and_the_direction_of_the_axis_change_nothing(damaged, training, monkeypatch):
    options = {"model": training.model, "bands": [(1060, 1110)]}
    whole = analyse_map(damaged, **options)
    monkeypatch.setattr(tiles, "_TILE_VALUES", 10_000)
    backwards = replace(damaged, x=damaged.x[::-1], y=damaged.y[:, ::-1].copy())
    tiled = analyse_map(backwards, **options)
    np.testing.assert_allclose(tiled.components, whole.components, atol=1e-6)
    np.testing.assert_allclose(*(a.bands["band_1060-1110"] for a in (tiled, whole)), atol=1e-4)
    assert (tiled.decision.outcomes == whole.decision.outcomes).all()


def test_transmittance_gives_the_pictures_of_absorbance(cube, as_map):
    plain = as_map(cube(1))
    percent = replace(plain, y=100 * 10**-plain.y, y_quantity="percent-transmittance")
    found = [analyse_map(spectra) for spectra in (plain, percent)]
    assert found[0].pixels.modality == "ftir"
    np.testing.assert_allclose(found[0].components, found[1].components, atol=1e-4)


def test_bands_ratios_and_references_all_find_the_fat(cube, as_map):
    spectra = as_map(cube(2))
    fat = np.hypot(*(spectra.positions - [25, 4]).T) < 2.1
    ester, amide = (1710, 1780), (1600, 1700)
    found = analyse_map(
        spectra, bands=[ester], ratios=[(ester, amide)], difference=((25, 4), (25, 9))
    )
    for values in found.bands.values():
        assert values[fat].min() > 10 * values[~fat].max()
    assert ((found.correlation > 0.5) == fat).all()
    reference = Spectra(found.reference.x[10::2], found.reference.y[10::2])
    assert ((analyse_map(spectra, reference=reference).correlation > 0.5) == fat).all()


def test_the_command_writes_pictures_values_and_a_page(margent, damaged, training, tmp_path):
    table, model, out = tmp_path / "a&b.csv", tmp_path / "m", tmp_path / "o"
    write_table(damaged, table)
    training.model.save(model)
    summary = margent.json("image", table, "--model", model, "--out", out, "--ratio", "1085/1030")
    assert summary["pixels"] == {"measured": 595, "empty": 3, "missing": 2}
    assert {"pc1.png", "pc2.png", "pc3.png", "decision.png"} <= set(summary["pictures"])
    page = (out / "index.html").read_text(encoding="utf-8")
    assert "a&amp;b" in page
    for name in summary["pictures"]:
        assert name in page
        assert np.asarray(Image.open(out / name)).std() > 10
    rows, arrays = read_sheet(out / "pixels.csv").rows, np.load(out / "values.npz")
    assert float(rows[7]["score"]) == arrays["score"][7]
    assert (rows[573]["state"], rows[573]["outcome"]) == ("missing", "no-result")


def test_a_second_run_leaves_no_stale_picture_and_spares_other_files(
    cube, as_map, training, tmp_path
):
    row = as_map(cube(3)[:1])
    (tmp_path / "notes.txt").touch()
    write_images(analyse_map(row, model=training.model, components=1), tmp_path)
    summary = write_images(analyse_map(row, components=1), tmp_path)
    assert (summary["width"], summary["height"]) == (30, 1)
    assert not (tmp_path / "decision.png").exists()
    assert (tmp_path / "notes.txt").exists()
    with pytest.raises(InputError, match="also an input"):
        write_images(analyse_map(row), tmp_path, inputs=[tmp_path / "pixels.csv"])


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda s: replace(s, positions=None), {}, "--width"),
        (lambda s: replace(s, y=s.y * np.nan), {}, "complete spectra"),
        (lambda s: replace(s, y=s.y * 0), {}, "nothing to draw"),
        (lambda s: s, {"bands": [(2800, 3000)]}, "wider band"),
        (lambda s: s, {"difference": ((25, 4), (90, 4))}, "off the map"),
        (lambda s: s, {"difference": ((25, 4), (3, 19))}, "empty or missing"),
    ],
)
def test_bad_input_is_refused_with_its_cause(damaged, change, options, cause):
    with pytest.raises(InputError, match=cause):
        analyse_map(change(damaged), **options)


def test_a_model_of_another_kind_is_refused(damaged, training):
    with pytest.raises(InputError, match="raman"):
        analyse_map(replace(damaged, modality="raman"), model=training.model)


def test_the_cartilage_map_shows_its_cells(reference_data):
    found = analyse_map(read(reference_data / "tissue/raman-cartilage-map/spectra.csv"))
    clusters = found.grid.paint(found.clusters, 0)
    left, right = (12, 7), (18, 26)
    assert clusters[left] == clusters[right] != clusters[0, 0]
    blobs = ndimage.label(clusters == clusters[left])[0]
    assert blobs[left] != blobs[right]
    assert min((blobs == blobs[cell]).sum() for cell in (left, right)) > 20


@pytest.mark.parametrize(
    ("name", "size", "missing"),
    [("wdf/interrupted_acquisition.wdf", 4, 4), ("fsm/4x4_pixel_PE_image.fsm", 4, 0)],
)
def test_vendors_maps_draw(margent_here, reference_data, tmp_path, name, size, missing):
    summary = margent_here.json("image", reference_data / "formats" / name, "--out", tmp_path)
    assert (summary["width"], summary["height"]) == (size, size)
    assert summary["pixels"]["missing"] == missing
    assert (tmp_path / "pc3.png").exists()


def test_a_map_of_two_distinct_spectra_has_two_clusters(cube, as_map):
    values = cube(4)[0, np.where(np.arange(24) % 3, 0, 29)].reshape(4, 6, -1)
    found = analyse_map(as_map(values), clusters=5)
    assert [row["pixels"] for row in found.cluster_rows()] == [16, 8]
