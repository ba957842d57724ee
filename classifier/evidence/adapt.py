"""A model for a second instrument or probe, from a first one's model and a few new samples.

The validation, the thresholds and the gate all come from the new instrument's patients alone.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...spectra import InputError, Spectra
from ...spectra.preprocessing import Chain
from ..method import METHODS, Estimator, Method, find_method
from ..model.correction import CorrectedScorer, Correction
from ..model.fingerprints import fingerprints
from ..model.model import Model
from ..model.scorer import Scorer
from ..training.labels import patient_ids
from ..training.study import Study
from ..training.train import STUDY_OPTIONS, train_study
from .cohort import Labels, class_labels, trained_on

_LEAST_COVER = 0.5
_NOT_POOLED = (
    "Adapted without the original table, so the scorer has learnt nothing on this instrument. The "
    "figures are too good if these patients also trained the first model."
)


def adapt(
    parent: Model,
    spectra: Spectra,
    *,
    tumour: Labels = None,
    non_tumour: Labels = None,
    original: Spectra | None = None,
    **options: Any,
) -> Model:
    """`spectra` are the new instrument's, and `original` those that trained `parent`.

    The options are those of `train`. The labels and the ceilings default to the parent's.
    """
    made, x = parent.provenance, parent.x
    checks = {name: options.pop(name) for name in STUDY_OPTIONS if name in options}
    if original is not None and parent.method not in METHODS:
        raise InputError(
            f"This model's method, {parent.method}, cannot be fitted again from its file. Leave "
            "out --original, or train on a table of both instruments."
        )
    reach = parent.input_spec.converted(replace(spectra.take([0]), corrections=None)).x
    x = x[(x >= reach[0]) & (x <= reach[-1])]
    if x.size < parent.x.size * (1 if original is None else _LEAST_COVER):
        raise InputError(
            f"The model reads {parent.x[0]:g} to {parent.x[-1]:g} cm-1, and these spectra span "
            f"{reach[0]:g} to {reach[-1]:g}. Measure more of that range. With --original, "
            f"{_LEAST_COVER:.0%} of it will do."
        )

    def study_of(table: Spectra, *labels: Labels, **more: Any) -> Study:
        positive, negative = class_labels(parent, table, *labels)
        shared = {"modality": parent.modality, "wavenumbers_cm1": x}
        return Study.of(table, tumour=positive, non_tumour=negative, **shared, **more)

    study = study_of(spectra, tumour, non_tumour, **checks)
    if x.size == parent.x.size and trained_on(parent, study.spectra.y).any():
        raise InputError(
            "The model was trained on these spectra. Give those of the new instrument as TABLE, "
            "and these with --original."
        )
    if original is None:
        method, known = _corrected(parent), parent.fingerprints
    else:
        lenient = {"assume_independent" if made.assume_independent else "exploratory": True}
        first = study_of(original, None, None, screen=study.screened, **lenient)
        method, known = _pooled(parent, first, study), fingerprints(first.spectra.y)
    if made.simulated or (original is not None and original.simulated):
        study = replace(study, spectra=replace(study.spectra, simulated=True))
    options = {**made.ceilings, "bench_only": made.bench_only, **options}
    model = train_study(study, method, **options)
    own = model.provenance
    inherited = {
        "parent": parent.card.hash,
        "organs": own.organs or made.organs,
        "warnings": (*own.warnings, *[_NOT_POOLED] * (original is None)),
    }
    prints = [each for each in (model.fingerprints, known) if each is not None]
    return replace(
        model, provenance=own.model_copy(update=inherited), fingerprints=np.vstack(prints)
    )


def _corrected(parent: Model) -> Method:
    target = parent.chain(parent.examples).mean(axis=0)  # they stand for both classes alike
    return Method(
        parent.method, lambda *_: parent.steps, lambda *_: _Corrected(parent.scorer, target)
    )


def _pooled(parent: Model, first: Study, new: Study) -> Method:
    pool, own = _Pool.of(first, new, Chain(parent.steps, new.spectra.x)), find_method(parent.method)
    return Method(
        own.name, lambda *_: parent.steps, lambda *axis: _Pooled(own.estimator(*axis), pool)
    )


def _balanced_mean(rows: NDArray, is_tumour: NDArray) -> NDArray[np.float64]:
    """The same whatever share of the rows is tumour."""
    return np.mean([rows[is_tumour == side].mean(axis=0, dtype=np.float64) for side in (0, 1)], 0)


def _centred(scorer: Scorer, correction: Correction | None, X: Any, y: Any) -> CorrectedScorer:
    """With its 0 midway between the classes of the new instrument's rows."""
    plain = CorrectedScorer(correction, scorer, 0.0)
    return replace(plain, zero=float(_balanced_mean(plain(X), y)))


@dataclass(eq=False)
class _Corrected:
    """An estimator that keeps a scorer, and learns only how to correct its input."""

    scorer: Scorer
    target: NDArray[np.float64]

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        correction = Correction.between(_balanced_mean(X, y), self.target)
        self._fitted = _centred(self.scorer, correction, X, y)
        return self

    def export(self) -> Scorer:
        return self._fitted


@dataclass(frozen=True, eq=False)
class _Pool:
    """The first instrument's prepared spectra."""

    features: NDArray[np.floating]
    is_tumour: NDArray[np.bool_]
    patient: NDArray[np.intp]
    """As the new study numbers them. Patients that it lacks come after its own."""
    shared: NDArray[np.bool_]

    @classmethod
    def of(cls, first: Study, new: Study, chain: Chain) -> Self:
        first.require_prepared(features := first.prepare(chain), chain)
        theirs, ours = (patient_ids(s.spectra, s.rows, required=False) for s in (first, new))
        numbers = dict(zip(ours[ours != ""].tolist(), new.patient[ours != ""], strict=True))
        patient = np.array([numbers.get(name, -1) for name in theirs.tolist()])
        others = new.patient.max() + 1 + first.patient
        return cls(features, first.is_tumour, np.where(patient < 0, others, patient), patient >= 0)


@dataclass(eq=False)
class _Pooled:
    """An estimator that also learns from the pool, corrected to look like its own rows."""

    estimator: Estimator
    pool: _Pool

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        pool = self.pool
        # A patient who was measured on both instruments is held out of both.
        kept = ~pool.shared | np.isin(pool.patient, groups)
        kept &= np.unique(pool.is_tumour[kept]).size == 2
        rows, is_tumour = pool.features[kept], pool.is_tumour[kept]
        if kept.any():
            rows = Correction.between(_balanced_mean(rows, is_tumour), _balanced_mean(X, y))(rows)
        patient = np.unique(np.append(groups, pool.patient[kept]), return_inverse=True)[1]
        self.estimator.fit(np.vstack([X, rows]), np.append(y, is_tumour), groups=patient)
        self._fitted = _centred(self.estimator.export(), None, X, y)
        return self

    def export(self) -> Scorer:
        return self._fitted
