from collections import Counter

import numpy as np
import pytest

from margent.protocol import NoResultError
from margent.simulators import OfflineRig, Tissue, cohort, open_bench
from margent.spectra import Spectra

NAMED = ("blood", "char", "dye")


@pytest.fixture(scope="module", params=["raman", "ftir", "qcl"])
def rig(request, fit):
    """A model of one simulated rig, and a way to ask it about more tissue on that rig."""
    with open_bench(request.param, seed=0) as bench:
        offline = OfflineRig(bench)
        training = offline.measure_all(cohort(12, 4))
        model = fit(training, "auto", request.param, non_tumour="non-tumour")

        def calls(tissues):
            try:
                verdicts = model.assess(offline.measure_all(tissues))
            except NoResultError:  # the rig's own checks stopped them all
                return Counter()
            return Counter(verdict.reason or verdict.outcome for verdict in verdicts)

        yield calls


def tumours(**contaminant):
    return [Tissue(patient=100 + n, tumour_fraction=1, **contaminant) for n in range(4)]


def test_contaminated_tumour_is_missed_no_more_often_than_clean_and_causes_are_named(rig):
    clean = rig(tumours())
    assert clean["tumour"] >= 3
    for name in (*NAMED, "air_gap", "ambient_light"):
        found = [rig(tumours(**{name: amount})) for amount in (0.02, 0.1, 0.4, 1)]
        assert max(calls["non-tumour"] for calls in found) <= clean["non-tumour"], name
        if name in NAMED:
            assert max(("unnamed", *NAMED), key=sum(found, Counter()).__getitem__) == name


def test_noise_and_reversed_spectra_get_no_call_but_keep_their_scores(model, cohort):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(100, model.x.size))
    y = np.vstack([noise, noise.cumsum(axis=1), cohort().y[:, ::-1], -cohort().y])
    verdicts = model.assess(Spectra(model.x, y))
    assert {verdict.outcome for verdict in verdicts} == {"no-result"}
    np.testing.assert_allclose([v.score for v in verdicts], model.score(Spectra(model.x, y)))


def test_tumour_that_fades_into_noise_is_never_cleared(model, cohort):
    tumour, rng = cohort(seed=1).y[1::2], np.random.default_rng(0)
    reasons = Counter()
    for signal in (1, 0.5, 0.2, 0.1, 0.03, 0.01, 0):
        y = signal * tumour + rng.normal(0, 0.01, tumour.shape) * (1 - signal**2) ** 0.5
        reasons.update(v.reason or v.outcome for v in model.assess(Spectra(model.x, y)))
    assert reasons["non-tumour"] == 0
    assert reasons["low-signal"] > 0


def test_a_little_junk_in_training_does_not_open_the_gate(cohort, fit):
    spectra = cohort(20)
    spectra.y[[5, 50, 100]] = np.random.default_rng(0).normal(size=(3, spectra.x.size))
    junk = Spectra(spectra.x, cohort().y[:, ::-1])
    assert {verdict.outcome for verdict in fit(spectra).assess(junk)} == {"no-result"}
