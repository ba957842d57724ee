"""Gates on raw frames that hold for every kind of spectroscopy.

Each comparison is written so that a NaN fails it.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..protocol import Check, Frames, NoResultError, Reason
from ..spectra.wording import counted

Array = NDArray[np.float64]

SIGMA_PER_MAD = 1.4826
# Noise alone passes this many standard deviations too rarely to matter, with room left for an
# estimate of the noise that is itself a little off.
SIGNIFICANT = 6.0


def require_whole(taken: Sequence[Frames]) -> None:
    """Every frame that was asked for is there, complete and finite."""
    if not taken:
        raise NoResultError(Reason.SHORT_FRAME, "No frames were taken. Repeat the measurement.")
    for frames in taken:
        shape = (getattr(frames.exposure, "frames", 1), frames.x.size)
        dark_shape = (getattr(frames.exposure, "dark_frames", len(frames.dark)), frames.x.size)
        if (frames.signal.shape, frames.saturated.shape) != (shape, shape) or (
            dark_shape[0] and frames.dark.shape != dark_shape
        ):
            raise NoResultError(
                Reason.SHORT_FRAME, "Part of a frame is missing. Check the instrument's cables."
            )
        if not (np.isfinite(frames.signal).all() and np.isfinite(frames.dark).all()):
            raise NoResultError(
                Reason.NOT_FINITE, "A frame holds values that are not numbers. Repeat."
            )


def require_fresh(taken: Sequence[Frames]) -> None:
    """Noise never repeats, so two equal frames are one buffered frame sent twice.

    A frame with one value throughout is left to the saturation and signal gates.
    """
    rows = [row for frames in taken for row in (*frames.dark, *frames.signal)]
    if len({row[:16].tobytes() for row in rows}) == len(rows):  # as a rule their starts differ
        return
    rows = [row for row in rows if np.ptp(row) > 0]
    if len({row.tobytes() for row in rows}) < len(rows):
        raise NoResultError(
            Reason.REPEATED_FRAME, "The detector sent the same frame twice. Call the technician."
        )


def require_unsaturated(saturated: NDArray[np.bool_]) -> None:
    """`saturated` is (frames, points), cut down to the points that the spectrum is made from."""
    if saturated.any():
        raise NoResultError(
            Reason.SATURATED,
            f"The signal was clipped at {counted(saturated.any(axis=0).sum(), 'point')}, in "
            f"{saturated.any(axis=1).sum()} of {counted(len(saturated), 'frame')}. "
            "Repeat the measurement.",
        )


def require_signal(what: str, value: float, minimum: float) -> None:
    """`what` names the value for the operator, such as "The signal-to-noise ratio"."""
    if not value >= minimum:
        raise NoResultError(
            Reason.LOW_SIGNAL,
            f"{what} is {value:.3g}, under the limit of {minimum:.3g}. "
            "Press the probe to the tissue and repeat.",
        )


def median(values: ArrayLike) -> float:
    """As `np.median` of all the values, which costs several times as much on so few."""
    rising = np.sort(values, axis=None)
    if not rising.size or np.isnan(rising[-1]):
        return np.nan
    return (rising.item((rising.size - 1) // 2) + rising.item(rising.size // 2)) / 2


def robust_sigma(values: ArrayLike) -> float:
    """The standard deviation of noise centred on zero, unmoved by a few outliers."""
    return SIGMA_PER_MAD * median(np.abs(values))


def remainder(rows: Array, shapes: Array, noise: Array | float = 1.0) -> Array:
    """What is left of each row once `shapes`, (shapes, points), are fitted to it and taken away."""
    weighted = shapes / (noise * noise)
    products = weighted @ shapes.T
    # A few units of rounding, so that a shape which repeats another or is all zero does no harm.
    products += np.diag(1e-15 * products.diagonal() + 1e-300)
    return rows - np.linalg.solve(products, weighted @ rows.T).T @ shapes


def disagreement(rows: Array, noise: Array | float, allowed: Array | None = None) -> float:
    """The largest RMS change between frames that noise cannot explain, in the units of `rows`.

    `noise` is one frame's standard deviation, at each point or for all. `allowed` holds shapes
    that may come and go freely, such as a baseline. Each frame is compared with the rest, and the
    frames before each moment with those after it, which is how movement shows.
    """
    count, points = rows.shape
    if count < 2:
        return 0.0
    noise = np.full(points, noise)
    freedom = points
    if allowed is not None:
        rows, freedom = remainder(rows, allowed, noise), points - len(allowed)
    contrasts, variances = _contrasts(count)
    expected = variances * freedom
    seen = ((contrasts @ rows / noise) ** 2).sum(axis=1)
    explained = seen <= expected * (1 + SIGNIFICANT * np.sqrt(2 / freedom))
    excess = np.where(explained, 0, seen - expected)
    return float(np.sqrt(excess.max() / np.sum(1 / noise**2)))


@lru_cache(maxsize=16)
def _contrasts(count: int) -> tuple[Array, Array]:
    """The weights of each comparison between so many frames, and its variance in unit noise."""
    groups = np.vstack([np.eye(count), np.tri(count - 1, count)])
    sizes = groups.sum(axis=1, keepdims=True)
    contrasts = groups / sizes - (1 - groups) / (count - sizes)
    return contrasts, (contrasts**2).sum(axis=1)


def require_agreement(change: float, limit: float) -> None:
    """`change` is a `disagreement` as a fraction of the size of the spectrum."""
    if not change <= limit:
        raise NoResultError(
            Reason.PROBE_MOVED,
            f"The frames differ by {100 * change:.3g}%, over the limit of {100 * limit:.3g}%. "
            "Hold the probe still and repeat.",
        )


def at_most(
    name: str, value: float, limit: float, unit: str, remedy: str, reason: Reason | None = None
) -> Check:
    """A finding whose size, of either sign, must stay within `limit`."""
    return _finding(abs(value) <= limit, "over", name, value, limit, unit, remedy, reason)


def at_least(
    name: str, value: float, limit: float, unit: str, remedy: str, reason: Reason | None = None
) -> Check:
    """A finding that must reach `limit`."""
    return _finding(value >= limit, "under", name, value, limit, unit, remedy, reason)


def _finding(
    ok: bool,
    side: str,
    name: str,
    value: float,
    limit: float,
    unit: str,
    remedy: str,
    reason: Reason | None,
) -> Check:
    measured = bool(np.isfinite(value))
    ok = measured and bool(ok)
    if not measured:
        detail = f"The {name} could not be measured. {remedy}"
    else:
        seen = f"The {name} is {value:.3g} {unit}".rstrip()
        detail = f"{seen}." if ok else f"{seen}, {side} the limit of {limit:.3g}. {remedy}"
    return Check(
        name=name,
        ok=ok,
        detail=detail,
        reason=None if ok else reason,
        value=float(value) if measured else None,
        limit=float(limit),
        unit=unit,
    )
