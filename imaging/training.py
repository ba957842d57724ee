"""A linear SVM from labelled rectangles, validated by leaving one case out at a time."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ..classifier import LinearScorer, Model, Study
from ..classifier.equation.equation import contributions
from ..classifier.gate.screen import Screen, count_causes
from ..classifier.methods.svm.linear_solver import fit_linear_svm
from ..classifier.model.decision import Ceilings
from ..classifier.model.input_spec import InputSpec
from ..classifier.training import metrics
from ..classifier.training.learner import Fit, PreparedStudy
from ..classifier.training.validator import validated_model
from ..protocol import Modality
from ..spectra import InputError, Progress, Spectra, no_progress
from ..spectra.wording import counted
from .library import Library, Section, build_library, common_input_spec, open_sections, unprepared
from .rectangles import Rectangle
from .tiles import run, sample_rows, tile_slices

_LOSS_WEIGHT = 20.0
"""The default c times the number of pixels: more pixels of one tissue are no more evidence."""
_ROUGH_PIXELS = 12_000
_VALIDATED_PIXELS = 6000
_SCREENING_PIXELS = 2000
_FEWEST_PIXELS = 20
_BENCH_ONLY = "It was trained on images of sections, and its weights do not carry over to a probe."


@dataclass(frozen=True, eq=False)
class MapTraining:
    """The arrays follow the usable labelled pixels."""

    model: Model
    cases: tuple[str, ...]
    case: NDArray[np.intp]
    is_positive: NDArray[np.bool_]
    held_out: NDArray[np.float64]
    """Each pixel's score from the fit that never saw its case."""
    contributions: NDArray
    """(cases + 1, points): the Decision Contribution Spectrum of each fold, then of the model."""
    unusable: int
    """The number of pixels that were empty, missing or saturated."""
    contaminated: dict[str, int]
    left_out: dict[str, int]
    """The number of rectangles with each other label."""

    @property
    def figures(self) -> dict[str, metrics.Figure]:
        """Of the same number of pixels from each class of each case."""
        assert self.model.validation is not None
        return self.model.validation.figures

    def by_case(self) -> list[dict[str, Any]]:
        """Errors are counted at a score of 0, as in the liver paper."""
        wrong, positive = (self.held_out > 0) != self.is_positive, self.is_positive
        tallies = {"pixels": np.ones(wrong.size), "positive": positive, "errors": wrong}
        tallies["missed"] = positive & (self.held_out < self.model.thresholds.low)
        counts = {name: np.bincount(self.case, hits).astype(int) for name, hits in tallies.items()}
        return [
            {"case": name, **{key: int(values[k]) for key, values in counts.items()}}
            | {"error_rate": float(counts["errors"][k] / counts["pixels"][k])}
            for k, name in enumerate(self.cases)
        ]


def train_on_maps(
    rectangles: Sequence[Rectangle],
    *,
    modality: Modality | str,
    positive: Iterable[str],
    negative: Iterable[str],
    preparation: str = "normalised",
    range_cm1: tuple[float, float] | None = None,
    c: float | None = None,
    assume_independent: bool = False,
    screen: bool = True,
    width: int | None = None,
    reading: Mapping[str, Any] | None = None,
    scratch: Path | None = None,
    progress: Progress = no_progress,
    **ceilings: float,
) -> MapTraining:
    """High scores stand for the `positive` labels. A large library is written under `scratch`."""
    sides, limits = (tuple(positive), tuple(negative)), Ceilings(**ceilings)
    chosen, side, left_out = _classes(rectangles, *sides)
    names = _case_names(chosen, assume_independent)
    _require_both_classes(np.array(names), side, {})
    sections = open_sections(chosen, side, modality, width, reading or {})
    input_spec = common_input_spec(sections, range_cm1)
    chain = sections[0].pixels.chain(preparation, input_spec.x)
    owner = np.concatenate([section.rectangle for section in sections])
    found = _screen(sections, input_spec, np.array(names)[owner]) if screen else None
    with tempfile.TemporaryDirectory(prefix="margent-", dir=scratch) as folder:
        library, usable, causes = build_library(
            sections, input_spec, chain, found, Path(folder), progress
        )
        seen = np.unique(owner[usable])
        _require_both_classes(np.array(names)[seen], side[seen], count_causes(causes))
        cases = tuple(dict.fromkeys(names[k] for k in seen))
        numbers = np.array([cases.index(name) if name in cases else -1 for name in names])
        case, is_positive = np.where(usable, numbers[owner], -1), side[owner]
        fit = partial(_fit, library, case, is_positive, c)
        # A rough fit to a few pixels saves each fold steps, and changes no fold's answer.
        few = np.zeros(case.size, bool)
        few[_balanced_sample(case, is_positive, _ROUGH_PIXELS)] = True
        with threadpool_limits(1):
            start = _svm(library, np.where(few, case, -1), is_positive, c, None)
        folds = range(len(cases) + 1)  # the last leaves out no one
        fits = list(run(partial(fit, start), folds, len(folds), "Leaving out cases", progress))
    held_out = np.full(case.size, np.nan)
    for number, (_, scores, _) in enumerate(fits):
        held_out[case == number] = scores

    # The same number from each class of each case, so that a large section sets no threshold alone.
    even = _balanced_sample(case, is_positive, _VALIDATED_PIXELS)
    if even.size < _FEWEST_PIXELS:
        raise InputError(f"Only {even.size} pixels are usable. Mark {_FEWEST_PIXELS} or more.")
    study = Study(
        spectra=Spectra(
            input_spec.x,
            unprepared(sections, input_spec, even),
            corrections=input_spec.corrections,
            simulated=any(section.spectra.simulated for section in sections),
        ),
        modality=input_spec.modality,
        tumour_labels=sides[0],
        non_tumour_labels=sides[1],
        rows=even,
        is_tumour=is_positive[even],
        patient=case[even],
        fold=case[even],
        left_out=left_out,
        repeats=0,
        assume_independent=assume_independent,
        screened=screen,
        contaminated=count_causes(causes),
    )
    learner = _CaseLearner(
        PreparedStudy.of(study, chain.steps),
        tuple(scorer for scorer, _, _ in fits),
        c and c * usable.sum() / even.size,
    )
    return MapTraining(
        validated_model(learner, limits, bench_only=_BENCH_ONLY, progress=progress),
        cases,
        case[usable],
        is_positive[usable],
        held_out[usable],
        np.array([shares for _, _, shares in fits]),
        int(np.count_nonzero(~usable & (causes == 0))),
        study.contaminated,
        left_out,
    )


@dataclass(frozen=True, eq=False)
class _CaseLearner:
    """Its study is a sample of the pixels. Only fits that set a fold's thresholds rest on that."""

    prepared: PreparedStudy
    on_every_pixel: tuple[LinearScorer, ...]
    """Without each case in turn, and then with all."""
    c: float | None
    name = "linear-svm"

    @property
    def study(self) -> Study:
        return self.prepared.study

    def fit(self, rows: NDArray[np.bool_]) -> Fit:
        case, library = self.study.patient, Library(self.prepared.features)
        absent = np.unique(case[~rows])
        if absent.size < 2:
            return Fit(self.prepared, rows, self.on_every_pixel[absent[0] if absent.size else -1])
        used = np.where(rows, case, -1)
        return Fit(self.prepared, rows, _svm(library, used, self.study.is_tumour, self.c, None))


def _screen(sections: Sequence[Section], input_spec: InputSpec, case: NDArray) -> Screen | None:
    """`case` is given for each of the sections' rows."""
    chosen = sample_rows(case.size, _SCREENING_PIXELS)
    y = unprepared(sections, input_spec, chosen)
    if not (usable := np.isfinite(y).all(axis=1)).any():
        return None
    return Screen.fit(input_spec.x, y[usable], case[chosen[usable]], input_spec.modality)


def _classes(
    rectangles: Sequence[Rectangle], positive: Sequence[str], negative: Sequence[str]
) -> tuple[list[Rectangle], NDArray[np.bool_], dict[str, int]]:
    sides = {_key(label): True for label in positive}
    if both := sides.keys() & map(_key, negative):
        raise InputError(f"{', '.join(sorted(both))} is in both classes. Give it to one.")
    sides |= {_key(label): False for label in negative}
    present = {_key(rectangle.label) for rectangle in rectangles}
    if unknown := [label for label in (*positive, *negative) if _key(label) not in present]:
        known = ", ".join(sorted({rectangle.label for rectangle in rectangles}))
        raise InputError(f"No rectangle is labelled {unknown[0]!r}. Choose from: {known}.")
    chosen = [rectangle for rectangle in rectangles if _key(rectangle.label) in sides]
    others = Counter(r.label for r in rectangles if _key(r.label) not in sides)
    return chosen, np.array([sides[_key(r.label)] for r in chosen]), dict(others)


def _key(label: str) -> str:
    return " ".join(label.casefold().split())


def _case_names(rectangles: Sequence[Rectangle], assume_independent: bool) -> list[str]:
    if assume_independent:
        return [f"{r.file.name}, rectangle {k + 1}" for k, r in enumerate(rectangles)]
    if blank := [rectangle for rectangle in rectangles if not rectangle.case]:
        raise InputError(
            f"The rectangle on line {blank[0].line} has no case. Fill in the case column with the "
            "patient, or give --assume-independent."
        )
    return [rectangle.case for rectangle in rectangles]


def _require_both_classes(names: NDArray, side: NDArray, contaminated: dict[str, int]) -> None:
    for which, members in (("first", side), ("second", ~side)):
        if (count := np.unique(names[members]).size) < 2:
            raise InputError(
                f"The {which} class has usable pixels in {count} case(s), and leaving one out "
                "needs two. Mark it in another case or, to leave out one rectangle at a time, "
                "mark it twice and give --assume-independent."
                + "".join(
                    f" Found {cause} in {counted(n, 'pixel')} (see --no-screen)."
                    for cause, n in contaminated.items()
                )
            )


def _balanced_sample(case: NDArray, is_positive: NDArray, limit: int) -> NDArray[np.intp]:
    group = np.where(case >= 0, 2 * case + is_positive, -1)
    members = [np.flatnonzero(group == k) for k in np.unique(group[group >= 0])]
    each = max(1, limit // len(members))
    return np.sort(np.concatenate([rows[sample_rows(rows.size, each)] for rows in members]))


def _svm(
    library: Library,
    case: NDArray,
    is_positive: NDArray,
    c: float | None,
    start: LinearScorer | None,
) -> LinearScorer:
    """Of the pixels whose case is not -1."""
    used, weights = case >= 0, np.zeros(case.size)
    for members in (used & is_positive, used & ~is_positive):  # classes, and cases, weigh alike
        sizes = np.bincount(case[members])
        weights[members] = used.sum() / 2 / np.count_nonzero(sizes) / sizes[case[members]]
    c = c or _LOSS_WEIGHT / int(used.sum())
    return fit_linear_svm(library.rows, is_positive, c=c, weights=weights, start=start)


def _fit(
    library: Library,
    case: NDArray,
    is_positive: NDArray,
    c: float | None,
    start: LinearScorer,
    left_out: int,
) -> tuple[LinearScorer, NDArray, NDArray]:
    """The equation, its scores for the case left out, and its contribution spectrum."""
    rows, used = library.rows, np.where(case == left_out, -1, case)
    scorer = _svm(library, used, is_positive, c, start)
    held = np.flatnonzero(case == left_out)
    scores = [scorer(rows[held[part]]) for part in tile_slices(held.size, rows.shape[1])]
    some = _balanced_sample(used, is_positive, 10_000)
    means = (rows[some[is_positive[some] == side]].mean(axis=0, dtype=float) for side in (1, 0))
    return scorer, np.concatenate([[], *scores]), contributions(scorer, *means)
