"""A finished model, tested on labelled patients that it has never seen."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...spectra import InputError, Spectra
from ...spectra.preprocessing import map_blocks
from ..model.decision import Ceilings
from ..model.fingerprints import recognised
from ..model.model import Model
from ..training.labels import classes_of, patient_ids, patient_numbers
from ..training.mixtures import FRACTIONS, Pairs
from ..training.study import TARGET_SENSITIVITY, Study
from ..training.validation import Validation
from .batches import Batches
from .faces import FacePlan

Labels = Iterable[str] | str | None


def validate(
    model: Model,
    spectra: Spectra,
    *,
    tumour: Labels = None,
    non_tumour: Labels = None,
    assume_independent: bool = False,
    skip_trained: bool = False,
    batch: str | None = None,
    sites_per_face: int = FacePlan.sites_per_face,
    faces: int = FacePlan.faces,
    target_sensitivity: float = TARGET_SENSITIVITY,
) -> Validation:
    """Every labelled spectrum counts, with the outcome that `model.assess` gives it.

    The classes default to the model's own labels. Its training spectra are refused, unless
    `skip_trained` says to leave their patients out.
    """
    labels, positive, negative = classes_of(
        spectra, *class_labels(model, spectra, tumour, non_tumour)
    )
    wanted = np.isin(labels, positive + negative)
    rows, left_out = np.flatnonzero(wanted), dict(Counter(labels[~wanted].tolist()))
    chosen = model.input_spec.converted(spectra.take(rows))
    patient = patient_numbers(patient_ids(chosen, rows, required=not assume_independent))
    y, onto_axis = model.input_spec.admit(chosen)
    y, is_tumour = map_blocks(y, onto_axis) if onto_axis else y, np.isin(labels[rows], positive)
    if (trained := trained_on(model, y)).any():
        new = ~np.isin(patient, patient[trained])
        _require_new(trained, is_tumour[new], skip_trained)
        left_out["of the model's training patients"] = int((~new).sum())
        chosen, y, rows, is_tumour = chosen.take(new), y[new], rows[new], is_tumour[new]
        patient = np.unique(patient[new], return_inverse=True)[1]
    study = Study(
        spectra=replace(chosen, x=model.x, y=y),
        modality=model.modality,
        tumour_labels=positive,
        non_tumour_labels=negative,
        rows=rows,
        is_tumour=is_tumour,
        patient=patient,
        fold=np.zeros_like(patient),
        left_out=left_out,
        repeats=0,
        assume_independent=assume_independent,
        plan=FacePlan(sites_per_face, faces),
        batches=Batches.of(chosen.columns, batch),
        target_sensitivity=target_sensitivity,
        frozen=True,
    )
    ceilings, everyone = Ceilings(**model.provenance.ceilings), np.ones(rows.size, dtype=bool)
    pairs, fractions = (
        Pairs.within(study, everyone, everyone),
        {*FRACTIONS, ceilings.mixed_fraction},
    )
    return Validation(
        study,
        model.assess_array(chosen),
        (model.thresholds,),
        ceilings,
        {share: model.assess_checked(pairs.mixed(y, share)) for share in sorted(fractions - {1})},
        model.name_tissues(y),
    )


def class_labels(
    model: Model, spectra: Spectra, tumour: Labels, non_tumour: Labels
) -> tuple[Iterable[str] | str, Iterable[str] | str]:
    """Those given, or else whichever of the model's own the spectra have."""
    present, made = {label.strip().casefold() for label in spectra.labels or ()}, model.provenance

    def own(labels: tuple[str, ...], plain: str) -> Iterable[str]:
        return [label for label in (*labels, plain) if label in present] or labels

    return (
        tumour or own(made.tumour_labels, "tumour"),
        non_tumour or own(made.non_tumour_labels, "non-tumour"),
    )


def cohort_warnings(model: Model, validation: Validation) -> tuple[str, ...]:
    if model.fingerprints is not None:
        return validation.warnings
    return (
        "This model's file does not say which spectra it was trained on. Check yourself that none "
        "of these patients were among them.",
        *validation.warnings,
    )


def trained_on(model: Model, y: NDArray) -> NDArray[np.bool_]:
    if model.fingerprints is not None:
        return recognised(model.fingerprints, y)
    # A file of version 1 holds the means of four quarters of its spectra, which show the whole set.
    sizes = [part.size for part in np.array_split(np.arange(len(y)), len(model.examples))]
    mean = np.average(model.examples, axis=0, weights=sizes)
    return np.full(len(y), np.allclose(y.mean(axis=0), mean, 0, 1e-5 * np.ptp(mean)))


def _require_new(trained: NDArray, new_is_tumour: NDArray, skip_trained: bool) -> None:
    if not skip_trained:
        raise InputError(
            f"The model was trained on {trained.sum()} of these {trained.size} spectra, so their "
            "figures would be too good. Give only new patients, or let --skip-trained leave those "
            "patients out."
        )
    if np.unique(new_is_tumour).size < 2:
        raise InputError(
            f"Without the patients that the model was trained on, {new_is_tumour.sum()} tumour and "
            f"{(~new_is_tumour).sum()} other spectra are left. Measure and label new patients, "
            "until there are both."
        )
