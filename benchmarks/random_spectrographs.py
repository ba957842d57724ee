"""Blind lamp calibration of seeded random spectrographs: how many calibrate, and how well.

python benchmarks/random_spectrographs.py [COUNT [FIRST_SEED]]
"""

import sys
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from margent.calibration import CalibrationError
from margent.calibration.fitting import LAMPS, Readout, fit_lamp_axis, wavelength_from_shift

LAMPS_BY_LASER = {
    532: ["neon"],
    633: ["neon", "neon", "argon"],
    785: ["neon", "neon", "argon", "krypton", "hg-ar"],
    830: ["neon", "neon", "argon"],
    1064: ["neon", "argon"],
}
FULL_SCALE = 65_535


@dataclass
class Spectrograph:
    laser_nm: float
    lamp: str
    wavelength_nm: np.ndarray
    counts: np.ndarray
    lit: np.ndarray
    """The pixels between the outermost lamp lines that reach 2% of the tallest."""


def grating_axis(rng, first_nm, last_nm, pixels):
    """The grating equation on a flat detector, with lens distortion: not a polynomial."""
    u = np.linspace(-1, 1, pixels)
    field = np.tan(np.radians(rng.uniform(3, 14))) * (u + rng.uniform(-0.015, 0.015) * u**3)
    sine = np.sin(np.radians(rng.uniform(-15, 45)) + np.arctan(field))
    return first_nm + (last_nm - first_nm) * (sine - sine[0]) / (sine[-1] - sine[0])


def random_spectrograph(seed, laser_nm=None, lamp=None):
    rng = np.random.default_rng(seed)
    laser_nm = laser_nm or int(rng.choice([532, 633, 785, 785, 785, 830, 1064]))
    lamp = lamp or str(rng.choice(LAMPS_BY_LASER[laser_nm]))
    pixels = int(rng.choice([512, 1024, 1044, 2048, 3648, 4096]))
    last_cm1 = rng.uniform(*{532: (3000, 4400), 1064: (1900, 2600)}.get(laser_nm, (2000, 3300)))
    ends_nm = wavelength_from_shift([rng.uniform(-300, 300), last_cm1], laser_nm)
    axis = grating_axis(rng, *ends_nm, pixels)
    # A resolution of 3 to 14 cm-1, but never finer than the pixels allow.
    nm_per_cm1 = axis.mean() ** 2 / 1e7
    fwhm_px = max(rng.uniform(1.6, 2.4), rng.uniform(3, 14) * nm_per_cm1 * pixels / np.ptp(axis))

    table = LAMPS[lamp]
    lit = (table.position > axis[0]) & (table.position < axis[-1])
    lit &= rng.random(len(lit)) > rng.uniform(0, 0.2)
    centres = np.interp(table.position[lit], axis, np.arange(pixels))
    heights = table.strength[lit] * rng.lognormal(0, 0.5, lit.sum())
    heights *= np.exp(-rng.uniform(0, 2.5) * (centres / pixels - rng.uniform(0.1, 0.5)) ** 2)
    heights *= FULL_SCALE * rng.uniform(0.3, 1.2) / heights.max()
    plain = centres[heights > 0.02 * heights.max()]
    between = (np.arange(pixels) >= plain.min()) & (np.arange(pixels) <= plain.max())
    strays = rng.integers(0, 5)
    centres = np.append(centres, rng.uniform(0, pixels, strays))
    heights = np.append(heights, heights.max() * 10 ** rng.uniform(-2, -0.4, strays))

    # A slit's image, blurred more towards the ends, with faint wings, summed over each pixel.
    fine = (np.arange(4 * pixels) - 1.5) / 4
    widths = fwhm_px * (1 + rng.uniform(0, 0.3) * (2 * centres / pixels - 1) ** 2)
    squareness, wings = rng.uniform(2, 3.5), rng.uniform(0, 0.08)
    light = np.zeros(len(fine))
    for centre, height, width in zip(centres, heights, widths, strict=True):
        z = np.abs(2 * (fine - centre) / width)
        light += height * wings / (1 + z**2)
        light[z < 10] += height * (1 - wings) * 0.5 ** z[z < 10] ** squareness
    light = light.reshape(pixels, 4).mean(axis=1)
    light += 0.02 * ndimage.uniform_filter1d(light, pixels // 5)
    light *= rng.normal(1, 0.005, pixels)
    counts = rng.poisson(light) + rng.normal(rng.uniform(200, 2500), rng.uniform(3, 25), pixels)
    hot = rng.integers(0, pixels, rng.integers(0, 6))
    counts[hot] += 10 ** rng.uniform(2.5, 4.3, len(hot))
    counts = np.minimum(np.rint(counts), FULL_SCALE)
    order = slice(None, None, rng.choice([1, -1]))
    return Spectrograph(laser_nm, lamp, axis[order], counts[order], between[order])


def trial(seed):
    """The spectrograph, and its fitted axis or the refusal."""
    rig = random_spectrograph(seed)
    try:
        return rig, fit_lamp_axis(Readout(rig.counts), rig.lamp, laser_nm=rig.laser_nm)
    except CalibrationError as refusal:
        return rig, refusal


def main(count=500, first_seed=0):
    groups, refusals, seconds, beyond = defaultdict(list), Counter(), [], []
    for seed in range(first_seed, first_seed + count):
        start = time.process_time()
        rig, axis = trial(seed)
        seconds.append(time.process_time() - start)
        if isinstance(axis, CalibrationError):
            refusals[str(axis).split(":")[0]] += 1
            worst = np.nan
        else:
            error = np.abs(axis.wavelength_nm - rig.wavelength_nm)
            worst = error[axis.supported].max()
            beyond.append(error[rig.lit].max())
        for group in (f"{rig.laser_nm:4} nm {rig.lamp}", "all"):
            groups[group].append(worst)
    print(f"{'':18}{'tried':>6}{'calibrated':>12}{'median nm':>11}{'worst nm':>10}{'> 0.1 nm':>10}")
    for group, errors in sorted(groups.items()):
        good = np.array(errors)[np.isfinite(errors)]
        print(
            f"{group:18}{len(errors):6}{len(good) / len(errors):12.1%}{np.median(good):11.3f}"
            f"{good.max():10.3f}{(good > 0.1).sum():10}"
        )
    print(
        f"CPU seconds to make and fit one: median {np.median(seconds):.2f}, most {max(seconds):.2f}"
    )
    print(
        "Out to the lamp's outermost plain lines, used or not: "
        f"{(np.array(beyond) > 0.1).sum()} over 0.1 nm, worst {max(beyond):.2f} nm"
    )
    for cause, times in refusals.most_common():
        print(f"Refused {times}: {cause}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
