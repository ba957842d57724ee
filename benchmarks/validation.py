"""The default method on real tissue: accuracy, training time, the gate, and a check for leaks."""

import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from margent.classifier import train
from margent.classifier.decision import NO_RESULT, NON_TUMOUR, TUMOUR
from margent.spectra import Spectra, read

DATA = Path(os.environ.get("MARGENT_REFERENCE_DATA", Path(__file__).parents[2] / "shared" / "data"))
MOUSE = {"modality": "raman", "tumour": "adenoma,carcinoma", "non_tumour": "normal"}
LIVER = MOUSE | {"tumour": "tumour", "assume_independent": True}
BRAIN = MOUSE | {"modality": "ftir", "tumour": "astrocytoma,glioblastoma"}


def tissue(name):
    return read(DATA / "tissue" / name / "spectra.csv")


def calls(model, y):
    outcomes = model.assess_array(Spectra(model.x, y)).outcomes
    return f"{np.isin(outcomes, (TUMOUR, NON_TUMOUR)).sum()}/{len(y)}"


def accuracy_and_gate(name, options):
    spectra, start = tissue(name), time.perf_counter()
    model = train(spectra, **options)
    figures, y = model.card.validation, model.validation.study.spectra.y
    shown = ("auc", "balanced_accuracy", "missed", "decided")
    print(f"{name}: trained in {time.perf_counter() - start:.0f} s")
    print("  " + ", ".join(f"{key} {figures[key]:.3f}" for key in shown))
    print(f"  held-out tissue stopped: {np.mean(model.validation.outcomes == NO_RESULT):.1%}")
    others = {"reversed": y[:, ::-1], "noise": np.random.default_rng(0).normal(size=y.shape)}
    if model.modality == "raman":
        pure = tissue("reference-raman")
        rows = np.array([np.interp(model.x, pure.x, row) for row in pure.y])
        # As bright as the tissue, so that only their shape can give them away.
        others["compounds"] = rows / rows.std(axis=1, keepdims=True) * np.median(y.std(axis=1))
    print("  tissue calls: " + ", ".join(f"{k} {calls(model, v)}" for k, v in others.items()))


def random_labels(deals=10):
    brain = tissue("ftir-brain-atr")
    _, first, patient = np.unique(brain.patients, return_index=True, return_inverse=True)
    areas = []
    for deal in range(deals):
        labels = np.random.default_rng(deal).permutation(np.array(brain.labels)[first])[patient]
        areas.append(train(replace(brain, labels=labels.tolist()), **BRAIN).card.validation["auc"])
    print(f"ftir-brain-atr, labels dealt at random to patients: mean AUC {np.mean(areas):.2f}")


def main():
    for name, options in (
        ("raman-mouse-colon", MOUSE),
        ("raman-liver", LIVER),
        ("ftir-brain-atr", BRAIN),
    ):
        accuracy_and_gate(name, options)
    random_labels()


if __name__ == "__main__":
    main()
