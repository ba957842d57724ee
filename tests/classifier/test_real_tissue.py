"""Short forms of benchmarks/validation.py."""

from dataclasses import replace

import numpy as np
import pytest

from margent.spectra import Spectra


@pytest.fixture(scope="module")
def mouse(tissue, fit):
    return lambda method: fit(tissue("raman-mouse-colon"), method, tumour="adenoma,carcinoma")


def test_auto_on_held_out_mice_and_on_things_that_are_not_tissue(mouse, tissue):
    model = mouse("auto")
    figures, counts = model.card.validation, model.validation.counts
    assert figures["auc"] >= 0.92
    assert figures["balanced_accuracy"] >= 0.86
    assert figures["missed"] <= 0.07
    assert figures["decided"] >= 0.75
    assert sum(truth["no-result"] for truth in counts.values()) <= 0.025 * 656

    pure = tissue("reference-raman")
    compounds = [np.interp(model.x, pure.x, row) for row in pure.y]
    assert np.mean(model.assess_array(Spectra(model.x, compounds)).outcomes > 0) <= 0.02
    mirrored = model.validation.study.spectra.y[:, ::-1]
    junk = np.vstack([mirrored, np.random.default_rng(0).normal(size=mirrored.shape)])
    assert not model.assess_array(Spectra(model.x, junk)).outcomes.any()


def test_pca_lda_on_held_out_mice(mouse):
    assert mouse("pca-lda").card.validation["auc"] >= 0.85


def test_labels_dealt_at_random_to_patients_stay_at_chance(tissue, fit):
    brain = tissue("ftir-brain-atr")
    _, first, patient = np.unique(brain.patients, return_index=True, return_inverse=True)
    areas = []
    for deal in range(10):
        labels = np.random.default_rng(deal).permutation(np.array(brain.labels)[first])[patient]
        dealt = replace(brain, labels=labels.tolist()).take(slice(None, None, 4))
        model = fit(dealt, "pca-lda", "ftir", tumour="astrocytoma,glioblastoma")
        areas.append(model.card.validation["auc"])
    assert np.mean(areas) <= 0.6
