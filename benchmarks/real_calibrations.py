"""Calibrations of public recordings, against the fits that are published with them.

Lamps are given as counts alone, with no stored axis. Needs MARGENT_REFERENCE_DATA.
"""

import json
import os
import time
from pathlib import Path

import numpy as np

from margent.calibration import fitting
from margent.spectra import read_recording

DEFAULT_DATA = Path(__file__).parents[2] / "shared" / "data"


class Recordings:
    def __init__(self, data):
        self.folder = Path(data) / "calibration"

    def answers(self, name):
        return json.loads((self.folder / name / "answers.json").read_text(encoding="utf-8"))

    def readout(self, file, dark=True, **options):
        recording = read_recording(self.folder / file, **options)
        if isinstance(dark, str):
            return fitting.Readout(recording.counts.mean(axis=0), self.readout(dark).counts)
        return fitting.Readout(recording.counts.mean(axis=0), recording.dark if dark else None)


def lamp_figures(data):
    """Rows of (recording, quantity, worst difference, limit, unit)."""
    a, b, wasatch = "neon-785-bwtek-a", "neon-785-bwtek-b", "argon-785-wasatch-b"
    axes = {}
    for name, file, lamp, key in (
        (a, "neon.txt", "neon", "lamp"),
        (b, "neon_20ms.txt", "neon", "lamp_20ms"),
        (b, "neon_10ms.txt", "neon", "lamp_10ms"),
        (wasatch, "ar_37ms.csv", "argon", "lamp"),
    ):
        axes[name] = axis = fitting.fit_lamp_axis(data.readout(f"{name}/{file}", False), lamp)
        points = data.answers(name)[key]["check_points_nm"]
        error = max(abs(axis.wavelength_nm[int(pixel)] - nm) for pixel, nm in points.items())
        yield f"{name}/{file}", "axis", error, 0.05, "nm"

    for name, file, substance, key in (
        (a, "silicon.txt", "silicon", "laser_silicon"),
        (a, "polystyrene.txt", "polystyrene", "laser_polystyrene"),
        (wasatch, "cyclohexane_100ms.csv", "cyclohexane", "laser"),
    ):
        laser = fitting.fit_laser(data.readout(f"{name}/{file}"), substance, axes[name])
        error = abs(laser.laser_nm - data.answers(name)[key]["laser_air_nm"])
        yield f"{name}/{file}", "laser", error, 0.1, "nm"

    for name, laser_nm in ((a, 784.76), (b, 784.9)):
        shift = fitting.shift_from_wavelength(axes[name].wavelength_nm, laser_nm)
        glass = data.readout(f"{name}/srm2241.txt")
        error = glass_error(glass, shift, laser_nm, data.answers(name)["response_srm2241"])
        yield f"{name}/srm2241.txt", "response", error, 3, "%"


def acetaminophen_figures(data):
    name = "tissue-785-orpl"
    answers, pixels = data.answers(name), np.arange(60, 764)
    for record in "013":
        axis = fitting.fit_band_axis(data.readout(f"{name}/acetaminophen.json", variable=record))
        shift = fitting.shift_from_wavelength(axis.wavelength_nm, 785)
        terms = answers["acetaminophen"][f"record_{record}"]["coefficients_cm1_ascending_powers"]
        error = np.abs(shift[pixels] - np.polynomial.polynomial.polyval(pixels, terms)).max()
        yield f"{name}/acetaminophen.json {record}", "axis", error, 1, "cm-1"
    for record in ("1", "8", "10"):
        glass = data.readout(f"{name}/srm2241.json", variable=record)
        error = glass_error(glass, shift, 785, answers["response_srm2241"][f"record_{record}"])
        yield f"{name}/srm2241.json {record}", "response", error, 3, "%"


def halogen_figures(data):
    name = "halogen-standard-lamp"
    nm = fitting.fit_lamp_axis(data.readout(f"{name}/hg2016a01.txt"), "hg-ar").wavelength_nm
    response = fitting.fit_response(
        data.readout(f"{name}/FEL-light-short.txt", f"{name}/FEL-dark-short.txt"),
        fitting.read_certificate(data.folder / name / "lamp_certificate.csv"),
        fitting.shift_from_wavelength(nm, 785),
        laser_nm=785,
        required_cm1=(400, 1600),
    ).response
    # The published figures are per unit of energy per nm, and ours per photon per cm-1.
    expected = {float(at): pair[0] for at, pair in data.answers(name)["response"].items()}
    error = curve_error(nm, response * nm**3, expected, unity=800, half_width=5)
    yield f"{name}/FEL-light-short.txt", "response", error, 3, "%"


def glass_error(readout, shift, laser_nm, answers):
    response = fitting.fit_response(readout, "srm2241", shift, laser_nm=laser_nm).response
    expected = {float(at): value["counts_over_certificate"] for at, value in answers.items()}
    return curve_error(shift, response, expected, unity=1000, half_width=15)


def curve_error(x, curve, expected, unity, half_width):
    means = {at: curve[np.abs(x - at) <= half_width].mean() for at in expected}
    return 100 * np.abs([means[at] / means[unity] / expected[at] - 1 for at in expected]).max()


def figures(data):
    for group in (lamp_figures, acetaminophen_figures, halogen_figures):
        yield from group(data)


def main():
    data = Recordings(os.environ.get("MARGENT_REFERENCE_DATA", DEFAULT_DATA))
    for recording, quantity, error, limit, unit in figures(data):
        print(f"{recording:46}{quantity:10}{error:7.3f} {unit:5} (limit {limit:g})")
    neon = data.readout("neon-785-bwtek-a/neon.txt", False)
    start = time.process_time()
    fitting.fit_lamp_axis(neon)
    print(f"CPU time of one blind fit of 2048 pixels: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    main()
