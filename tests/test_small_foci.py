import numpy as np

from margent.classifier import load_model
from margent.simulators import Tissue, simulate


def test_evidence_falls_with_the_share_of_tumour_so_a_small_focus_can_be_missed(simulated_model):
    shares = [0.05, 0.25, 0.5, 1]
    sites = [Tissue(patient=900 + n, tumour_fraction=s) for s in shares for n in range(8)]
    verdicts = load_model(simulated_model()).assess(simulate("raman", sites))
    scores = np.reshape([verdict.score for verdict in verdicts], (len(shares), -1))
    missed = np.reshape([verdict.outcome == "non-tumour" for verdict in verdicts], scores.shape)
    assert (np.diff(scores.mean(axis=1)) > 0).all()
    assert missed[0].any() and not missed[-1].any()
