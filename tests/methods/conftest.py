import numpy as np
import pytest


@pytest.fixture(scope="session")
def clouds():
    """Two overlapping Gaussian classes that differ in their first three columns."""

    def make(count, points, tumour_share=0.4):
        random = np.random.default_rng(0)
        is_tumour = random.permutation(count) < tumour_share * count
        rows = random.normal(size=(count, points))
        rows[is_tumour, :3] += 1.8
        return rows, is_tumour

    return make
