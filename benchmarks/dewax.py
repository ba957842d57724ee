"""Paraffin added to real tissue spectra, and how much of it each method takes out.

The default was not developed on the Voigt and skewed lines, nor on these amounts and seeds.
"""

import os
import time
from itertools import product
from pathlib import Path

import numpy as np
from numpy.linalg import norm
from scipy.special import voigt_profile
from sklearn.linear_model import RidgeCV

from margent.imaging import dewax
from margent.imaging.paraffin.bands import TISSUE_REGIONS_CM1, inside
from margent.spectra import Spectra, read

DATA = Path(os.environ.get("MARGENT_REFERENCE_DATA", Path(__file__).parents[2] / "shared" / "data"))
SETS = ("mouse-colon", "cartilage-map", "liver")
WINDOWS_CM1 = ((1040, 1085), (1110, 1152), (1152, 1190), (1275, 1316), (1400, 1495))
LINES = (
    [(1063, 0.8)],
    [(1133, 0.7)],
    [(1171, 0.2)],
    [(1296, 1)],
    [(1418, 0.3), (1441, 1), (1463, 0.6)],
)
SHAPES = {
    "voigt": lambda u: voigt_profile(u, 0.28, 0.28) / voigt_profile(0, 0.28, 0.28),
    "secant": lambda u: 1 / np.cosh(np.clip(2.63 * u, -99, 99)),
    "skewed": lambda u: 0.5 ** ((u / np.where(u > 0, 0.65, 0.35)) ** 2),
}
AMOUNTS = {
    "from 0": lambda rng, shape: rng.uniform(0, 2, shape),
    "never 0": lambda rng, shape: rng.uniform(0.4, 1.6, shape),
    "gamma": lambda rng, shape: rng.gamma(3, 1 / 3, shape),
}


def cases(tissue, count, size):
    """`size` is the 1296 band's mean height over the tissue's, from trough to peak."""
    for seed, (shape, amounts) in enumerate(product(SHAPES.values(), AMOUNTS.values())):
        rng = np.random.default_rng([seed, count])
        y = tissue.y[rng.permutation(len(tissue))[:count]]
        x, width = tissue.x - rng.uniform(-2, 2), rng.uniform(8, 16)
        bands = [sum(h * shape((x - c) / width) for c, h in band) for band in LINES]
        height = np.ptp(y, axis=1, keepdims=True)
        height = height if seed % 2 else height.mean()  # wax may or may not follow brightness
        yield y, size * height * amounts(rng, (len(y), 5)), np.array(bands)


def measure(x, y, amounts, bands, method):
    wax, start = amounts @ bands, time.process_time()
    result = dewax(Spectra(x, y + wax), method)
    seconds = time.process_time() - start
    treated = np.setdiff1d(np.arange(len(y)), result.set_aside)
    error, y, wax = (result.spectra.y - y)[treated], y[treated], wax[treated]
    near, own = inside(x, *WINDOWS_CM1), inside(x, *TISSUE_REGIONS_CM1)
    changes = (norm(error[:, part]) / norm(y[:, part]) for part in (~near, own))
    return norm(error[:, near]) / norm(wax[:, near]), *changes, seconds


def default_by_amount(tissues):
    print("| Tissue | Spectra | Wax | Left, median | worst | Rest changed, worst | Both met |")
    for name, (count, size) in product(SETS, ((700, 2), (700, 1), (40, 2), (40, 1), (700, 0.5))):
        x = tissues[name].x
        found = np.array([measure(x, *c, "adaptive") for c in cases(tissues[name], count, size)])
        left, rest = found[:, 0], found[:, 1]
        print(
            f"| {name} | {count} | {size} | {np.median(left):.1%} | {left.max():.1%} | "
            f"{rest.max():.1%} | {np.sum((left <= 0.1) & (rest <= 0.03))} of {len(left)} |",
            flush=True,
        )


def floor(tissues):
    """What is left by the best linear reading of the amounts, told the shapes and clean spectra.

    The rest of a spectrum predicts the tissue under each band, by leave-one-out ridge regression.
    """
    print("\n| Tissue | Floor for 700 spectra and wax of 0.5 |")
    for name, tissue in tissues.items():
        near, shares = inside(tissue.x, *WINDOWS_CM1), []
        for y, amounts, bands in cases(tissue, 700, 0.5):
            heights = y @ np.linalg.pinv(bands)
            rest = y - heights @ bands
            ridge = RidgeCV(np.geomspace(1e-7, 1, 15) * np.sum(rest**2), alpha_per_target=True)
            errors = -ridge.fit(rest, heights).best_score_ * len(y)
            shares.append(
                errors @ np.sum(bands[:, near] ** 2, 1) / norm(amounts @ bands[:, near]) ** 2
            )
        print(f"| {name} | {np.median(shares) ** 0.5:.1%} |", flush=True)


def methods_side_by_side(tissues):
    print("\n| Tissue | Method | Left | Rest changed | Tissue bands changed | CPU s |")
    for name, method in product(SETS, ("adaptive", "ica", "pls", "ic-pls")):
        some = list(cases(tissues[name], 300, 1))[::4]
        found = np.median([measure(tissues[name].x, *case, method) for case in some], axis=0)
        print(
            "| {} | {} | {:.1%} | {:.1%} | {:.2%} | {:.1f} |".format(name, method, *found),
            flush=True,
        )


if __name__ == "__main__":
    sets = {name: read(DATA / f"tissue/raman-{name}/spectra.csv") for name in SETS}
    default_by_amount(sets)
    floor(sets)
    methods_side_by_side(sets)
