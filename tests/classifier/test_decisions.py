import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

from margent.classifier import Assessment, Thresholds
from margent.classifier.model.decision import NO_RESULT, NON_TUMOUR, TUMOUR, Ceilings
from margent.classifier.training import metrics

scores = st.lists(st.floats(-50, 50), min_size=1, max_size=120).map(np.array)


def band_of(tumours, others):
    return Thresholds.from_held_out(
        np.r_[tumours, others], np.r_[tumours * 0 + 1, others * 0], Ceilings()
    )


@given(scores, scores)
def test_the_band_holds_zero_and_keeps_both_rates_under_their_ceilings(tumours, others):
    band = band_of(tumours, others)
    assert band.low < 0 < band.high
    assert np.mean(tumours < band.low) <= 0.05
    assert np.mean(others > band.high) <= 0.10


@given(st.floats(-20, 20))
def test_separated_classes_lose_no_tumour_wherever_their_zero_lies(offset):
    tumours, others = offset + np.linspace(0.1, 5, 200), offset - np.linspace(0.1, 5, 200)
    band = band_of(tumours, others)
    assert tumours.min() > band.low
    assert others.max() < band.high


def test_the_ceiling_holds_under_each_fault_but_for_what_another_check_catches():
    values, truth = np.r_[np.linspace(-1, 3, 99), 0, -3], np.arange(101) < 99
    lowered, caught = values[:99] - 1, np.where(values[:99] < 0, np.inf, values[:99] - 1)
    plain = Thresholds.from_held_out(values, truth, Ceilings())
    lows = [
        Thresholds.from_held_out(
            values, truth, Ceilings(), [(each, 0.05), (each * np.nan, 0.05)]
        ).low
        for each in (lowered, caught, lowered + 2)
    ]
    assert lows == pytest.approx([plain.low - 1, np.sort(caught)[4], plain.low], abs=0.03)


def test_only_a_finite_usual_ungated_score_below_the_band_is_non_tumour():
    found = Assessment.decide(
        np.array([-2, -1, 2, -2, 2, np.nan, -np.inf, -2]),
        Thresholds(-1, 1),
        reasons=np.array([0, 0, 0, 0, 0, 0, 0, 3]),
        unusual=np.array([0, 0, 0, 1, 1, 0, 0, 0], dtype=bool),
    ).verdicts()
    assert [verdict.outcome for verdict in found] == [
        *("non-tumour", "uncertain", "tumour", "uncertain", "tumour"),
        *["no-result"] * 3,
    ]
    assert [verdict.score for verdict in found[-3:]] == [None, None, -2]


@given(scores, scores)
def test_auc_matches_scikit_learn(tumours, others):
    values, truth = np.r_[tumours, others].round(), np.r_[tumours * 0 + 1, others * 0]
    assert metrics.auc(values, truth) == pytest.approx(roc_auc_score(truth, values))
    alarms, hits, _ = roc_curve(truth, values, drop_intermediate=False)
    np.testing.assert_allclose(metrics.roc_curve(values, truth > 0), [alarms, hits])


def perfect(patients, spectra):
    patient = np.repeat(np.arange(2 * patients), spectra)
    is_tumour = patient < patients
    return np.where(is_tumour, 1.0, -1), np.where(is_tumour, TUMOUR, NON_TUMOUR), is_tumour, patient


@pytest.mark.parametrize("spectra", [1, 50])
def test_seven_patients_without_error_show_only_59_percent_however_many_spectra(spectra):
    found = metrics.figures(*perfect(7, spectra))
    assert found["sensitivity"] == pytest.approx((1, 0.59, 1), abs=0.005)
    assert found["missed"] == pytest.approx((0, 0, 0.41), abs=0.005)


def test_abstentions_stay_in_the_denominator():
    values, outcomes, is_tumour, patient = perfect(30, 1)
    outcomes[:3] = NO_RESULT
    found = metrics.figures(values, outcomes, is_tumour, patient)
    assert found["tumour_called"].value == 27 / 30
    assert found["decided"].value == 57 / 60
