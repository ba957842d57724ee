"""Which spectra can take part in a study, and the refusals where too few can."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...protocol import Modality
from ...spectra import InputError, Spectra
from ...spectra.clipping import is_saturated
from ...spectra.preprocessing import Chain, map_blocks
from ...spectra.units import for_modality
from ..model.input_spec import onto
from .labels import MIN_PATIENTS, count_patients, row_names
from .modality_check import check_modality


def kept_rows(spectra: Spectra, rows: NDArray, given: Spectra) -> Spectra:
    """These ascending rows, with at most one copy of the values that the user has `given`."""
    y = spectra.y
    if rows.size == len(y) and y.flags.c_contiguous:
        return spectra
    if np.may_share_memory(y, given.y):
        return spectra.take(rows)
    for start in range(0, rows.size, 1024):
        part = rows[start : start + 1024]
        y[start : start + part.size] = y[part]
    described = replace(spectra, x=spectra.x[:1], y=y[:, :1]).take(rows)
    return replace(described, x=spectra.x, y=y[: rows.size])


def on_model_axis(
    spectra: Spectra,
    modality: Modality,
    wavenumbers_cm1: ArrayLike | None,
    range_cm1: Sequence[float] | None,
) -> tuple[Spectra, NDArray[np.bool_]]:
    """Also says which spectra are clipped there, which resampling could hide."""
    if spectra.modality not in (None, modality):
        if Modality.RAMAN in (spectra.modality, modality):
            raise InputError(
                f"The spectra are {spectra.modality}, not {modality}. "
                f"Train with --modality {spectra.modality}."
            )
        # FTIR spectra may train a QCL model, whose rig has corrections of its own.
        spectra = replace(spectra, modality=modality, corrections=None)
    check_modality(spectra, modality)
    spectra = for_modality(spectra, modality)
    x = spectra.x if wavenumbers_cm1 is None else np.unique(np.asarray(wavenumbers_cm1, float))
    if range_cm1 is not None:
        x = x[(x >= min(range_cm1)) & (x <= max(range_cm1))]
    if not (x.size and np.isfinite(x).all()):
        raise InputError(
            f"The spectra span {spectra.x[0]:g} to {spectra.x[-1]:g} cm-1, and no point is left "
            "to train on. Choose a range or wavenumbers within that."
        )
    clipped = is_saturated(spectra, x)
    if np.array_equal(x, spectra.x):
        return spectra, clipped
    return replace(spectra, x=x, y=map_blocks(spectra.y, onto(spectra.x, x))), clipped


def require_unclipped(clipped: NDArray, is_tumour: NDArray) -> None:
    if min(np.count_nonzero(~clipped & side) for side in (is_tumour, ~is_tumour)) < MIN_PATIENTS:
        raise InputError(
            f"{clipped.sum()} of {clipped.size} spectra are saturated, which leaves too few. "
            "`margent show` says where they are clipped: leave that region out with --range, or "
            "measure with a shorter exposure."
        )


def listed_causes(contaminated: dict[str, int]) -> str:
    return ", ".join(f"{count} with {cause}" for cause, count in contaminated.items())


def require_clean(
    clean: NDArray, owners: NDArray, is_tumour: NDArray, contaminated: dict[str, int]
) -> None:
    left = min(count_patients(owners[clean], is_tumour[clean]))
    if left < min(MIN_PATIENTS, *count_patients(owners, is_tumour)):
        raise InputError(
            f"Of {clean.size} spectra, too few are left without the contaminated ones: "
            f"{listed_causes(contaminated)}. Measure clean tissue. If these spectra are meant to "
            "hold that, --no-screen trains a model for the bench only."
        )


def require_values(spectra: Spectra, rows: NDArray) -> None:
    missing = ~np.isfinite(spectra.y)
    if missing.any():
        where = spectra.x[missing.any(axis=0)]
        raise InputError(
            f"{row_names(spectra, rows, missing.any(axis=1))}: missing (NaN) or infinite values, "
            f"between {where[0]:g} and {where[-1]:g} cm-1. Remove those rows, or leave that "
            "region out with --range."
        )
    flat = Chain((), spectra.x).map(spectra.y, lambda block: np.isnan(block[:, 0])) > 0
    if flat.any():
        raise InputError(
            f"{row_names(spectra, rows, flat)}: the spectrum is flat. Remove those rows."
        )


def without_repeats(spectra: Spectra, rows: NDArray, ids: NDArray, labels: NDArray) -> NDArray:
    """The first row of each distinct spectrum."""
    first: dict[bytes, int] = {}
    clashes = []
    for row, values in enumerate(spectra.y):
        twin = first.setdefault(blake2b((values + 0.0).tobytes()).digest(), row)
        for kind, names in (("patients", ids), ("labels", labels)):
            if names[twin] != names[row] and names[twin] and names[row]:
                clashes.append(
                    f"{row_names(spectra, rows, [twin, row])} hold the same spectrum under two "
                    f"{kind}, {names[twin]} and {names[row]}."
                )
                break
    if clashes:
        raise InputError("\n".join([*clashes, "Correct or remove one row of each pair."]))
    return np.fromiter(first.values(), dtype=np.intp)
