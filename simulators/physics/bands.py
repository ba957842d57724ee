"""Spectra built from tables of bands, and how they vary between patients and sites."""

from collections.abc import Iterable
from functools import lru_cache
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ..samples import Tissue


def profile(
    x_cm1: NDArray[np.float64], bands: Iterable[tuple[float, float, float]], lorentzian: float = 0.5
) -> NDArray[np.float64]:
    """The sum of pseudo-Voigt bands, each a centre, a full width at half height and a height.

    `lorentzian` is the share of each that has long wings.
    """
    centres, widths, heights = np.array(list(bands), dtype=float).reshape(-1, 3).T
    return heights @ band_shapes(x_cm1, centres, widths, lorentzian)


def band_shapes(
    x_cm1: NDArray[np.float64], centres: NDArray, widths: NDArray, lorentzian: float = 0.5
) -> NDArray[np.float64]:
    """(bands, points): the bands of a `profile`, each of height 1."""
    squared = ((x_cm1 - centres[:, None]) * (2 / widths[:, None])) ** 2
    gaussians = np.exp2(-np.minimum(squared, 100))  # an underflow costs many times as much
    return lorentzian / (1 + squared) + (1 - lorentzian) * gaussians if lorentzian else gaussians


def generator(topic: str, *numbers: int) -> np.random.Generator:
    """The same stream for the same arguments, in any process."""
    return np.random.default_rng([crc32(topic.encode()), *numbers])


def variation(
    tissue: Tissue, topic: str, count: int, *, patient_sd: float, site_sd: float
) -> NDArray[np.float64]:
    """`count` log-normal factors near 1, one part the patient's and one the site's.

    They depend on neither the bench's seed nor the tumour fraction.
    """
    patient = _of_patient(topic, tissue.patient, patient_sd, count)
    site = generator(f"{topic} site", tissue.patient, tissue.site).normal(0, site_sd, count)
    return np.exp(patient + site)


@lru_cache(maxsize=16)
def _of_patient(topic: str, patient: int, sd: float, count: int) -> NDArray[np.float64]:
    return generator(topic, patient).normal(0, sd, count)
