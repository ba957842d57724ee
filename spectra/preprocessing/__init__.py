"""Typed preprocessing steps, run by the same code in training, live scoring and imaging."""

from .axis import Interpolation, is_dense, runs
from .chain import Chain, Step, map_blocks
from .corrections import Baseline, Bridge, Despike, ModPoly, RubberBand, Smooth
from .scaling import AmideRatio, Snv, VectorNorm
from .selection import Crop, PeakRatios, Peaks, Resample

__all__ = [
    "AmideRatio",
    "Baseline",
    "Bridge",
    "Chain",
    "Crop",
    "Despike",
    "Interpolation",
    "ModPoly",
    "PeakRatios",
    "Peaks",
    "Resample",
    "RubberBand",
    "Smooth",
    "Snv",
    "Step",
    "VectorNorm",
    "is_dense",
    "map_blocks",
    "runs",
]
