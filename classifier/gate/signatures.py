"""Fixed limits on heavy blood, char and dye, which no training set can widen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...protocol import Modality, Reason
from ...spectra.jit import kernel
from ...spectra.preprocessing import is_dense
from ...spectra.preprocessing.axis import within
from ..model.decision import REASONS
from . import contaminants
from .contaminants import Bands, shape_of

# Blood raises amide III at 1305 cm-1 and hides the phosphate and collagen band beside it.
_BLOOD_OVER_TISSUE = ((1305, 50, 1.0), (1240, 45, -1.0))
_FAT = ((1098, 25, 0.35), (1118, 18, 0.3), (1160, 45, 0.65), (1238, 35, 0.3), (1744, 20, 1.0))
_WIDEST_STEP_CM1 = 25
_GLOW_DETAIL_CM1 = 120


@dataclass(frozen=True, eq=False)
class Likeness:
    """The cosine between a pattern and a stretch of a spectrum, with a baseline off both."""

    start: int
    baselines: NDArray[np.float64]
    """(points, baselines), orthonormal."""
    pattern: NDArray[np.float64]
    """(points, 1); or several orthonormal shapes, any mixture of which counts."""
    limit: float

    @cached_property
    def _directions(self) -> NDArray:
        return np.ascontiguousarray(np.hstack([self.pattern, self.baselines]).T)

    def __call__(self, rows: NDArray) -> NDArray[np.float64]:
        if not 0 <= self.start <= rows.shape[1] - len(self.pattern):  # the loop would not notice
            raise ValueError("A contaminant's pattern lies outside the spectrum.")
        rows = np.ascontiguousarray(rows, np.float64)
        return _cosines(rows, self.start, self._directions, self.pattern.shape[1])


@kernel
def _cosines(rows: NDArray, start: int, directions: NDArray, shapes: int) -> NDArray:
    """The first `shapes` directions are a pattern, and the rest baselines. NaN if a row is flat."""
    cosines = np.empty(len(rows))
    for i in range(len(rows)):
        stretch = rows[i, start : start + directions.shape[1]]
        squares = first = in_pattern = in_baselines = 0.0
        for j in range(stretch.size):
            squares += stretch[j] * stretch[j]
        for k in range(len(directions)):
            direction, along = directions[k], 0.0
            for j in range(stretch.size):
                along += stretch[j] * direction[j]
            if k < shapes:
                first, in_pattern = along, in_pattern + along * along
            else:
                in_baselines += along * along
        size = np.sqrt(max(squares - in_baselines, 1e-10 * squares))
        cosines[i] = (first if shapes == 1 else np.sqrt(in_pattern)) / size
    return cosines


@dataclass(frozen=True, eq=False)
class Signature:
    """A contaminant is heavy where each likeness is over its limit. The first measures it."""

    reason: str
    likenesses: tuple[Likeness, ...]

    @property
    def code(self) -> int:
        return REASONS.index(Reason(self.reason))

    def rows_above(self, rows: NDArray, level: float) -> NDArray[np.intp]:
        """Those that show it, with `level` in place of the first likeness's limit."""
        first, *others = self.likenesses
        found = np.flatnonzero(first(rows) > level)
        for likeness in others:
            found = found[likeness(rows[found]) > likeness.limit] if found.size else found
        return found


def heavy_contaminants(signatures: tuple[Signature, ...], rows: NDArray) -> NDArray[np.uint8]:
    """A reason code for each spectrum that the gate has prepared; 0 where there is none."""
    codes = np.zeros(len(rows), dtype=np.uint8)
    for signature in signatures:
        codes[signature.rows_above(rows, signature.likenesses[0].limit)] = signature.code
    return codes


def signatures_for(x: NDArray, modality: Modality, examples: NDArray) -> tuple[Signature, ...]:
    """Those that the axis can show. `examples` are unprepared spectra of the same kind."""
    if modality == Modality.RAMAN:
        span = (max(x[0], 600), min(x[-1], 1800))
        if not (is_dense(x) and span[0] <= 1100 and span[1] >= 1650):
            return ()
        wanted = [
            (Reason.BLOOD, _likeness(x, span, 5, contaminants.RAMAN_BLOOD, 0.75)),
            (Reason.CHAR, _likeness(x, span, 5, contaminants.RAMAN_CHAR, 0.85)),
            (Reason.DYE, _likeness(x, span, 5, contaminants.RAMAN_DYE, 0.7)),
            (Reason.DYE, _glow(x, span)),
        ]
    elif np.median(examples.mean(axis=1) - 0.25 * examples.std(axis=1)) < 0:
        return ()  # derivatives, whose bands may point either way
    else:
        span = (1000, 1350)
        wanted = [
            (
                Reason.BLOOD,
                _likeness(x, span, 2, contaminants.HAEMOGLOBIN, 0.02),
                _likeness(x, (1180, 1350), 1, _BLOOD_OVER_TISSUE, -0.5),
            ),
            (Reason.CHAR, _likeness(x, (1000, 1750), 2, contaminants.INFRARED_CHAR, 0.7)),
            (Reason.DYE, _likeness(x, (1000, 1650), 2, contaminants.INFRARED_DYE, 0.6)),
            (
                Reason.DYE,
                _likeness(x, span, 2, contaminants.INK, 0.8),
                # Fat is an ester too. Its carbonyl band tells the two apart best.
                _likeness(x, (1700, 1780), 1, contaminants.INK, 0.0, rather_than=_FAT)
                or _likeness(x, span, 2, contaminants.INK, 0.0, rather_than=_FAT),
            ),
        ]
    return tuple(
        Signature(str(reason), tuple(filter(None, each))) for reason, *each in wanted if all(each)
    )


def _polynomials(x: NDArray, span: tuple[float, float], order: int) -> NDArray | None:
    """Orthonormal on the points within `span`, unless those leave a gap in it."""
    points = x[within(x, span)]
    if np.diff([span[0], *points, span[1]]).max() > _WIDEST_STEP_CM1 or points.size < 2 * (
        order + 2
    ):
        return None
    return np.linalg.qr(np.polynomial.legendre.legvander(np.interp(points, span, (-1, 1)), order))[
        0
    ]


def _likeness(
    x: NDArray,
    span: tuple[float, float],
    order: int,
    bands: Bands,
    limit: float,
    rather_than: Bands | None = None,
) -> Likeness | None:
    if (baselines := _polynomials(x, span, order)) is None:
        return None

    def unit(shape: NDArray) -> NDArray:
        shape = shape - baselines @ (baselines.T @ shape)
        return shape / np.linalg.norm(shape)

    part = within(x, span)
    pattern = unit(shape_of(bands, x[part]))
    if rather_than:
        pattern = unit(pattern - unit(shape_of(rather_than, x[part])))
    return Likeness(part.start, baselines, pattern[:, None], limit)


def _glow(x: NDArray, span: tuple[float, float]) -> Likeness | None:
    """Fluorescent dye leaves broad waves once the baseline is off, and next to no bands."""
    waves = _polynomials(x, span, round((span[1] - span[0]) / _GLOW_DETAIL_CM1))
    if waves is None:
        return None
    return Likeness(within(x, span).start, waves[:, :1].copy(), waves[:, 1:].copy(), 0.96)
