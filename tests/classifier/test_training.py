from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from margent.classifier import Auto, PcaLda, load_model
from margent.classifier.gate import Gate
from margent.spectra import InputError, Spectra


def outcomes(model, spectra):
    return np.array([verdict.outcome for verdict in model.assess(spectra)])


@pytest.mark.parametrize("estimator", [PcaLda(), Auto(folds=3)], ids=repr)
def test_estimators_pass_the_checks_of_scikit_learn(estimator):
    results = check_estimator(estimator, on_skip=None, on_fail=None)
    assert [r["check_name"] for r in results if r["status"] == "failed"] == []


def test_pca_lda_scores_as_scikit_learn_does(cohort):
    y, is_tumour = cohort().y, np.arange(72) % 2
    peer = make_pipeline(PCA(10, svd_solver="full"), LinearDiscriminantAnalysis())
    ours, theirs = (each.fit(y, is_tumour).decision_function(y) for each in (PcaLda(10), peer))
    # Its releases differ in whether the covariance is divided by n or by n - 2.
    assert ours / theirs == pytest.approx(1, abs=0.03)
    assert np.ptp(ours / theirs) < 1e-6


@pytest.mark.parametrize("method", ["auto", "pca-lda"])
def test_a_model_that_separates_the_classes_misses_no_tumour(cohort, fit, method):
    model = fit(cohort(), method)
    called = outcomes(model, cohort(100, seed=1))
    assert model.validation.counts["tumour"]["non-tumour"] == 0
    assert "non-tumour" not in called[1::2]
    assert np.mean(called[1::2] == "tumour") > 0.95
    assert np.mean(called[::2] == "non-tumour") > 0.9


def test_a_weak_model_mostly_says_uncertain_and_admits_it(cohort, fit):
    model = fit(cohort(30, effect=0), "auto")
    assert np.mean(outcomes(model, cohort(50, effect=0, seed=1)) == "uncertain") > 0.7
    assert "Weak model" in " ".join(model.card.warnings)


@pytest.mark.parametrize(("method", "folds"), [("auto", 5), ("pca-lda", 5), ("pca-lda", "patient")])
def test_changing_held_out_rows_leaves_a_folds_model_unchanged(
    cohort, fit, monkeypatch, method, folds
):
    gates, fit_gate = [], Gate.fit
    monkeypatch.setattr(Gate, "fit", lambda *given: gates.append(fit_gate(*given)) or gates[-1])
    spectra = cohort(10, effect=0.2)
    before = fit(spectra, method, folds=folds).validation
    witness, *others = np.flatnonzero(before.study.fold == 0)
    spectra.y[others] = cohort(10, effect=-0.8, seed=5).y[others]
    after = fit(spectra, method, folds=folds).validation
    assert after.scores[witness] == pytest.approx(before.scores[witness], abs=1e-9)
    assert vars(after.bands[0]) == pytest.approx(vars(before.bands[0]), abs=1e-9)
    assert after.bands[1] != before.bands[1]
    first, second = np.reshape([gate.limits for gate in gates], (2, len(before.bands) + 1, -1))
    assert (first == second).all(axis=1).sum() == 1  # only the gate of fold 0


def test_results_depend_on_neither_the_cores_nor_the_names_of_labels(cohort, fit):
    spectra = cohort()
    renamed = replace(spectra, labels=[{"tumour": "cancer"}.get(n, n) for n in spectra.labels])
    assert fit(spectra).card.hash == fit(spectra, jobs=2).card.hash
    assert fit(renamed, tumour="cancer").assess(spectra) == fit(spectra).assess(spectra)


def test_the_smallest_study_trains_and_says_how_little_it_shows(cohort, fit):
    spectra = replace(cohort(5, 2), patients=list("abcdefghij"))
    assert "Small study: with 5 patients" in fit(spectra, "auto").card.warnings[0]


@pytest.mark.parametrize("points", [2, 8, 54])
@pytest.mark.parametrize("method", ["auto", "pca-lda"])
def test_ftir_spectra_train_a_model_for_a_few_uneven_qcl_steps(cohort, fit, method, points):
    steps = np.unique([1080, 1450, *np.random.default_rng(0).uniform(900, 1700, points - 2)])
    ftir = cohort(modality="ftir", corrections=("atmosphere",))
    model = load_model(fit(ftir, method, "qcl", wavenumbers_cm1=steps).to_bytes())
    called = outcomes(model, cohort(30, seed=1, x=steps, modality="qcl", corrections=("dark",)))
    assert model.card.wavenumbers_cm1 == tuple(steps)
    assert "non-tumour" not in called[1::2]
    assert np.mean(called[::2] == "non-tumour") > 0.7


@pytest.mark.parametrize("preparation", ["raw", "baseline", "amide-i", "normalised"])
@pytest.mark.parametrize("features", ["spectrum", "peak-ratios"])
def test_each_preparation_and_kind_of_feature_trains(cohort, fit, preparation, features):
    model = fit(cohort(), modality="ftir", preparation=preparation, features=features)
    assert load_model(model.to_bytes()).card.validation["auc"] > 0.95


@pytest.mark.parametrize("option", ["method", "preparation", "features"])
def test_an_unknown_choice_lists_the_known_ones(cohort, fit, option):
    with pytest.raises(InputError, match="Choose from"):
        fit(cohort(), **{option: "magic"})


@pytest.mark.parametrize(("tumour_gain", "is_used"), [(0.4, True), (2.5, False)])
def test_auto_uses_brightness_only_where_lost_signal_cannot_clear_a_tumour(
    cohort, fit, tumour_gain, is_used
):
    spectra = cohort(20, effect=0.1)
    spectra.y[1::2] *= tumour_gain
    model = fit(spectra, "auto")
    assert ("overall size" in " ".join(model.card.warnings)) == is_used
    for gain in (1, 0.5, 0.1, 1e-3, 1e3):
        called = outcomes(model, Spectra(spectra.x, gain * spectra.y[1::2]))
        assert np.mean(called == "non-tumour") <= 0.05


def test_a_narrow_band_on_a_coarse_axis_is_not_taken_for_a_spike(cohort, fit):
    spectra = cohort(effect=0)
    spectra.y[1::2, spectra.x == 1156] += 1
    assert fit(spectra).card.validation["auc"] > 0.99
