"""The axis and vapour checks on recordings from other people's instruments."""

import json

import numpy as np
import pytest
from brukeropus import read_opus
from scipy.interpolate import CubicSpline

from margent.calibration import CalibrationError
from margent.calibration.infrared import atmosphere
from margent.calibration.infrared.polystyrene import check_film, dip_au
from margent.spectra import for_modality, read


@pytest.fixture
def polystyrene(reference_data):
    def load(name):
        spectra = for_modality(read(reference_data / "calibration/ftir-polystyrene" / name), "ftir")
        return spectra.x, spectra.y[0]

    return load


@pytest.fixture(params=["background_biorad.spc", "background_bruker.0"])
def empty_beam(request, reference_data):
    spectra = read(reference_data / "calibration/ftir-atmosphere" / request.param)
    kept = (spectra.x >= 900) & (spectra.x <= 4000)
    return spectra.x[kept], -np.log10(spectra.y[0, kept].astype(float))


def test_the_real_film_passes_with_its_published_positions(polystyrene, reference_data):
    path = reference_data / "calibration/ftir-polystyrene/answers.json"
    answers = json.loads(path.read_text(encoding="utf-8"))
    errors_cm1 = np.subtract(answers["film_transmission"], answers["reference_cm1"])[::-1]
    findings = check_film(*polystyrene("film.spc"))
    assert all(finding.ok for finding in findings)
    np.testing.assert_allclose([finding.value for finding in findings], errors_cm1, atol=0.1)


@pytest.mark.parametrize("shift_cm1", [-3, 3])
@pytest.mark.parametrize(("name", "atr"), [("film.spc", False), ("atr.0", True)])
def test_real_polystyrene_fails_when_shifted(polystyrene, name, atr, shift_cm1):
    x, absorbance = polystyrene(name)
    assert all(finding.ok for finding in check_film(x, absorbance, atr=atr))
    assert not any(finding.ok for finding in check_film(x + shift_cm1, absorbance, atr=atr))


def test_real_polystyrene_does_not_look_like_residue_in_the_air_step(polystyrene):
    assert dip_au(*polystyrene("atr.0"), (1625, 1655)) < 0.003  # the limit is 0.004


def test_a_stretched_axis_fails_at_its_high_end(polystyrene):
    x, absorbance = polystyrene("film.spc")
    findings = check_film(x * 1.0007, absorbance)
    assert findings[0].ok and not findings[-1].ok


def test_a_real_empty_beam_is_not_taken_for_polystyrene(empty_beam):
    with pytest.raises(CalibrationError):
        check_film(*empty_beam)


@pytest.mark.parametrize("shift_cm1", [0, -0.6, 1.2, 3, -11])
def test_real_vapour_lines_give_the_drift(empty_beam, shift_cm1):
    x, loss_au = empty_beam
    moved = CubicSpline(x, loss_au)(np.clip(x - shift_cm1, x[0], x[-1]))
    seen, known = atmosphere.Lines(x, moved), atmosphere.Lines(x, loss_au)
    assert atmosphere.line_shift_cm1(x, seen, known) == pytest.approx(shift_cm1, abs=0.15)


def test_the_vapour_left_in_a_real_atr_spectrum_is_removed_and_its_bands_are_kept(reference_data):
    file = read_opus(str(reference_data / "calibration/ftir-polystyrene/atr.0"))
    x = np.sort(file.sm.x[(file.sm.x >= 900) & (file.sm.x <= 4000)])
    sample_au, empty_au = (
        -np.log10(np.interp(x, beam.x[::-1], beam.y[::-1])) for beam in (file.sm, file.rf)
    )
    vapour = atmosphere.vapour_spectrum(x, empty_au)
    assert vapour[abs(x - 1652.8).argmin()] == pytest.approx(0.326, rel=0.1)
    wet = sample_au - empty_au
    (dry,), _ = atmosphere.remove_vapour(x, wet[None], vapour, atmosphere.Lines(x, vapour))
    assert atmosphere.Lines(x, dry).rms_au < atmosphere.Lines(x, wet).rms_au / 3
    for band in (1492.8, 1601.2):
        at = abs(x - band).argmin()
        assert dry[at] == pytest.approx(wet[at], rel=0.02)


def test_the_command_passes_the_film_and_refuses_it_shifted(
    margent_here, reference_data, polystyrene, tmp_path
):
    film = reference_data / "calibration/ftir-polystyrene/film.spc"
    assert margent_here.json("calibrate", "film", film)["passed"]
    x, absorbance = polystyrene("film.spc")
    shifted = tmp_path / "shifted.csv"
    header = "wavenumber,absorbance"
    np.savetxt(shifted, np.c_[x + 3, absorbance], delimiter=",", header=header, comments="")
    assert "axis has drifted" in margent_here.refusal("calibrate", "film", shifted)
