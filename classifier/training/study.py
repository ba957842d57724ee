"""A training set that has been checked, with its classes, patients and folds."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...protocol import Modality
from ...spectra import InputError, Spectra
from ...spectra.preprocessing import Chain
from ...spectra.wording import counted
from ..evidence.batches import Batches
from ..evidence.faces import FacePlan
from ..gate.screen import Screen, count_causes
from .folds import patient_folds
from .labels import (
    MIN_EXPLORATORY,
    MIN_PATIENTS,
    classes_of,
    count_patients,
    enough_patients,
    patient_ids,
    row_names,
    text_keys,
)
from .usable_rows import (
    kept_rows,
    listed_causes,
    on_model_axis,
    require_clean,
    require_unclipped,
    require_values,
    without_repeats,
)

TARGET_SENSITIVITY = 0.9
_ENOUGH_PATIENTS = 29  # the fewest that can show a rate of 90% with no errors (one-sided, 95%)


@dataclass(frozen=True, eq=False)
class Study:
    """Train several methods on one study to compare them on the same folds."""

    spectra: Spectra
    """The rows that take part, in the model's units and on its axis."""
    modality: Modality
    tumour_labels: tuple[str, ...]
    non_tumour_labels: tuple[str, ...]
    rows: NDArray[np.intp]
    """Where each spectrum stood in the input, from 0."""
    is_tumour: NDArray[np.bool_]
    patient: NDArray[np.intp]
    fold: NDArray[np.intp]
    left_out: dict[str, int]
    """The number of rows with each other label; "" counts those with none."""
    repeats: int
    assume_independent: bool
    saturated: int = 0
    """The number of rows that were left out for being clipped."""
    screened: bool = True
    contaminated: dict[str, int] = field(default_factory=dict)
    """The number of rows that the screen left out, for each of blood, char and dye."""
    exploratory: bool = False
    plan: FacePlan = field(default_factory=FacePlan)
    batches: Batches | None = None
    folds_by_batch: bool = False
    target_sensitivity: float = TARGET_SENSITIVITY
    """What the study hopes to show."""
    frozen: bool = False
    """Whether it only tests a finished model. It then has a single fold."""

    @classmethod
    def of(
        cls,
        spectra: Spectra,
        *,
        modality: Modality | str,
        tumour: Iterable[str] | str,
        non_tumour: Iterable[str] | str,
        assume_independent: bool = False,
        folds: int | Literal["patient", "batch"] = 5,
        seed: int = 0,
        wavenumbers_cm1: ArrayLike | None = None,
        range_cm1: tuple[float, float] | None = None,
        screen: bool = True,
        exploratory: bool = False,
        batch: str | None = None,
        sites_per_face: int = FacePlan.sites_per_face,
        faces: int = FacePlan.faces,
        target_sensitivity: float = TARGET_SENSITIVITY,
    ) -> Self:
        """`folds="patient"` leaves out one patient at a time, and "batch" whole values of the
        column named by `batch`.

        The model reads `wavenumbers_cm1`, or the points in `range_cm1`, or else the whole axis.
        Letter case and outer spaces do not count in labels and patient ids. Without `screen`,
        contaminated spectra stay in, and models are for the bench only. So are those of an
        `exploratory` study, which needs only three patients a class.
        """
        if modality not in tuple(Modality):
            raise InputError(f"There is no modality {modality!r}. Choose raman, ftir or qcl.")
        if folds not in ("patient", "batch") and not (isinstance(folds, int) and folds >= 3):
            raise InputError(f'folds is {folds!r}. Give 3 or more, "patient" or "batch".')
        if exploratory and assume_independent:
            raise InputError("--exploratory validates by patient. Leave out --assume-independent.")
        labels, positive, negative = classes_of(spectra, tumour, non_tumour)
        wanted = np.isin(labels, positive + negative)
        rows = np.flatnonzero(wanted)
        chosen, clipped = on_model_axis(
            kept_rows(spectra, rows, spectra), Modality(modality), wavenumbers_cm1, range_cm1
        )
        if clipped.any():
            require_unclipped(clipped, np.isin(labels[rows], positive))
            chosen, rows = kept_rows(chosen, np.flatnonzero(~clipped), spectra), rows[~clipped]
        require_values(chosen, rows)
        ids = patient_ids(chosen, rows, required=not assume_independent)
        first = without_repeats(chosen, rows, ids, labels[rows])
        repeats, contaminated, distinct = rows.size - first.size, {}, first
        if screen:
            owners = np.where(ids == "", rows.astype(str), ids)
            causes = Screen.fit(chosen.x, chosen.y, owners, Modality(modality))(chosen.y)[first]
            contaminated = count_causes(causes)
            require_clean(
                causes == 0, owners[first], np.isin(labels[rows[first]], positive), contaminated
            )
            first = first[causes == 0]
        is_tumour = np.isin(labels[rows[first]], positive)
        fewest = MIN_EXPLORATORY if exploratory else MIN_PATIENTS
        patient = enough_patients(ids[first], is_tumour, assume_independent, fewest)
        chosen = kept_rows(chosen, first, spectra)
        batches = Batches.of(chosen.columns, batch or ("batch" if folds == "batch" else None))
        if batches and folds == "batch":
            fold = batches.folds(is_tumour, patient)
        else:
            count = folds if isinstance(folds, int) else patient.max() + 1
            # Patients are dealt by size. A few screened spectra should not change every fold.
            owners = ids[distinct][np.isin(ids[distinct], ids[first])]
            names, sizes = np.unique(owners, return_counts=True)
            dealt_by = (
                sizes if "" not in names and sizes.size == patient.max() + 1 < first.size else None
            )
            fold = patient_folds(is_tumour, patient, count, seed, dealt_by)
        return cls(
            spectra=chosen,
            modality=Modality(modality),
            tumour_labels=positive,
            non_tumour_labels=negative,
            rows=rows[first],
            is_tumour=is_tumour,
            patient=patient,
            fold=fold,
            left_out=dict(Counter(labels[~wanted].tolist())),
            repeats=repeats,
            assume_independent=assume_independent,
            saturated=int(clipped.sum()),
            screened=screen,
            contaminated=contaminated,
            exploratory=exploratory,
            plan=FacePlan(sites_per_face, faces),
            batches=batches,
            folds_by_batch=folds == "batch",
            target_sensitivity=target_sensitivity,
        )

    def __post_init__(self) -> None:
        if not 0 < self.target_sensitivity < 1:
            raise InputError("The target sensitivity is a share. Give 0.9 for 90%.")

    @cached_property
    def labels(self) -> NDArray[np.str_]:
        """Each spectrum's own label as first spelt; from the journal, the pathologist's term."""
        given = np.array([label.strip() for label in self.spectra.labels or ()])
        if diagnoses := self.spectra.meta.get("diagnoses"):
            terms = np.array(diagnoses)[self.rows]
            given = np.where(terms == "", given, terms)
        _, first, kind = np.unique(text_keys(given), return_index=True, return_inverse=True)
        return given[first][kind]

    @property
    def class_names(self) -> tuple[str, str]:
        """The user's words for the non-tumour class and for the tumour class."""
        names = []
        for side, plain in enumerate(("non-tumour", "tumour")):
            own = " + ".join(np.unique(self.labels[self.is_tumour == side]))
            names.append(own if len(own) <= 40 else plain)
        return names[0], names[1]

    @property
    def bench_only(self) -> str:
        """Why a model of this study may not be approved for cases, if there is a reason."""
        if self.exploratory:
            return "it comes from an exploratory run, whose figures are too unsure to rely on"
        return "" if self.screened else "it was trained without the screen for blood, char and dye"

    @property
    def patient_counts(self) -> tuple[int, int]:
        """Patients with tumour spectra, and with non-tumour spectra. One may count in both."""
        return count_patients(self.patient, self.is_tumour)

    @property
    def warnings(self) -> tuple[str, ...]:
        meta = self.spectra.meta
        # The journal's remarks are about the study. A file's may name it or its patients.
        notes: list[str] = [*meta.get("warnings", ())] if "organs" in meta else []
        used = "Tested" if self.frozen else "Trained"
        if self.spectra.simulated:
            notes.append(f"{used} on simulated spectra: the figures say nothing about real tissue.")
        if self.assume_independent:
            notes.append(
                f"{used} with --assume-independent: these are not new-patient figures and may be "
                "far too high." + " The model cannot be approved for cases." * (not self.frozen)
            )
        if self.saturated:
            notes.append(
                f"Left out as saturated: {counted(self.saturated, 'spectrum')}, clipped at the "
                "detector's limit."
            )
        if self.contaminated:
            notes.append(f"Left out as contaminated: {listed_causes(self.contaminated)}.")
        if self.batches and (
            tied := self.batches.warning(self.is_tumour, self.labels, self.patient)
        ):
            mixed = not (self.folds_by_batch or self.frozen)
            notes.append(tied + " --folds batch holds whole batches out." * mixed)
        if (fewest := min(self.patient_counts)) < _ENOUGH_PATIENTS:
            unit = "spectra" if self.assume_independent else "patients"
            notes.append(
                f"Small study: with {fewest} {unit} in a class, even a perfect result shows only "
                f"that at least {0.025 ** (1 / fewest):.0%} of {unit} would be called correctly. "
                "The model may make more errors on new patients."
            )
        return tuple(notes)

    def prepare(self, chain: Chain) -> NDArray[np.floating]:
        return chain(self.spectra.y)

    def require_prepared(self, features: NDArray, chain: Chain) -> None:
        if (failed := np.isnan(features[:, 0])).any():
            raise InputError(
                f"{row_names(self.spectra, self.rows, failed)}: nothing is left after "
                f"preprocessing ({', '.join(step.kind for step in chain.steps)}), as a band that "
                "it needs is missing. Remove those rows, or choose another preparation."
            )
