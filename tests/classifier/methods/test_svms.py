import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.svm import SVC, LinearSVC

from margent.classifier import LinearSvm, RbfSvm
from margent.classifier.equation.equation import contributions
from margent.classifier.methods.auto.scorer import as_support, laplace_kernel
from margent.classifier.methods.svm.linear_solver import fit_linear_svm, fit_linear_svms
from margent.classifier.methods.svm.rbf import half_means_scores
from margent.spectra import InputError


@pytest.mark.parametrize(("count", "points"), [(30, 80), (200, 10), (5000, 12)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_linear_solver_agrees_with_linearsvc(count, points, dtype, clouds):
    rows, is_tumour = clouds(count, points)
    rows = (3 * rows + 10).astype(dtype)
    ours = fit_linear_svm(rows, is_tumour, c=0.5)
    z = (rows - rows.mean(axis=0, dtype=float)) / rows.std(axis=0, dtype=float)
    peer = LinearSVC(C=0.5, dual=False, tol=1e-10).fit(z, is_tumour)
    assert ours(rows) == pytest.approx(peer.decision_function(z), abs=1e-3)


@pytest.mark.parametrize(("count", "points"), [(30, 60), (400, 12)])
def test_fits_that_go_on_from_each_other_equal_fits_made_alone(count, points, clouds):
    rows, is_tumour = clouds(count, points)
    costs = [1e-3, 0.03, 10, 0.01]
    for c, ours in zip(costs, fit_linear_svms(rows, is_tumour, costs), strict=True):
        assert ours(rows) == pytest.approx(fit_linear_svm(rows, is_tumour, c=c)(rows), abs=1e-6)


def test_the_laplace_kernel_is_exact_to_rounding_at_every_distance():
    points = np.geomspace(0.1, 1e3, 500)[:, None]
    (found,) = laplace_kernel(np.zeros((1, 1)), as_support(points))
    assert found == pytest.approx(np.exp(-np.sqrt(points[:, 0] ** 2 + 1e-6)), abs=2e-15, rel=0)


def test_a_mapped_library_is_not_copied_and_rows_of_no_weight_are_not_read(tmp_path, clouds):
    rows, is_tumour = clouds(20_000, 200)
    rows[::7] = np.nan
    np.save(tmp_path / "library.npy", rows.astype(np.float32))
    library, usable = np.load(tmp_path / "library.npy", mmap_mode="r"), np.isfinite(rows[:, 0])
    with pytest.raises(InputError, match="NaN"):
        fit_linear_svm(library, is_tumour)
    fit_linear_svm(library[:50], is_tumour[:50], weights=usable[:50])  # compiles
    tracemalloc.start()
    mapped = fit_linear_svm(library, is_tumour, weights=usable)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < library.nbytes / 2
    assert mapped.beta == pytest.approx(
        fit_linear_svm(rows[usable], is_tumour[usable]).beta, abs=1e-4
    )


@given(seed=st.integers(0, 10_000), points=st.integers(1, 30), offset=st.floats(-50, 50))
def test_contributions_sum_to_the_gap_between_class_mean_scores(seed, points, offset):
    is_tumour = np.arange(30) < 11
    rows = np.random.default_rng(seed).normal(size=(30, points)) + is_tumour[:, None] + offset
    rows[:, points // 2 : points // 2 + (points > 1)] = offset  # a channel that never varies
    svm = LinearSvm(c=1).fit(rows, is_tumour)
    scores = svm.decision_function(rows)
    parts = contributions(svm.export(), rows[is_tumour].mean(axis=0), rows[~is_tumour].mean(axis=0))
    assert parts.sum() == pytest.approx(scores[is_tumour].mean() - scores[~is_tumour].mean())


def test_the_kernel_svm_and_its_leave_one_out_grid_agree_with_libsvm(clouds):
    rows, is_tumour = clouds(40, 5, tumour_share=0.5)
    ours = RbfSvm(c=(1, 10), width=1, outlier_share=1).fit(rows, is_tumour)
    peer = SVC(C=10, gamma=1 / ours.sigma_)
    held_out = cross_val_predict(
        peer, rows, is_tumour, cv=LeaveOneOut(), method="decision_function"
    )
    assert ours.held_out_[0, 1] == pytest.approx(held_out, abs=0.01)
    peer.set_params(C=ours.c_).fit(rows, is_tumour)
    unscaled = ours.decision_function(rows) * ours.unit_
    assert unscaled == pytest.approx(peer.decision_function(rows), abs=0.01)


def test_half_means_find_planted_outliers():
    rows = np.random.default_rng(0).normal(size=(54, 100))
    rows[[10, 17]] *= 3
    scores = half_means_scores(rows)
    assert list(np.flatnonzero(scores > 250)) == [10, 17]
    assert scores.sum() == 500 * 2


def test_an_outlier_takes_no_part_in_the_fit(clouds):
    rows, is_tumour = clouds(60, 30, tumour_share=0.5)
    rows[3] += 40
    svm = RbfSvm().fit(rows, is_tumour)
    assert svm.outlier_scores_[3] > 250
    assert np.abs(svm.export().support).max() < 10
