"""Figures laid out by the pixel: a map with none of its pixels lost, and stacks of curves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from .grid import Grid

_DPI = 100
_USUAL_PX = 640
_LEFT, _TOP, _BOTTOM, _KEY, _BAR, _SWATCH = 85, 45, 95, 305, 260, 26


@dataclass(frozen=True)
class Key:
    swatches: Sequence[tuple[str, str]]
    """Colour and meaning."""
    scale: ScalarMappable | None = None
    scale_label: str = ""


class Frame:
    """The axes and scale bar of one map, drawn once for all of its pictures."""

    def __init__(self, grid: Grid) -> None:
        size = np.array(grid.size)
        shape = np.clip(grid.pitch / grid.pitch.min(), 1, 8)
        zoom = np.maximum(np.rint(shape * _USUAL_PX / (size * shape).max()), 1).astype(int)
        self._zoom = np.where(size == 1, np.maximum(zoom, 40), zoom)
        width, height = size * self._zoom
        self._key_left = _LEFT + max(width, 260) + 25
        self._axes = _map_axes(grid, width, height, self._key_left + _KEY)
        self._notes = _figure(self._key_left + _KEY, _TOP + _BAR + 15 * _SWATCH)
        self._title = _heading(self._notes, "")
        bar = self._notes.add_axes(_box(self._notes, self._key_left + 8, _TOP, 18, _BAR - 20))
        self._bar = self._notes.colorbar(ScalarMappable(), bar)

    def around(self, image: NDArray[np.uint8], title: str, key: Key) -> NDArray[np.uint8]:
        """`image` is (rows, columns, 3). Each pixel becomes a whole block, so none is resampled."""
        notes = self._title_and_key(title, key)
        below = max(len(notes) - len(self._axes), 0)
        picture = np.pad(self._axes, ((0, below), (0, 0), (0, 0)), constant_values=255)
        picture[: len(notes)] = np.minimum(picture[: len(notes)], notes)
        blocks = image.repeat(self._zoom[1], axis=0).repeat(self._zoom[0], axis=1)
        picture[_TOP : _TOP + blocks.shape[0], _LEFT : _LEFT + blocks.shape[1]] = blocks
        return picture

    def _title_and_key(self, title: str, key: Key) -> NDArray[np.uint8]:
        figure, top = self._notes, _TOP + (_BAR if key.scale else 0)
        self._title.set_text(title)
        self._bar.ax.set_visible(bool(key.scale))
        if key.scale:
            self._bar.update_normal(key.scale)
            self._bar.set_label(key.scale_label)
        figure.legends.clear()
        if key.swatches:
            legend = figure.legend(
                [Patch(facecolor=colour, edgecolor="#555555") for colour, _ in key.swatches],
                [meaning for _, meaning in key.swatches],
                loc="upper left",
                bbox_to_anchor=_box(figure, self._key_left - 5, top - 8)[:2],
                frameon=False,
            )
            for text in legend.get_texts():
                text.set_parse_math(False)
        return _render(figure)[: top + _SWATCH * len(key.swatches) + 45]


def _map_axes(grid: Grid, width: int, height: int, whole_width: int) -> NDArray[np.uint8]:
    figure = _figure(whole_width, _TOP + height + _BOTTOM)
    axes = figure.add_axes(_box(figure, _LEFT, _TOP, width, height))
    low, span = grid.origin - grid.pitch / 2, grid.size * grid.pitch
    unit = grid.unit.replace("um", "\N{MICRO SIGN}m").replace("$", "")
    axes.set(xlim=(low[0], low[0] + span[0]), ylim=(low[1] + span[1], low[1]))
    axes.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})")
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.spines[:].set_position(("outward", 1))
    for axis, pixels in ((axes.xaxis, width), (axes.yaxis, height)):
        axis.set_major_locator(MaxNLocator(max(1, pixels // 90), integer=True, min_n_ticks=1))
    length, top = _round_length(span[0] / 4), _TOP + height + 62
    left, level, wide, thick = _box(figure, _LEFT, top, width * length / span[0], 6)
    figure.add_artist(Rectangle((left, level), wide, thick, color="black"))
    plural = "s" if unit == "pixel" and length != 1 else ""
    figure.text(*_box(figure, _LEFT, top + 24)[:2], f"{length:g} {unit}{plural}")
    return _render(figure)


def curves(
    x: NDArray, x_unit: str, panels: Sequence[Sequence[tuple[str, str, NDArray]]], title: str
) -> NDArray[np.uint8]:
    """Each panel is a list of label, colour and values. Fixed margins halve the time to draw."""
    each = max(320 // len(panels), 130)
    figure = _figure(1000, _TOP + each * len(panels) + 40)
    _heading(figure, title)
    stack = [
        figure.add_axes(_box(figure, _LEFT, _TOP + k * each, 745, each - 18))
        for k in range(len(panels))
    ]
    for axes, lines in zip(stack, panels, strict=True):
        for label, colour, values in lines:
            axes.plot(x, values, color=colour, linewidth=0.9, label=label)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        axes.margins(x=0)
        axes.tick_params(labelbottom=axes is stack[-1])
    stack[-1].set_xlabel(
        x_unit.replace("cm-1", "Wavenumber (cm\N{SUPERSCRIPT MINUS}\N{SUPERSCRIPT ONE})")
    )
    return _render(figure)


def _figure(width: int, height: int) -> Figure:
    # The margin keeps rounding from costing a row or a column.
    return Figure(figsize=((width + 1e-6) / _DPI, (height + 1e-6) / _DPI), dpi=_DPI)


def _box(
    figure: Figure, left: float, top: float, width: float = 0, height: float = 0
) -> tuple[float, float, float, float]:
    """From pixels, counted from the top left, to Matplotlib's shares of the figure."""
    across, down = figure.bbox.size
    return left / across, 1 - (top + height) / down, width / across, height / down


def _heading(figure: Figure, title: str) -> Text:
    return figure.text(*_box(figure, _LEFT, 30)[:2], title, size=12, parse_math=False)


def _render(figure: Figure) -> NDArray[np.uint8]:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(np.asarray(canvas.buffer_rgba())[..., :3])


def _round_length(about: float) -> float:
    decade = 10.0 ** np.floor(np.log10(about))
    return max(step * decade for step in (1, 2, 5) if step * decade <= 1.001 * about)
