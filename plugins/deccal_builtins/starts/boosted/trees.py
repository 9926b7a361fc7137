"""Trees as plain arrays, so that predictions need no library, and never depend on one's version.

The nodes lie end to end. A node sends a row to `left` if its `column` is below `cut`, and else to the node after that.
A leaf sends rows to itself. Column 2j is feature j with gaps as -inf, and column 2j + 1 is the same with gaps as +inf.
"""

import numpy as np

from deccal.protocols import Array, Indices, State

DEPTH = 8
LARGEST = 1e30  # of a feature, within single precision
_CELLS = 2**15  # rows times trees at a time, so that they stay in the processor's cache


def predict(trees: State, features: Array, outputs: int) -> Array:
    """The sum of the trees at (n, p) features: (n, outputs)."""
    roots, left, column = (trees[key].astype(np.intp) for key in ("roots", "left", "column"))
    found = np.zeros((len(features), outputs))
    largest = np.finfo(np.float32).max
    if not len(roots):
        return found
    single = features.astype(np.float32)
    both = np.stack([np.where(np.isnan(single), gap, single) for gap in (-largest, largest)], axis=2)
    members = trees["outputs"][:, None] == np.arange(outputs)
    depth = _depth(roots, left)
    step = max(1, _CELLS // len(roots))
    for first in range(0, len(features), step):
        block = both[first : first + step]
        nodes = roots[None]
        starts = np.arange(0, block.size, block[0].size)[:, None]
        for _ in range(depth):
            nodes = left.take(nodes) + (block.take(starts + column.take(nodes)) >= trees["cut"].take(nodes))
        found[first : first + step] = trees["value"].take(nodes).astype(np.float64) @ members
    return found


def _depth(nodes: Indices, left: Indices) -> int:
    """The most splits below any of these nodes, and at least 1."""
    for depth in range(DEPTH):
        children = left[nodes]
        children = children[children != nodes]
        if not len(children):
            return max(1, depth)
        nodes = np.concatenate([children, children + 1])
    return DEPTH
