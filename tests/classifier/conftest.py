from functools import cache

import numpy as np
import pytest

from margent.classifier import train
from margent.spectra import Spectra, read

X = np.arange(800.0, 1800.0, 4)
CENTRES = np.array([853, 937, 1004, 1080, 1250, 1335, 1450, 1655])


def _cohort(patients=12, sites=6, effect=0.6, seed=0, x=X, **fields):
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), sites)
    is_tumour = np.arange(patient.size) % 2 == 1
    heights = np.exp(rng.normal(0, 0.05, (patients, 8))[patient])
    heights *= np.exp(rng.normal(0, 0.05, heights.shape))
    heights[is_tumour, 3] *= 1 + effect
    bands = np.exp(-0.5 * ((x - CENTRES[:, None]) / 14) ** 2)
    y = heights @ bands + 3 * np.exp(-x / 900) + rng.normal(0, 0.01, (patient.size, x.size))
    return Spectra(
        x,
        y,
        sample_ids=[f"s{row}" for row in range(patient.size)],
        patients=[f"p{seed}-{number}" for number in patient],
        labels=np.where(is_tumour, "tumour", "normal").tolist(),
        **fields,
    )


def _fit(spectra, method="pca-lda", modality="raman", **options):
    options = {"tumour": "tumour", "non_tumour": "normal", "jobs": 1} | options
    return train(spectra, modality=modality, method=method, **options)


@pytest.fixture(scope="session")
def cohort():
    """Makes spectra of new patients, whose odd rows are tumour and have one band raised."""
    return _cohort


@pytest.fixture(scope="session")
def fit():
    return _fit


@pytest.fixture(scope="session")
def trained():
    """The model of a method, trained once."""
    return cache(
        lambda method: _fit(_cohort(corrections=("dark", "response"), simulated=True), method)
    )


@pytest.fixture(scope="session")
def model(trained):
    return trained("pca-lda")


@pytest.fixture(scope="session")
def tissue(reference_data):
    return lambda name: read(reference_data / "tissue" / name / "spectra.csv")
