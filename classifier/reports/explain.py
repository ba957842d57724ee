"""What a model looks at, in words: its rules, its chosen settings and its bands."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...spectra.preprocessing import PeakRatios, is_dense
from ..equation.equation import contributions
from ..methods.auto.scorer import EnsembleScorer
from ..methods.neighbours.scorer import HyperplaneScorer
from ..methods.svm.kernel_scorer import KernelScorer
from ..methods.tree.scorer import LEAF, TreeScorer
from ..model.model import Model
from ..model.scorer import LinearScorer, Scorer
from .assignments import assignment

_WINDOWS = 60
_PAIRS = 150
_SAME_BAND = 1 / 70  # of the axis, which keeps their labels apart


class Feature(NamedTuple):
    name: str
    assignment: str

    def __str__(self) -> str:
        return f"{self.name} [{self.assignment}]" if self.assignment else self.name


def ratios(model: Model) -> tuple[tuple[float, float], ...]:
    """The pairs of bands that the model divides, if its features are peak ratios."""
    last = model.steps[-1] if model.steps else None
    return last.pairs_cm1 if isinstance(last, PeakRatios) else ()


def feature(model: Model, column: int) -> Feature:
    bands = ratios(model)[column] if ratios(model) else (model.chain.x[column],)
    known = [assignment(band, model.modality) for band in bands]
    return Feature(
        "/".join(f"I({band:.0f})" for band in bands),
        " over ".join(name or "unassigned" for name in known) if any(known) else "",
    )


def leaf_call(tree: TreeScorer, node: int) -> str:
    if not tree.splits.size:
        return "uncertain"
    return "tumour" if tree.is_tumour[node] else "non-tumour"


def tree_rules(model: Model, tree: TreeScorer) -> str:
    def lines() -> Iterator[str]:
        pending = [(0, 0, "")]
        while pending:
            node, depth, opening = pending.pop()
            if opening:
                yield "  " * (depth - 1) + opening
            left, right = tree.children[node]
            if left == LEAF:
                other, tumour = tree.counts[node]
                trained = f"trained on {tumour} tumour, {other} non-tumour"
                yield f"{'  ' * depth}{leaf_call(tree, node)} ({trained})"
            else:
                name, band = feature(model, tree.column[node])
                test = f"if {name} <= {tree.threshold[node]:.4g}:" + (f"  [{band}]" if band else "")
                pending += [(right, depth + 1, "else:"), (left, depth + 1, test)]

    return "\n".join(lines())


def settings(model: Model) -> list[str]:
    """What tuning chose, as sentences."""
    match model.scorer:
        case TreeScorer() as tree:
            kept, grown = tree.splits.size + 1, int(tree.pruning[0, 1])
            return [
                f"The t-test kept {tree.peaks.size} features. The one-standard-error rule pruned "
                f"the tree from {grown} leaves to {kept}.",
                "The rules give the sign of the score. A spectrum that lies too near a leaf with "
                "the other call is uncertain.",
            ]
        case KernelScorer() as svm:
            return [
                f"C = {svm.c:g} and sigma = {svm.sigma:.4g}, with {len(svm.dual)} support vectors.",
                f"Half-means outliers: {(svm.outlier_scores > svm.outlier_limit).sum()}. Outliers "
                f"score above {svm.outlier_limit} and take no part in the fit, but they still "
                "count in validation.",
            ]
        case HyperplaneScorer() as planes:
            return [f"k = {planes.neighbours} neighbours and lambda = {planes.regularisation:.3g}."]
        case EnsembleScorer(views=views):
            shares = "; ".join(f"{view.share:.0%} {view.name}" for view in views)
            return [f"The model blends these preparations of each spectrum: {shares}."]
        case _:
            return []


def contribution_spectrum(scorer: Scorer, tumour: NDArray, other: NDArray) -> NDArray[np.float64]:
    """Each feature's share of the gap between the mean scores of two sets of prepared spectra.

    Exact for a linear model. For any other it is a sampled Shapley value: non-tumour spectra turn
    into tumour spectra one window at a time, in random order, and each change of score is credited
    to its window. The windows overlap as triangles, so that no spectrum gets an edge.
    """
    if isinstance(scorer, LinearScorer):
        means = (rows.mean(axis=0, dtype=np.float64) for rows in (tumour, other))
        return contributions(scorer, *means)
    random, windows = np.random.default_rng(0), _windows(scorer, tumour.shape[1])
    count = len(windows)
    credit = np.zeros(count)
    ends, starts = (np.resize(random.permutation(len(rows)), _PAIRS) for rows in (tumour, other))
    for start, end in zip(other[starts], tumour[ends], strict=True):
        order = random.permutation(count)
        path = np.vstack([start, start + windows[order].cumsum(axis=0) * (end - start)])
        credit[order] += np.diff(scorer(path)) / _PAIRS
    return (credit / windows.sum(axis=1)) @ windows


def _windows(scorer: Scorer, points: int) -> NDArray[np.float64]:
    """(windows, points), which add up to 1 at every point that the scorer reads."""
    if isinstance(scorer, TreeScorer):
        return (np.unique(scorer.column[scorer.splits])[:, None] == np.arange(points)) * 1.0
    count = points if points <= 2 * _WINDOWS else _WINDOWS
    knots = np.linspace(0, points - 1, count)
    return np.array([np.interp(np.arange(points), knots, unit) for unit in np.eye(count)])


def strongest(model: Model, shares: NDArray, count: int = 8) -> list[int]:
    """The features that contribute most either way, one to a band."""
    x, chosen, size = model.chain.x, [], np.abs(shares)
    dense = not ratios(model) and is_dense(x)
    if dense:  # only the tops of lobes
        padded = np.pad(size, 1)
        size = np.where((size >= padded[:-2]) & (size >= padded[2:]), size, 0)
    for column in np.argsort(-size)[: np.count_nonzero(size)]:
        if not dense or (np.abs(x[chosen] - x[column]) > np.ptp(x) * _SAME_BAND).all():
            chosen.append(int(column))
        if len(chosen) == count:
            break
    return chosen


def describe(model: Model) -> str:
    """For the terminal, after training. Empty for a method with nothing to add."""
    lines = settings(model)
    if isinstance(tree := model.scorer, TreeScorer):
        lines += ["", tree_rules(model, tree)]
        if tree.importance.any():
            lines += ["", "Importance by surrogate splits:"]
            ranked = zip(tree.peaks[:10], tree.importance, strict=False)
            lines += [f"{share:5.0f}  {feature(model, peak)}" for peak, share in ranked]
    elif isinstance(model.scorer, LinearScorer) and model.validation is not None:
        study = model.validation.study
        rows = study.prepare(model.chain)
        shares = contribution_spectrum(model.scorer, rows[study.is_tumour], rows[~study.is_tumour])
        lines += [f"Largest contributions to the gap of {shares.sum():.3g} between the classes:"]
        lines += [f"{shares[at]:+8.3f}  {feature(model, at)}" for at in strongest(model, shares)]
    return "\n".join(lines)
