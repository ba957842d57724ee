"""Training in nested patient folds: nothing that is fitted ever sees the rows it is judged on."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ..protocol import Modality
from ..spectra import InputError, Progress, Spectra, no_progress
from ..spectra.preprocessing import Chain
from .decision import MAX_FALSE_ALARMS, MAX_MISSED, Assessment, Band
from .folds import patient_folds
from .gate import Gate, gate_steps
from .intake import Intake
from .method import Method, find_method
from .model import Model, Provenance, average_examples, size_counts
from .preparations import preparation_steps, with_features
from .study import Study
from .validation import Validation

_STUDY_OPTIONS = ("assume_independent", "folds", "seed", "wavenumbers_cm1", "range_cm1")
_SIZE_WARNING = (
    "Scores depend on a spectrum's overall size, not only its shape. Keep the power, exposure and "
    "units of the training spectra."
)


def train(
    spectra: Spectra,
    *,
    modality: Modality | str,
    tumour: Iterable[str] | str,
    non_tumour: Iterable[str] | str,
    **options: Any,
) -> Model:
    """Check labelled spectra and train on them, with the options of `Study.of` or `train_study`."""
    checks = {name: options.pop(name) for name in _STUDY_OPTIONS if name in options}
    study = Study.of(spectra, modality=modality, tumour=tumour, non_tumour=non_tumour, **checks)
    return train_study(study, **options)


def train_study(
    study: Study,
    method: str | Method = "auto",
    *,
    preparation: str | None = None,
    features: str = "spectrum",
    max_missed: float = MAX_MISSED,
    max_false_alarms: float = MAX_FALSE_ALARMS,
    bench_only: str = "",
    jobs: int = -1,
    progress: Progress = no_progress,
) -> Model:
    """Validate the whole procedure by patient, then fit it to all of `study`.

    `preparation` replaces the method's own. `jobs` is the number of cores, or -1 for all.
    """
    if not (0 <= max_missed <= 0.5 and 0 <= max_false_alarms <= 0.5):
        raise InputError("An error ceiling is a share. Give one from 0 to 0.5.")
    method = find_method(method) if isinstance(method, str) else method
    x, y, modality, tumour = study.spectra.x, study.spectra.y, study.modality, study.is_tumour
    steps = (
        preparation_steps(preparation, x, modality) if preparation else method.steps(x, modality)
    )
    chain = Chain(with_features(steps, features, x, modality), x)
    gate_chain = Chain(gate_steps(x, modality), x)
    prepared, gate_rows = study.prepare(chain), study.prepare(gate_chain)

    def fit(rows: NDArray) -> Any:
        estimator = method.estimator(chain.x, modality)
        estimator.fit(prepared[rows], tumour[rows].astype(int), groups=study.patient[rows])
        return estimator.export()

    def score(held: NDArray) -> NDArray:
        return fit(~held)(prepared[held])

    def fit_gate(rows: NDArray) -> Gate:
        return Gate.fit(y[rows], study.patient[rows], gate_chain, modality)

    everyone = np.ones(tumour.size, dtype=bool)
    outer = [study.fold == k for k in np.unique(study.fold)]
    inner = [_inner_folds(study, held) for held in outer]
    tasks = {"scorer": partial(fit, everyone), "gate": partial(fit_gate, everyone)}
    for held, parts in zip(outer, inner, strict=True):
        tasks |= {_key(rows): partial(score, rows) for rows in (held, *(held | p for p in parts))}
        tasks[f"gate {_key(held)}"] = partial(fit_gate, ~held)
    done = _run(tasks, jobs, lambda count: progress(f"Training {method.name}", count, len(tasks)))

    examples = average_examples(y, tumour)
    sized = size_counts(done["scorer"], chain, examples)
    ceilings = max_missed, max_false_alarms
    scores, bands = np.empty(tumour.size), []
    outcomes, reasons = np.zeros((2, tumour.size), dtype=np.uint8)
    for held, parts in zip(outer, inner, strict=True):
        nested = np.full(tumour.size, np.nan)
        for part in parts:
            nested[part] = done[_key(held | part)][part[held | part]]
        bands.append(Band.from_held_out(nested, tumour, *ceilings))
        checks = done[f"gate {_key(held)}"].check(y[held], gate_rows[held], sized)
        found = Assessment.decide(done[_key(held)], bands[-1], *checks)
        scores[held], outcomes[held], reasons[held] = found.scores, found.outcomes, found.reasons
    validation = Validation(study, scores, outcomes, reasons, tuple(bands), max_missed)
    provenance = Provenance(
        method=method.name,
        tumour_labels=study.tumour_labels,
        non_tumour_labels=study.non_tumour_labels,
        simulated=study.spectra.simulated,
        assume_independent=study.assume_independent,
        bench_only=bench_only,
        validation=validation.values,
        warnings=(*validation.warnings, *([_SIZE_WARNING] if sized else [])),
    )
    return Model(
        provenance,
        Intake(modality, x, study.spectra.corrections),
        chain.steps,
        done["scorer"],
        Band.from_held_out(scores, tumour, *ceilings),
        gate_chain.steps,
        done["gate"],
        examples,
        validation,
    )


def _inner_folds(study: Study, held: NDArray) -> list[NDArray]:
    """Masks that split the patients outside `held`, to set that fold's thresholds."""
    fold = study.fold.copy()
    # Where the other outer folds will do, a fit without folds i and j serves both i and j.
    if not 5 <= fold.max() + 1 <= 10:
        fold[~held] = patient_folds(study.is_tumour[~held], study.patient[~held])
    return [(fold == k) & ~held for k in np.unique(fold[~held])]


def _key(rows: NDArray) -> str:
    return np.packbits(rows).tobytes().hex()


def _run(tasks: dict[str, Callable], jobs: int, report: Callable[[int], None]) -> dict[str, Any]:
    """Threads share the spectra and start at once, and the numerical work releases the GIL."""
    results = {}
    report(0)
    with threadpool_limits(1):
        parallel = Parallel(jobs, prefer="threads", return_as="generator")
        for name, result in zip(tasks, parallel(delayed(t)() for t in tasks.values()), strict=True):
            results[name] = result
            report(len(results))
    return results
