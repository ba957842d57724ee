"""A pruned classification tree, with the record of how it was chosen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..scorer import Scorer

LEAF = -1


@dataclass(frozen=True, eq=False)
class TreeScorer(Scorer):
    """Node 0 is the root. A spectrum goes left where its `column` is at most `threshold`."""

    column: NDArray[np.intp]
    threshold: NDArray[np.float64]
    children: NDArray[np.intp]
    """(nodes, 2): left and right, both LEAF at a leaf."""
    score: NDArray[np.float64]
    """Log odds of tumour among the node's training spectra, with classes weighed alike."""
    counts: NDArray[np.intp]
    """(nodes, 2): training spectra that are not tumour, and that are."""
    peaks: NDArray[np.intp]
    """The columns that passed the t-test, the most important first."""
    p_values: NDArray[np.float64]
    importance: NDArray[np.float64]
    """Impurity removed by each peak's surrogate splits, where the best is 100."""
    pruning: NDArray[np.float64]
    """(subtrees, 4): alpha, leaves, held-out cost and its standard error."""

    def __call__(self, features: NDArray[np.floating]) -> NDArray[np.floating]:
        node, moving = np.zeros(len(features), dtype=np.intp), np.arange(len(features))
        for _ in range(len(self.score)):  # bounded, so that a damaged file cannot loop for ever
            moving = moving[self.children[node[moving], 0] != LEAF]
            if not moving.size:
                break
            at = node[moving]
            right = features[moving, self.column[at]] > self.threshold[at]
            node[moving] = self.children[at, right.astype(np.intp)]
        # NaN fails every comparison, which would send it down the left to a confident leaf.
        return np.where(np.isfinite(features[:, self.peaks]).all(axis=1), self.score[node], np.nan)
