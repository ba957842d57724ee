"""What a simulated quantity was at each moment, and the emission logs made from that."""

import math
from bisect import bisect_right
from threading import Lock
from typing import Generic, TypeVar

from .bench import Emission

T = TypeVar("T")

_KEPT = 10_000


class Timeline(Generic[T]):
    """A value that changes in steps. A step may lie ahead, so a device's timer needs no thread.

    The last 10,000 steps or more are kept, so that a long run's memory stays flat.
    """

    def __init__(self, initial: T) -> None:
        self._times_s = [-math.inf]
        self._values = [initial]
        self._lock = Lock()

    def set(self, time_s: float, value: T) -> None:
        """The value from `time_s` on, in place of any later steps."""
        with self._lock:
            keep = bisect_right(self._times_s, time_s)
            del self._times_s[keep:], self._values[keep:]
            if value != self._values[-1]:
                self._times_s.append(time_s)
                self._values.append(value)
            if len(self._values) > _KEPT * 1.1:
                del self._times_s[1:-_KEPT], self._values[1:-_KEPT]

    def at(self, time_s: float) -> T:
        with self._lock:
            return self._values[bisect_right(self._times_s, time_s) - 1]

    def spans(self, start_s: float, end_s: float) -> list[tuple[float, float, T]]:
        """(start, end, value) of each stretch, which together cover the interval."""
        with self._lock:
            first, last = (bisect_right(self._times_s, time_s) for time_s in (start_s, end_s))
            edges = [start_s, *self._times_s[first:last], end_s]
            return list(zip(edges, edges[1:], self._values[first - 1 : last], strict=False))


def emissions(
    power_mw: Timeline[float],
    now_s: float,
    shutter_open: Timeline[bool] | None = None,
    since_s: float = -math.inf,
) -> list[Emission]:
    """A source's log up to now; with a shutter, only the light that got past it."""
    openings = shutter_open.spans(since_s, now_s) if shutter_open else [(since_s, now_s, True)]
    return [
        Emission(start_s, None if end_s == now_s else end_s, level_mw)
        for opened_s, closed_s, is_open in openings
        if is_open
        for start_s, end_s, level_mw in power_mw.spans(opened_s, closed_s)
        if level_mw > 0
    ]
