"""The pictures in the validation and comparison reports."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ...spectra.preprocessing import Chain, is_dense, runs
from ...spectra.report import (
    NEUTRAL_COLOUR,
    NON_TUMOUR_COLOUR,
    PALETTE,
    TUMOUR_COLOUR,
    UNCERTAIN_COLOUR,
    new_figure,
)
from ..methods.tree.scorer import LEAF, TreeScorer
from ..model.model import Model
from ..training.metrics import roc_curve
from ..training.study import Study
from ..training.validation import Validation
from . import explain

WAVENUMBER = "Wavenumber (cm$^{-1}$)"
MAX_LEAVES_DRAWN = 60
_COLOURS = {"tumour": TUMOUR_COLOUR, "non-tumour": NON_TUMOUR_COLOUR, "uncertain": UNCERTAIN_COLOUR}


def _classes(study: Study) -> list[tuple[str, str, NDArray]]:
    """The user's name for each, its colour and its members."""
    names = (name.replace("$", r"\$").lstrip("_") for name in study.class_names)  # drawn as typed
    colours, members = (NON_TUMOUR_COLOUR, TUMOUR_COLOUR), (~study.is_tumour, study.is_tumour)
    return [*zip(names, colours, members, strict=True)]


def _roc(axes: Axes, validations: Mapping[str, Validation]) -> None:
    axes.plot([0, 1], [0, 1], ":", color=NEUTRAL_COLOUR, linewidth=1)
    for colour, (name, held) in zip(PALETTE, validations.items(), strict=False):
        alarms, hits = roc_curve(held.scores, held.study.is_tumour)
        axes.plot(alarms, hits, color=colour, label=f"{name}: AUC {held.figures['auc'].value:.3f}")
    axes.set(xlabel="1 - specificity", ylabel="Sensitivity", aspect="equal")


def roc_curves(validations: Mapping[str, Validation]) -> Figure:
    """Of the first seven."""
    figure = new_figure(height_in=4)
    axes = figure.subplots()
    _roc(axes, validations)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1.02, 1))
    return figure


def held_out_scores(model: Model, validation: Validation) -> Figure:
    figure = new_figure(height_in=3.4)
    curve, counts = figure.subplots(1, 2, width_ratios=(2, 3))
    _roc(curve, {model.method: validation})
    curve.legend(frameon=False, loc="lower right", fontsize=9)
    scores, thresholds = validation.scores, model.thresholds
    counts.axvspan(
        thresholds.low, thresholds.high, color=UNCERTAIN_COLOUR, alpha=0.2, label="uncertain"
    )
    edges = np.histogram_bin_edges(scores, 40).tolist()
    for name, colour, members in _classes(validation.study):
        counts.hist(scores[members], edges, color=colour, alpha=0.6, label=name)
    counts.axvline(0, color=NEUTRAL_COLOUR, linewidth=1)
    counts.set(xlabel="Held-out score", ylabel="Spectra")
    counts.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), fontsize=9)
    return figure


def patient_scores(model: Model, validation: Validation) -> Figure:
    """Every held-out score, with patients in the order of their means."""
    figure, study = new_figure(height_in=2.8), validation.study
    axes = figure.subplots()
    means = np.bincount(study.patient, validation.scores) / np.bincount(study.patient)
    place = means.argsort().argsort()[study.patient]
    axes.axhspan(model.thresholds.low, model.thresholds.high, color=UNCERTAIN_COLOUR, alpha=0.2)
    for (name, colour, members), marker in zip(_classes(study), "o^", strict=True):
        style = {"color": colour, "markersize": 3, "alpha": 0.7, "label": name}
        axes.plot(place[members], validation.scores[members], marker, **style)
    axes.set(xlabel="Patients, by mean score", ylabel="Held-out score", xticks=[])
    axes.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), fontsize=9)
    return figure


def means_and_contributions(model: Model, study: Study, shares: NDArray) -> Figure:
    """Bands are drawn without their baseline, which some methods leave in for themselves."""
    figure = new_figure(height_in=5.4)
    above, below = figure.subplots(2, sharex=True)
    ratios = explain.ratios(model)
    x = np.arange(shares.size, dtype=np.float64) if ratios else model.chain.x
    dense = not ratios and is_dense(x)
    chain = Chain(model.gate_steps, model.x) if dense else model.chain
    drawn, rows = chain.x if dense else x, study.prepare(chain)
    for name, colour, members in _classes(study):
        mean, spread = np.nanmean(rows[members], axis=0), np.nanstd(rows[members], axis=0)
        if not dense:
            above.errorbar(x, mean, spread, fmt="o", markersize=3, color=colour, label=name)
        for run in runs(drawn) if dense else ():
            above.plot(
                drawn[run], mean[run], color=colour, lw=1.2, label=None if run.start else name
            )
            low, high = (mean - spread)[run], (mean + spread)[run]
            above.fill_between(drawn[run], low, high, color=colour, alpha=0.2, linewidth=0)
    above.set(ylabel=f"{'Baseline-corrected' if dense else 'Prepared'}\nmean and deviation")
    above.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))

    below.axhline(0, color=NEUTRAL_COLOUR, linewidth=0.6)
    if not dense:
        below.vlines(x, 0, shares, color="black", linewidth=2)
    for run in runs(x) if dense else ():
        below.plot(x[run], shares[run], color="black", linewidth=1)
    for column in explain.strongest(model, shares):
        up = shares[column] > 0
        below.annotate(
            explain.feature(model, column).name.replace("I(", "").replace(")", ""),
            (x[column], shares[column]),
            xytext=(0, 3 if up else -3),
            textcoords="offset points",
            ha="center",
            va="bottom" if up else "top",
            fontsize=8,
            rotation=90,
        )
    below.margins(y=0.55 if ratios else 0.27)
    below.set(xlabel="Peak ratio" if ratios else WAVENUMBER, ylabel="Contribution")
    return figure


def tree_drawing(model: Model, tree: TreeScorer) -> Figure:
    """The root is at the left, so that a leaf needs only one line of height."""
    count = len(tree.children)
    depth, row, leaves, pending = np.zeros(count), np.zeros(count), 0, [0]
    while pending:
        node = pending.pop()
        if tree.children[node, 0] == LEAF:
            row[node], leaves = leaves, leaves + 1
        else:
            depth[tree.children[node]] = depth[node] + 1
            pending += list(tree.children[node, ::-1])
    for node in tree.splits[::-1]:
        row[node] = row[tree.children[node]].mean()

    figure = new_figure(max(8, 1.3 * (depth.max() + 1)), 0.4 + 0.55 * leaves)
    axes = figure.subplots()
    axes.set(xlim=(-0.5, depth.max() + 0.5), ylim=(leaves - 0.4, -0.6))
    axes.set_axis_off()
    for node in tree.splits:
        for child, answer in zip(tree.children[node], ("yes", "no"), strict=True):
            path = depth[[node, node, child]], row[[node, child, child]]
            axes.plot(*path, color=NEUTRAL_COLOUR, linewidth=1)
            place = float(depth[node] + 0.42), float(row[child])
            axes.text(*place, answer, fontsize=8, va="bottom", ha="center")
    for node in range(count):
        if node in tree.splits:
            name = explain.feature(model, tree.column[node]).name
            text, colour = f"{name}\n$\\leq$ {tree.threshold[node]:.3g}", NEUTRAL_COLOUR
        else:
            call = explain.leaf_call(tree, node)
            text, colour = (
                f"{call}\n{tree.counts[node, 1]} : {tree.counts[node, 0]}",
                _COLOURS[call],
            )
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": colour, "linewidth": 1.5}
        axes.text(depth[node], row[node], text, ha="center", va="center", fontsize=8, bbox=box)
    return figure


def pruning_curve(tree: TreeScorer) -> Figure:
    figure = new_figure(height_in=2.6)
    axes = figure.subplots()
    _, leaves, cost, error = tree.pruning.T
    axes.errorbar(leaves, cost, error, fmt="o-", color="black", markersize=3, linewidth=1)
    limit = (cost + error)[cost.argmin()]
    axes.axhline(limit, color=NEUTRAL_COLOUR, linestyle=":", label="least + 1 standard error")
    axes.axvline(tree.splits.size + 1, color=TUMOUR_COLOUR, label="chosen")
    axes.set(xlabel="Leaves", ylabel="Held-out balanced error")
    axes.legend(frameon=False, ncols=2, fontsize=9)
    return figure
