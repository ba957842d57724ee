"""The Spectra type: any number of spectra on one ascending axis."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

_PER_SPECTRUM_TEXT = ("sample_ids", "patients", "labels")


@dataclass(frozen=True, eq=False)
class Spectra:
    """`x` is (points,), strictly ascending; `y` is (spectra, points) and may hold NaN.

    On entry, points without an x are dropped, the rest are sorted, and repeats of one x are
    averaged. An axis that is already ascending leaves `y` uncopied, so it may be memory-mapped.
    """

    x: NDArray[np.float64]
    y: NDArray[np.floating]
    _: KW_ONLY
    x_unit: str = "cm-1"
    y_quantity: str = "unknown"
    modality: str | None = None
    sample_ids: Sequence[str] | None = None
    patients: Sequence[str] | None = None
    labels: Sequence[str] | None = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """A table's other columns of text, such as site or date, with one value a spectrum."""
    positions: NDArray[np.float64] | None = None
    """(spectra, 2): x and y of each pixel of a map, in `position_unit`."""
    position_unit: str = "pixel"
    corrections: tuple[str, ...] | None = None
    """What has been applied, such as "dark" and "response"; None when the source does not say."""
    simulated: bool = False
    meta: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        x = np.asarray(self.x, dtype=np.float64)
        y = np.atleast_2d(self.y)
        if y.dtype.kind != "f":
            y = y.astype(np.float64)
        if x.ndim != 1 or y.ndim != 2 or y.shape[1] != x.size:
            raise InputError(
                f"x has shape {x.shape} and y {y.shape}. Give x as (points,) and y as "
                "(spectra, points)."
            )
        if not (x.size and (x[1:] > x[:-1]).all() and np.isfinite(x[0] + x[-1])):
            x, y = _ascending(x, y)
        object.__setattr__(self, "x", x)
        object.__setattr__(self, "y", y)
        for name in (*_PER_SPECTRUM_TEXT, "positions"):
            values = getattr(self, name)
            if values is not None and len(values) != len(y):
                raise InputError(f"{len(y)} spectra have {len(values)} {name}. Give one each.")

    def __len__(self) -> int:
        return len(self.y)

    def with_warning(self, text: str) -> Self:
        """With one more remark in `meta["warnings"]`, which commands print."""
        return replace(self, meta={**self.meta, "warnings": (*self.meta.get("warnings", ()), text)})

    def take(self, rows: ArrayLike | slice) -> Self:
        """The chosen spectra, by slice, indices or mask, with their ids and positions."""
        index = np.atleast_1d(np.arange(len(self))[rows])  # pyright: ignore
        chosen: dict[str, Any] = {
            name: tuple(values[row] for row in index)
            for name in _PER_SPECTRUM_TEXT
            if (values := getattr(self, name)) is not None
        }
        chosen["columns"] = {
            name: tuple(values[row] for row in index) for name, values in self.columns.items()
        }
        if self.positions is not None:
            chosen["positions"] = self.positions[index]
        return replace(self, y=self.y[rows if isinstance(rows, slice) else index], **chosen)


def _ascending(x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
    usable = np.flatnonzero(np.isfinite(x))
    if not usable.size:
        raise InputError("No point has a finite x. Give an axis with at least one value.")
    if usable.size == x.size and (x[1:] < x[:-1]).all():
        return x[::-1].copy(), y[:, ::-1]  # a view, so that a mapped cube stays on disk
    order = usable[np.argsort(x[usable], kind="stable")]
    unique, starts, counts = np.unique(x[order], return_index=True, return_counts=True)
    return unique, (np.add.reduceat(y[:, order], starts, axis=1) / counts).astype(y.dtype)
