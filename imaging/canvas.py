"""Figures laid out by the pixel: a map with none of its pixels lost, and stacks of curves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from .grid import Grid

_DPI = 100
_USUAL_PX = 640
_LEFT, _TOP, _BOTTOM, _KEY = 85, 45, 95, 330


@dataclass(frozen=True)
class Key:
    swatches: Sequence[tuple[str, str]]
    """Colour and meaning."""
    scale: ScalarMappable | None = None
    scale_label: str = ""


def frame(grid: Grid, image: NDArray[np.uint8], title: str, key: Key) -> NDArray[np.uint8]:
    """`image` is (rows, columns, 3). Each pixel becomes a whole block, so none is resampled."""
    size = np.array(grid.size)
    shape = np.clip(grid.pitch / grid.pitch.min(), 1, 8)
    zoom = np.maximum(np.rint(shape * _USUAL_PX / (size * shape).max()), 1).astype(int)
    zoom = np.where(size == 1, np.maximum(zoom, 40), zoom)
    width, height = size * zoom
    bar_px = 260 if key.scale else 0
    whole = (
        _LEFT + max(width, 260) + _KEY,
        _TOP + max(height + _BOTTOM, bar_px + 26 * len(key.swatches) + 45),
    )
    figure = Figure(figsize=(whole[0] / _DPI, whole[1] / _DPI), dpi=_DPI)

    def box(left: float, top: float, wide: float, high: float) -> tuple[float, float, float, float]:
        return left / whole[0], 1 - (top + high) / whole[1], wide / whole[0], high / whole[1]

    axes = figure.add_axes(box(_LEFT, _TOP, width, height))
    low = grid.origin - grid.pitch / 2
    high = low + size * grid.pitch
    unit = grid.unit.replace("um", "\N{MICRO SIGN}m").replace("$", "")
    axes.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), xlabel=f"x ({unit})")
    axes.set_ylabel(f"y ({unit})")
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.spines[:].set_position(("outward", 1))
    for axis, pixels in ((axes.xaxis, width), (axes.yaxis, height)):
        axis.set_major_locator(MaxNLocator(max(1, pixels // 90), integer=True, min_n_ticks=1))
    figure.text(*box(_LEFT, 30, 0, 0)[:2], title, size=12, parse_math=False)

    length = _round_length((high[0] - low[0]) / 4)
    left, level, wide, thick = box(_LEFT, _TOP + height + 62, length / grid.pitch[0] * zoom[0], 6)
    figure.add_artist(Rectangle((left, level), wide, thick, color="black"))
    plural = "s" if unit == "pixel" and length != 1 else ""
    figure.text(left, level - 18 / whole[1], f"{length:g} {unit}{plural}")

    key_left = _LEFT + max(width, 260) + 25
    if key.scale:
        bar = figure.add_axes(box(key_left + 8, _TOP, 18, bar_px - 20))
        figure.colorbar(key.scale, bar).set_label(key.scale_label, parse_math=False)
    if key.swatches:
        legend = figure.legend(
            [Patch(facecolor=colour, edgecolor="#555555") for colour, _ in key.swatches],
            [meaning for _, meaning in key.swatches],
            loc="upper left",
            bbox_to_anchor=box(key_left - 5, _TOP + bar_px - 8, 0, 0)[:2],
            frameon=False,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    picture = _render(figure)
    blocks = image.repeat(zoom[1], axis=0).repeat(zoom[0], axis=1)
    picture[_TOP : _TOP + height, _LEFT : _LEFT + width] = blocks
    return picture


def curves(
    x: NDArray, x_unit: str, panels: Sequence[Sequence[tuple[str, str, NDArray]]], title: str
) -> NDArray[np.uint8]:
    """Each panel is a list of label, colour and values. Fixed margins halve the time to draw."""
    width, height = 1000, _TOP + max(130 * len(panels), 320) + 55
    margins = {
        "left": _LEFT / width,
        "right": 0.83,
        "top": 1 - _TOP / height,
        "bottom": 55 / height,
    }
    figure = Figure(figsize=(width / _DPI, height / _DPI), dpi=_DPI)
    stack = figure.subplots(len(panels), squeeze=False, gridspec_kw=margins)[:, 0]
    for axes, lines in zip(stack, panels, strict=True):
        for label, colour, values in lines:
            axes.plot(x, values, color=colour, linewidth=0.9, label=label)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        axes.margins(x=0)
        axes.tick_params(labelbottom=axes is stack[-1])
    figure.text(_LEFT / width, 1 - 24 / height, title, size=12)
    stack[-1].set_xlabel(
        x_unit.replace("cm-1", "Wavenumber (cm\N{SUPERSCRIPT MINUS}\N{SUPERSCRIPT ONE})")
    )
    return _render(figure)


def _render(figure: Figure) -> NDArray[np.uint8]:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(np.asarray(canvas.buffer_rgba())[..., :3])


def _round_length(about: float) -> float:
    decade = 10.0 ** np.floor(np.log10(about))
    return max(step * decade for step in (1, 2, 5) if step * decade <= 1.001 * about)
