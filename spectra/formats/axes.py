"""Telling an axis from a spectrum by its shape, whatever the file calls it."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .stored import Stored

_LEAST_POINTS = 8
_FIRST_LOOK = 4096
_MOST_STRAYS = 3
_SEPARATELY = "Save each spectrum as a file of its own, and read the folder"


def steps_evenly(values: NDArray) -> bool:
    """Whether they only rise or only fall, in steps that change no more than a grating's do."""
    if values.size > _FIRST_LOOK and not _one_way(_steps(values[:_FIRST_LOOK])):
        return False  # a whole column of a mapped file is slow to read
    steps = _steps(values)
    if steps.size < _LEAST_POINTS - 1 or not _one_way(steps):
        return False
    small, large = np.sort(np.abs(steps))[[steps.size // 10, -1 - steps.size // 10]]
    return bool(large < 4 * small)


def _steps(values: NDArray) -> NDArray[np.float64]:
    return np.diff(values[np.isfinite(values)].astype(np.float64))


def _one_way(steps: NDArray) -> bool:
    return bool((steps > 0).all() or (steps < 0).all())


def is_axis(values: NDArray) -> bool:
    """Pixels, nm and cm-1 all pass 50 or count in ones, where a smooth absorbance does neither."""
    return steps_evenly(values) and bool(
        np.nanmax(values) > 50 or (np.abs(np.diff(values)) == 1).all()
    )


def without_strays(x: NDArray) -> slice | None:
    """The axis among these values, less any at its ends that are a header's or a position's."""
    if not steps_evenly(x[_MOST_STRAYS:-_MOST_STRAYS]):
        return None

    def strays(values: NDArray) -> int:
        steps = np.diff(values[: _MOST_STRAYS + _LEAST_POINTS])
        ratios = steps[:_MOST_STRAYS] / np.median(steps[_MOST_STRAYS:])
        odd = np.flatnonzero((ratios < 0) | (ratios > 6))
        return int(odd[-1]) + 1 if odd.size else 0

    return slice(strays(x), len(x) - strays(x[::-1]))


def separate_frames(stored: Stored) -> None:
    """An axis that starts again holds several spectra, which sorting would average into one."""
    x = stored.x
    if x is None or (steps := np.diff(x)).size < 3 or (steps > 0).all() or (steps < 0).all():
        return
    again = np.flatnonzero(x[1:] == x[0])
    points = int(again[0]) + 1 if again.size else len(x)
    if 1 < points < len(x) and not len(x) % points and (x.reshape(-1, points) == x[:points]).all():
        if len(stored.y) > 1:
            raise InputError(
                f"Its axis starts again every {points} points, in a table of several spectra. "
                "Save each table as a file of its own, and read the folder."
            )
        _split(stored, points)
    elif _overlaps_itself(x[np.isfinite(x)]):
        raise InputError(
            "Its axis covers the same range more than once, with other values each time. If the "
            f"file was cut short, export it again. Otherwise: {_SEPARATELY.lower()}."
        )


def _split(stored: Stored, points: int) -> None:
    assert stored.x is not None
    stored.x, stored.y = stored.x[:points], stored.y.reshape(-1, points)
    count = len(stored.y)
    stored.detector = {
        name: values.reshape(-1, points) if name == "raw" else values[:points]
        for name, values in stored.detector.items()
    }
    stored.columns = {
        name: tuple(texts) * count for name, texts in stored.columns.items() if name != "sample_id"
    }
    if len(titles := stored.meta.pop("section_titles", ())) == count and all(titles):
        stored.columns["sample_id"] = titles
    stored.positions = None
    stored.meta.pop("axis_text", None)


def _overlaps_itself(x: NDArray) -> bool:
    """Stitched windows may overlap a little, and rows may be shuffled. Neither is this."""
    unique, counts = np.unique(x, return_counts=True)
    moves = np.diff(x)[np.diff(x) != 0]
    if unique.size < 2:
        return False
    turns = np.count_nonzero(np.diff(np.sign(moves)))
    if not turns:  # a rounded header repeats values unevenly, and sorted frames evenly
        return bool(counts.min() == counts.max() > 1)
    if unique.size <= 0.6 * x.size:
        return True
    if turns > x.size / 4:
        return False
    interleaved = np.count_nonzero(np.abs(np.diff(np.argsort(x, kind="stable"))) > 1)
    starts_again = np.abs(moves).max() > 0.8 * np.ptp(x)
    return bool(interleaved > (2 if starts_again else x.size / 2))


def drop_repeated_axes(stored: Stored) -> None:
    """A copy of the axis among the spectra is dropped. Any other axis there is refused."""
    x, y = stored.x, stored.y
    if len(y) < 2 or y.shape[1] < 4:
        return
    rows = _steady_rows(y[:1000] if isinstance(y, np.memmap) else y)
    copies, others = [], []
    for row in rows.tolist():
        if x is not None and np.array_equal(y[row], x, equal_nan=True):
            copies.append(row)
        elif _is_another_axis(y[row], x):
            others.append(row)
            if len(others) > len(y) * 3 // 4:
                return  # every spectrum is a smooth ramp, so none stands out as an axis
    if others and len(others) + len(copies) < len(y):
        name = stored.columns["sample_id"][others[0]] if "sample_id" in stored.columns else ""
        values = y[others[0]][np.isfinite(y[others[0]])]
        raise InputError(
            f"What stands as spectrum {others[0] + 1}{f' ({name})' * bool(name)} runs steadily "
            f"from {values[0]:g} to {values[-1]:g}, so it is a separate x axis. {_SEPARATELY}; if "
            "it is no axis of a spectrum, delete it."
        )
    if 0 < len(copies) < len(y):
        kept = np.delete(np.arange(len(y)), copies)
        stored.y = y[kept]
        stored.columns = {
            name: tuple(texts[row] for row in kept.tolist())
            for name, texts in stored.columns.items()
        }
        stored.positions = None if stored.positions is None else stored.positions[kept]


def _steady_rows(y: NDArray) -> NDArray[np.intp]:
    """The rows that rise or fall at some sampled points. Most tables have few or none."""
    first = _MOST_STRAYS if y.shape[1] >= 2 * _LEAST_POINTS else 0
    last = y.shape[1] - 1 - first
    # Neighbours show noise, and points far apart show bands.
    places = np.union1d(first + np.arange(min(8, last - first)), np.linspace(first, last, 24) // 1)
    places = places.astype(int)
    rising = y[:, places[1]] > y[:, places[0]]
    rows = np.arange(len(y))
    for before, after in pairwise(places[1:]):
        steps = y[rows, after] - y[rows, before]
        steady = np.where(rising, steps > 0, steps < 0) | np.isnan(steps)
        rows, rising = rows[steady], rising[steady]
    return rows


def _is_another_axis(row: NDArray, x: NDArray | None) -> bool:
    inner = row[_MOST_STRAYS:-_MOST_STRAYS] if row.size >= 2 * _LEAST_POINTS else row
    if x is not None and np.abs(row - x).max() < 0.02 * np.ptp(x):
        return True
    return is_axis(inner)
