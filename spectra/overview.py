"""A first look at spectra: a few facts, a sketch for the terminal and a plot."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .clipping import saturated_spans
from .errors import InputError
from .files import atomic_path
from .spectra import Spectra
from .wording import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DRAWN = 200
_BLOCK_VALUES = 4_000_000


def describe(spectra: Spectra) -> dict[str, str]:
    x, meta = spectra.x, spectra.meta
    low, high, blank = np.nan, np.nan, 0
    step = max(1, _BLOCK_VALUES // len(x))
    for start in range(0, len(spectra), step):  # in blocks, so a mapped cube stays on disk
        block = np.asarray(spectra.y[start : start + step])
        low, high = (
            np.fmin(low, np.fmin.reduce(block, None)),
            np.fmax(high, np.fmax.reduce(block, None)),
        )
        blank += block.size - np.count_nonzero(np.isfinite(block))
    assumed = " (not stated in the file)" if meta.get("x_unit_assumed") else ""
    facts = {
        "File": meta.get("source"),
        "Format": meta.get("format"),
        "Read from": meta.get("variable") or meta.get("block"),
        "Blocks": ", ".join(meta.get("blocks", ())),
        "Spectra": f"{len(spectra)}, with {len(x)} points each"
        + (", SIMULATED" * spectra.simulated),
        "x": f"{x[0]:g} to {x[-1]:g} {spectra.x_unit}{assumed}",
        "y": f"{low:g} to {high:g}, {spectra.y_quantity}",
        "Blank values": blank,
        "Saturated": _saturation(spectra),
        "Modality": spectra.modality,
        "Laser": meta.get("laser_nm") and f"{meta['laser_nm']:g} nm",
        "Integration": meta.get("integration_s") and f"{meta['integration_s']:g} s",
        "Corrections": spectra.corrections is not None
        and (", ".join(spectra.corrections) or "none"),
        "Patients": len(set(spectra.patients or ()) - {""}),
        "Labels": ", ".join(
            f"{label or '(blank)'} {count}"
            for label, count in Counter(spectra.labels or ()).most_common(20)
        ),
    }
    if spectra.positions is not None:
        size = " x ".join(f"{span:g}" for span in np.ptp(spectra.positions, axis=0))
        facts["Map"] = f"spans {size} {spectra.position_unit}"
    return {name: str(value) for name, value in facts.items() if value}


def _saturation(spectra: Spectra) -> str:
    spans = saturated_spans(spectra)
    spans = spans[~np.isnan(spans[:, 0])]
    if not len(spans):
        return ""
    return (
        f"{len(spans)} of {counted(len(spectra), 'spectrum')} reached the detector's limit, "
        f"between {spans.min():g} and {spans.max():g} {spectra.x_unit}"
    )


def _drawn_rows(spectra: Spectra) -> NDArray[np.intp]:
    return np.linspace(0, len(spectra) - 1, min(len(spectra), _MOST_DRAWN)).astype(np.intp)


def _mean(y: NDArray) -> NDArray[np.float64]:
    finite = np.isfinite(y)
    with np.errstate(all="ignore"):
        return np.where(finite, y, 0).sum(axis=0, dtype=np.float64) / finite.sum(axis=0)


def sketch(spectra: Spectra, width: int = 68, height: int = 12) -> str:
    """The mean spectrum in plain characters. Each column spans its points' whole range."""
    y = _mean(spectra.y[_drawn_rows(spectra)])
    x, y = spectra.x[np.isfinite(y)], y[np.isfinite(y)]
    if len(x) < 2:
        return "Too few values to draw."
    column = np.interp(x, spectra.x[[0, -1]], (0, width - 1)).round().astype(int)
    level = np.nan_to_num(np.interp(y, (y.min(), y.max()), (height - 1, 0))).round().astype(int)
    canvas = np.full((height, width), " ")
    for place in set(column.tolist()):
        levels = level[column == place]
        canvas[levels.min() : levels.max() + 1, place] = "*"
    marks = [f"{y.max():.4g}", *[""] * (height - 2), f"{y.min():.4g}"]
    lines = [
        f"{mark:>10} |{''.join(row)}".rstrip() for mark, row in zip(marks, canvas, strict=True)
    ]
    first, last = f"{spectra.x[0]:g}", f"{spectra.x[-1]:g} {spectra.x_unit}"
    return "\n".join(
        [*lines, f"{'+':>12}{'-' * width}", f"{'':12}{first}{last:>{width - len(first)}}"]
    )


def spectra_figure(spectra: Spectra, groups: Sequence[str]) -> "Figure":
    """Up to 200 spectra, evenly chosen, under each group's mean. A blank value leaves a gap."""
    from .report import NEUTRAL_COLOUR, new_figure

    figure = new_figure(9, 4.5)
    axes = figure.subplots()
    drawn = spectra.take(_drawn_rows(spectra))
    labels = np.array(groups)[_drawn_rows(spectra)]
    common = [label for label, _ in Counter(labels.tolist()).most_common(10)]
    if len(drawn) > 1:
        axes.plot(drawn.x, drawn.y.T, color=NEUTRAL_COLOUR, alpha=0.15, linewidth=0.5)
    means = [
        axes.plot(drawn.x, _mean(drawn.y[labels == name]), linewidth=1.2)[0] for name in common
    ]
    if any(common):
        for text in axes.legend(means, [name or "(blank)" for name in common]).get_texts():
            text.set_parse_math(False)
    axes.set_xlabel(spectra.x_unit)
    axes.set_ylabel(spectra.y_quantity, parse_math=False)
    return figure


def save_plot(figure: "Figure", spectra: Spectra, path: Path) -> None:
    """Under the name of the spectra's file."""
    kind = path.suffix.lower()[1:]
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: Name the plot .png, .svg or .pdf.")
    title = Path(spectra.meta.get("source", "")).name + " (simulated)" * spectra.simulated
    figure.axes[0].set_title(title, parse_math=False)
    with atomic_path(path) as scratch:
        figure.savefig(scratch, format=kind)
