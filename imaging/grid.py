"""Putting a map's spectra on a grid of pixels, from stage positions that may jitter or skip."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..spectra import InputError, Spectra

MAX_SIDE = 16_000
MAX_CELLS = 40_000_000


@dataclass(frozen=True, eq=False)
class Grid:
    positions: NDArray[np.float64]
    """x and y of each spectrum, as the pictures' axes show them."""
    cells: NDArray[np.intp]
    """Column and row of each spectrum."""
    size: tuple[int, int]
    """Columns and rows."""
    origin: NDArray[np.float64]
    pitch: NDArray[np.float64]
    unit: str

    @classmethod
    def of(cls, spectra: Spectra, width: int | None = None) -> Self:
        """`width` lays the spectra out row by row, whatever positions they have."""
        positions, unit = spectra.positions, spectra.position_unit
        planned = spectra.meta.get("map_shape")
        if width:
            row, column = np.divmod(np.arange(len(spectra)), width)
            positions, unit, planned = np.column_stack([column, row]) * 1.0, "pixel", None
        if len(spectra) < 2:
            raise InputError("One spectrum makes no image. Give a map, or use `margent show`.")
        if positions is None or not (np.abs(positions) < 1e100).all():
            raise InputError(
                "The file does not say where each spectrum was measured. Add x and y columns, or "
                "give --width if the spectra run row by row."
            )
        positions = _straightened(positions)
        nearest = _nearest_distance(positions)
        columns, rows = (_levels(values, nearest) for values in positions.T)
        cells = np.column_stack([columns[0], rows[0]])
        origin, pitch = np.transpose([columns[1:], rows[1:]])
        pitch = np.where(pitch > 0, pitch, pitch.max())
        size = cells.max(axis=0) + 1
        if planned and (size <= planned).all():  # an interrupted map keeps its planned frame
            before = (planned - size) * (cells[0] > cells[-1])
            cells, origin, size = cells + before, origin - before * pitch, np.array(planned)
        if size.max() > MAX_SIDE or size.prod() > min(MAX_CELLS, 10_000 + 200 * len(cells)):
            raise InputError(
                f"{len(cells):,} spectra would need a picture of {size[0]:,} x {size[1]:,} pixels. "
                "Check the positions for a stray value, or split the map."
            )
        flat = cells @ [1, size[0]]
        if (counts := np.bincount(flat)).max() > 1:
            x, y = positions[np.argmax(counts[flat])]
            raise InputError(
                f"{counts.max()} spectra fall on the pixel at x={x:g}, y={y:g}. Give one plane of "
                "one map, or --width to lay the spectra out in file order."
            )
        return cls(positions, cells, (int(size[0]), int(size[1])), origin, pitch, unit)

    def paint(self, values: NDArray, fill: object) -> NDArray:
        """(rows, columns, ...) from one value a spectrum, with `fill` where none was measured."""
        image = np.full((*self.size[::-1], *values.shape[1:]), fill, values.dtype)
        image[self.cells[:, 1], self.cells[:, 0]] = values
        return image

    def within(self, corner: tuple[float, float], opposite: tuple[float, float]) -> NDArray:
        """The spectra of a rectangle. Both corner pixels are included."""
        low, high = np.sort([self._cell(corner), self._cell(opposite)], axis=0)
        (left, top), (right, bottom) = np.maximum([low, high + 1], 0).astype(int)
        rows = self._spectrum_at[top:bottom, left:right]
        return np.sort(rows[rows >= 0])

    @cached_property
    def _spectrum_at(self) -> NDArray[np.intp]:
        return self.paint(np.arange(len(self.cells)), -1)

    def _cell(self, place: tuple[float, float]) -> NDArray:
        cell = (np.array(place) - self.origin) / self.pitch
        if not ((cell >= -1) & (cell <= self.size)).all():
            far = self.origin + (np.array(self.size) - 1) * self.pitch
            raise InputError(
                f"x={place[0]:g}, y={place[1]:g} is off the map, which spans x={self.origin[0]:g} "
                f"to {far[0]:g} and y={self.origin[1]:g} to {far[1]:g}. Read places off the "
                "pictures' axes."
            )
        return np.rint(cell)


def _straightened(positions: NDArray) -> NDArray:
    """A slanting line scan becomes one row, with x the distance along it."""
    offsets = positions - positions[0]
    far = offsets[np.argmax(np.abs(offsets).sum(axis=1))]
    length = np.hypot(*far)
    if not far.all() or np.abs(offsets @ [far[1], -far[0]]).max() > 1e-4 * length**2:
        return positions
    return np.column_stack([offsets @ far / length, np.zeros(len(offsets))])


def _nearest_distance(positions: NDArray) -> float:
    """The usual distance from a spectrum to its neighbour, judged from a few."""
    places = positions[:, 0] + 1j * positions[:, 1]
    gaps = (np.abs(places - place) for place in places[:: -(-len(places) // 9)])
    return float(np.median([np.min(gap, where=gap > 0, initial=np.inf) for gap in gaps]))


def _levels(values: NDArray, nearest: float) -> tuple[NDArray, float, float]:
    """Each value's index along one side, where index 0 lies, and the step."""
    distinct, which = np.unique(values, return_inverse=True)
    level = np.r_[0, np.cumsum(np.diff(distinct) > 0.3 * nearest)][which]
    centres = np.bincount(level, values) / np.bincount(level)
    if np.abs(values - centres[level]).max() > nearest / 2:  # turned or scattered: no columns
        step = 0.6 * nearest
        return np.rint((values - distinct[0]) / step).astype(np.intp), distinct[0], step
    if centres.size == 1:
        return level, centres[0], 0.0
    gaps = np.diff(centres)
    steps = np.clip(np.rint(gaps / np.quantile(gaps, 0.4, method="lower")), 1, 1e9)
    index = np.r_[0, np.cumsum(steps)].astype(np.intp)
    return index[level], centres[0], np.ptp(centres) / index[-1]
