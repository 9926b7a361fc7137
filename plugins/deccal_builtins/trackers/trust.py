"""How far each expert's change to the logits is trusted: by Newton steps on log loss, for classes and for labels."""

import numpy as np

from deccal.protocols import Array, State
from deccal_builtins.trackers import memory

_RIDGE = 0.003  # on the trust, for each row learnt
_MOST_TRUST = 1.25  # in the pool's changes together, and likewise in the series'


def begun(experts: int) -> dict[str, Array]:
    return {
        "gram": np.zeros((experts, experts)),
        "target": np.zeros(experts),
        "mass": np.zeros(1),
        "trust": np.zeros(experts),
    }


def learnt(state: State, sums: State, keep: float, groups: Array) -> dict[str, Array]:
    """After new `sums`, with the share `keep` of the old. `groups` mark the pool's experts and the series': (2, e)."""
    new = {name: keep * state[name] + sums[name] for name in ("gram", "target", "mass")}
    ridge = (_RIDGE * new["mass"] + 1) * np.eye(groups.shape[1])
    new["trust"] = memory.least_within(new["gram"] + ridge, new["target"], groups, _MOST_TRUST)
    return new
