"""The class and the patient of each spectrum, from the text that the user gave."""

import difflib
from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...spectra import InputError, Spectra

MIN_PATIENTS = 5
MIN_EXPLORATORY = 3
_NO_ID = {"", "na", "n/a", "nan", "none", "null", "unknown", "?", "-"}


def text_keys(texts: Iterable[str]) -> NDArray:
    return np.array([str(text).strip().casefold() for text in texts])


def row_names(spectra: Spectra, rows: NDArray, which: ArrayLike) -> str:
    """Such as "Rows 4 (a4), 9 (b1)", counting the input's spectra from 1."""
    found, ids = np.arange(rows.size)[np.asarray(which)], spectra.sample_ids
    names = [f"{rows[i] + 1} ({ids[i]})" if ids else f"{rows[i] + 1}" for i in found[:10]]
    more = f" and {found.size - 10} more" if found.size > 10 else ""
    return f"Row{'s' * (found.size > 1)} {', '.join(names)}{more}"


def classes_of(
    spectra: Spectra, tumour: Iterable[str] | str, non_tumour: Iterable[str] | str
) -> tuple[NDArray, tuple[str, ...], tuple[str, ...]]:
    """Each row's label, and the labels of each class, all without case or outer spaces."""
    if spectra.labels is None or not any(spectra.labels):
        raise InputError(
            "The spectra have no labels. Give the diagnoses in a column headed `label`, or "
            "with --label-sheet."
        )
    labels = text_keys(spectra.labels)
    counts = Counter(label for label in labels.tolist() if label)
    present = ", ".join(f"{label} ({count})" for label, count in counts.most_common(20))
    if len(counts) < 2:
        raise InputError(f"There is only one class, {present}. Add spectra of the other class.")
    classes = []
    for option, names in (("--tumour", tumour), ("--non-tumour", non_tumour)):
        keys = [
            part.strip()
            for key in text_keys([names] if isinstance(names, str) else names).tolist()
            for part in ([key] if key in counts else key.split(","))  # "carcinoma, invasive"
        ]
        classes.append(tuple(dict.fromkeys(filter(None, keys))))
        if not classes[-1]:
            raise InputError(f"{option} names no label. Choose from {present}.")
        for name in classes[-1]:
            if name not in counts:
                # Only a slip of spelling: a loose match may be a label of the other class.
                close = difflib.get_close_matches(name, counts, n=1, cutoff=0.85)
                hint = f" Did you mean {close[0]!r}?" if close else ""
                raise InputError(
                    f"No row has the label {name!r}.{hint} Give {option} labels from: {present}."
                )
    if both := sorted(set(classes[0]) & set(classes[1])):
        raise InputError(f"{both[0]!r} is both tumour and non-tumour. Name it in one class only.")
    return labels, classes[0], classes[1]


def patient_ids(spectra: Spectra, rows: NDArray, *, required: bool) -> NDArray:
    """Empty where there is none. `rows` says where each spectrum stood in the input."""
    ids = text_keys(spectra.patients or [""] * len(rows))
    ids[np.isin(ids, list(_NO_ID))] = ""
    if required and (missing := ids == "").any():
        who = "The spectra have" if missing.all() else f"{row_names(spectra, rows, missing)}:"
        raise InputError(
            f"{who} no patient id, and validation must keep each patient's spectra together. "
            "Give the ids in a column headed `patient`. Failing that, --assume-independent gives "
            "figures that are not new-patient figures."
        )
    return ids


def count_patients(patient: NDArray, is_tumour: NDArray) -> tuple[int, int]:
    return np.unique(patient[is_tumour]).size, np.unique(patient[~is_tumour]).size


def patient_numbers(ids: NDArray) -> NDArray[np.intp]:
    """From 0. A spectrum with no id is a patient of its own."""
    named = np.unique(ids, return_inverse=True)[1]
    return np.unique(
        np.where(ids == "", ids.size + np.arange(ids.size), named), return_inverse=True
    )[1]


def enough_patients(
    ids: NDArray, is_tumour: NDArray, assume_independent: bool, fewest: int
) -> NDArray[np.intp]:
    """Where independence is assumed, ids that are usable still count."""
    patient = patient_numbers(ids)
    if assume_independent and min(count_patients(patient, is_tumour)) < fewest:
        patient = np.arange(ids.size)
    for name, members in (("tumour", is_tumour), ("non-tumour", ~is_tumour)):
        if (count := np.unique(patient[members]).size) < fewest:
            unit = "spectra" if assume_independent else "patients"
            who = "" if assume_independent else f" ({', '.join(np.unique(ids[members]))})"
            pilot = (
                not assume_independent
                and min(count_patients(patient, is_tumour)) >= MIN_EXPLORATORY
            )
            raise InputError(
                f"The {name} class has too few {unit}: {count}{who}. Validation needs at least "
                f"{fewest} in each class, so collect more."
                + " Meanwhile, --exploratory gives a first look by patient."
                * pilot
            )
    return patient
