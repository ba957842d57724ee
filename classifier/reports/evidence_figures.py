"""The pictures of faces, mixed spots and the learning curve."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ...spectra.report import NEUTRAL_COLOUR, PALETTE, TUMOUR_COLOUR, new_figure
from ..evidence import tradeoffs
from ..training.validation import Validation

_PANELS = (
    ("clean_face_cleared", "Clean faces cleared", "max_missed"),
    ("involved_face_missed", "Involved faces missed", "max_missed"),
    ("clean_face_flagged", "Clean faces called positive", "max_false_alarms"),
)


def faces_by_sites(validation: Validation) -> Figure:
    figure = new_figure(height_in=4)
    others = [
        (ceilings, tradeoffs.by_sites(validation, outcomes))
        for ceilings, outcomes in tradeoffs.other_settings(validation)
    ]
    own, panels = validation.by_sites, figure.subplots(1, 3)
    for axes, (name, title, option) in zip(panels, _PANELS, strict=True):
        varied = [setting for setting in others if option in setting[0]]
        for colour, (ceilings, found) in zip(PALETTE[1:], varied, strict=False):
            label = " and ".join(f"{rate:g}" for rate in ceilings.values())
            axes.plot([*found], [f[name] for f in found.values()], c=colour, lw=1.1, label=label)
        axes.plot([*own], [f[name] for f in own.values()], "ko-", lw=2, ms=4, label="this model")
        axes.set(xlabel="Sites a face", ylim=(0, None), xticks=[*own])
        axes.set_title(title, fontsize=10)
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    style = {"frameon": False, "ncols": 3, "fontsize": 8, "title_fontsize": 9, "columnspacing": 1}
    missed, _, alarms = (axes.get_legend_handles_labels() for axes in panels)
    title = "Ceilings on missed tumour and mixed spots"
    figure.legend(*missed, title=title, loc="outside lower left", **style)
    figure.legend(*alarms, title="Ceiling on false alarms", loc="outside lower right", **style)
    return figure


def misses_by_fraction(validation: Validation) -> Figure:
    figure, ceilings = new_figure(5, 3), validation.ceilings
    axes = figure.subplots()
    missed = {0.0: validation.figures["non_tumour_called"].value}
    missed |= {float(share): rate for share, rate in validation.missed_by_fraction.items()}
    axes.plot([*missed], [*missed.values()], "o-", color=TUMOUR_COLOUR, clip_on=False)
    limits = [ceilings.mixed_fraction, 1], [ceilings.max_missed_mixed, ceilings.max_missed]
    axes.plot(*limits, "_", color="black", markersize=18, label="ceiling")
    axes.set(xlabel="Tumour's share of the spot", ylabel="Called non-tumour", ylim=(0, 1))
    axes.set_xticks([*missed])
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, fontsize=9)
    return figure


def learning_curve(validation: Validation) -> Figure:
    figure = new_figure(5, 3)
    axes = figure.subplots()
    patients = [point.patients for point in validation.curve]
    areas, lows, highs = zip(*(point.auc for point in validation.curve), strict=True)
    axes.fill_between(patients, lows, highs, color=NEUTRAL_COLOUR, alpha=0.15, label="95% interval")
    axes.plot(patients, areas, "ko-")
    unit = "Spectra" if validation.study.assume_independent else "Patients"
    axes.set(xlabel=f"{unit} learnt from", ylabel="Held-out AUC", xlim=(0, None), xticks=patients)
    axes.legend(frameon=False, fontsize=9, loc="lower right")
    return figure
