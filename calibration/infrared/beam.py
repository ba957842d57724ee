"""What reached the detector, before it is compared with anything."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from pydantic import JsonValue

from ..gates import Array
from ..record import CalibrationRecord

Region = tuple[float, float]

# Noise can take a reading to zero or below where a sample is opaque.
_FLOOR = 1e-6


@dataclass(frozen=True, eq=False)
class Beam:
    x: Array
    signal: Array
    """(frames, points): single-channel energy or lock-in volts."""
    source: Array
    """(frames, points): the reference detector's reading, or ones where there is none."""
    noise: float
    """Of one scan or one reading, in the units of `signal`."""
    setup: str
    """The rig's settings that shape a reading. Beams of different set-ups do not compare."""

    @cached_property
    def loss_au(self) -> Array:
        """(frames, points): -log10 of the light that arrived, per unit of source."""
        return -np.log10(np.maximum(self.signal, _FLOOR) / np.maximum(self.source, _FLOOR))

    @cached_property
    def mean_loss_au(self) -> Array:
        return self.loss_au.mean(axis=0)

    def absorbance(self, empty: Self) -> Array:
        """(frames, points), against an empty beam that spans these wavenumbers."""
        return self.loss_au - (
            empty.mean_loss_au
            if np.array_equal(self.x, empty.x)
            else np.interp(self.x, empty.x, empty.mean_loss_au)
        )

    def throughput(self, empty: Self) -> float:
        """The share of `empty`'s signal, at the wavenumbers that both have."""
        here = there = slice(None)
        if not np.array_equal(self.x, empty.x):
            _, here, there = np.intersect1d(self.x, empty.x, return_indices=True)
        return float(self.signal.mean(axis=0)[here].sum() / empty.signal.mean(axis=0)[there].sum())

    def to_record(self) -> tuple[dict[str, JsonValue], dict[str, Array]]:
        arrays = {"signal": self.signal.mean(axis=0), "source": self.source.mean(axis=0)}
        return {"noise": self.noise, "setup": self.setup}, {"x": self.x, **arrays}

    @classmethod
    @lru_cache(maxsize=4)
    def from_record(cls, record: CalibrationRecord) -> Self:
        arrays, values = record.arrays, record.header.values
        return cls(
            arrays["x"],
            arrays["signal"][None],
            arrays["source"][None],
            float(str(values["noise"])),
            str(values["setup"]),
        )


def level(x: Array, y: Array, region: Region) -> float:
    """The mean of `y`, over all its rows, within a region of the ascending axis."""
    inside = y[..., x.searchsorted(region[0]) : x.searchsorted(region[1], "right")]
    return float(inside.sum() / inside.size)
