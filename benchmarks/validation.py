"""The default method on real tissue: training time, the gate, faults, and a check for leaks.

python benchmarks/validation.py [gate] [mixed] [faults] [leaks]
"""

import sys
import time
from dataclasses import replace

import numpy as np
from accuracy import SETS, row, tissue

from margent.classifier import Study, train
from margent.classifier.model.decision import NO_RESULT, NON_TUMOUR, TUMOUR
from margent.classifier.training.folds import splits
from margent.simulators import Tissue, cohort, simulate
from margent.spectra import Spectra

SHIFTS_CM1 = (0.5, 1, 1.5, 2, 3)
GAINS = (0.1, 0.5, 2, 4, 10)


def calls(model, y):
    outcomes = model.assess_array(Spectra(model.x, y)).outcomes
    return f"{np.isin(outcomes, (TUMOUR, NON_TUMOUR)).sum()}/{len(y)}"


def accuracy_and_gate(name, options):
    spectra, start = tissue(name), time.perf_counter()
    model = train(spectra, non_tumour="normal", **options)
    figures, y = model.card.validation, model.validation.study.spectra.y
    shown = ("auc", "balanced_accuracy", "missed", "decided")
    print(f"{name}: trained in {time.perf_counter() - start:.0f} s")
    print("  " + ", ".join(f"{key} {figures[key]:.3f}" for key in shown))
    print(f"  held-out tissue stopped: {np.mean(model.validation.outcomes == NO_RESULT):.1%}")
    others = {"reversed": y[:, ::-1], "noise": np.random.default_rng(0).normal(size=y.shape)}
    if model.modality == "raman":
        pure = tissue("reference-raman")
        rows = np.array([np.interp(model.x, pure.x, each) for each in pure.y])
        # As bright as the tissue, so that only their shape can give them away.
        others["compounds"] = rows / rows.std(axis=1, keepdims=True) * np.median(y.std(axis=1))
    print("  tissue calls: " + ", ".join(f"{k} {calls(model, v)}" for k, v in others.items()))


def gate():
    for name, options in SETS.items():
        accuracy_and_gate(name, options)


def mixed():
    """Spots cleared by models that saw neither their patients nor these mixtures."""

    def cleared(model, tumours, others, fraction):
        partners = np.random.default_rng(1).choice(others, 8 * len(tumours))
        y = fraction * np.tile(tumours, (8, 1)) + (1 - fraction) * partners
        return model.assess_array(Spectra(model.x, y)).outcomes == NON_TUMOUR

    def shares(trials, half_sites="-"):
        found = (np.concatenate([cleared(*t, f) for t in trials]) for f in (0, 0.25, 0.5, 0.75, 1))
        return (*(f"{each.mean():.1%}" for each in found), half_sites)

    row("Set", "No tumour", "A quarter", "Half", "Three quarters", "All", "Half-tumour sites")
    options = {"non_tumour": "normal", **SETS["raman-mouse-colon"]}
    study, trials = Study.of(tissue("raman-mouse-colon"), **options), []
    for kept, held in splits(study.fold):
        y, is_tumour = study.spectra.y[held], study.is_tumour[held]
        trials.append((train(study.spectra.take(kept), **options), y[is_tumour], y[~is_tumour]))
    row("raman-mouse-colon", *shares(trials))
    for rig in ("raman", "ftir", "qcl"):
        new = simulate(rig, cohort(200, 2, first_patient=500)).y
        sites = simulate(rig, [Tissue(patient=900 + n, tumour_fraction=0.5) for n in range(1000)])
        studies = (simulate(rig, cohort(30, first_patient=30 * k)) for k in range(4))
        models = [train(s, modality=rig, tumour="tumour", non_tumour="non-tumour") for s in studies]
        half = np.mean([m.assess_array(sites).outcomes == NON_TUMOUR for m in models])
        row(f"Simulated {rig}", *shares([(m, new[1::2], new[::2]) for m in models], f"{half:.1%}"))


def faults():
    """Each fold's patients are scored, with a fault, by a model trained on the other folds."""
    row("Set", "Method", "Tumour spectra", "No fault", "Worst shift", "Worst gain")
    for name, method in (*((name, "auto") for name in SETS), ("raman-mouse-colon", "pca-lda")):
        options = {"non_tumour": "normal", **SETS[name]}
        study, missed = Study.of(tissue(name), **options), []
        x, y = study.spectra.x, study.spectra.y
        for kept, held in splits(study.fold):
            model = train(study.spectra.take(kept), method=method, **options)
            tumours = y[held[study.is_tumour[held]]]
            shifted = [
                [np.interp(x + way * shift, x, each) for each in tumours]
                for shift in SHIFTS_CM1
                for way in (1, -1)
            ]
            cases = (tumours, *shifted, *(gain * tumours for gain in GAINS))
            outcomes = [model.assess_array(Spectra(x, case)).outcomes for case in cases]
            missed.append(np.equal(outcomes, NON_TUMOUR))
        shares = np.split(np.hstack(missed).mean(axis=1), [1, -len(GAINS)])
        row(name, method, str(study.is_tumour.sum()), *(f"{part.max():.1%}" for part in shares))


def leaks(deals=10):
    brain, options = tissue("ftir-brain-atr"), {"non_tumour": "normal", **SETS["ftir-brain-atr"]}
    _, first, patient = np.unique(brain.patients, return_index=True, return_inverse=True)
    areas = []
    for deal in range(deals):
        labels = np.random.default_rng(deal).permutation(np.array(brain.labels)[first])[patient]
        model = train(replace(brain, labels=labels.tolist()), **options)
        areas.append(model.card.validation["auc"])
    print(f"ftir-brain-atr, labels dealt at random to patients: mean AUC {np.mean(areas):.2f}")


def main():
    parts = {"gate": gate, "mixed": mixed, "faults": faults, "leaks": leaks}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
