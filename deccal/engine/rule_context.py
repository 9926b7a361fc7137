"""What an auditor with a rule of its own is shown of each row."""

import numpy as np

from deccal.assembly.assemble import Assembly
from deccal.core.kinds import KINDS
from deccal.data.coding import Coding
from deccal.protocols import Atoms, Covariates, OwnRule


def rule_context(assembly: Assembly, coding: Coding, raw: Atoms, rows: Covariates) -> Covariates | None:
    """The context, series and horizon, and the size of the raw forecast. Nothing that a new row could lack."""
    if not isinstance(assembly.auditor, OwnRule):
        return None
    new = np.full(len(raw), -1)
    if not assembly.rounds.extra:
        return Covariates(new)
    own = {}
    if KINDS[raw.kind].has_size:
        mean = "mean" if raw.kind == "number" else "total"
        own = {f"the forecast's {mean}": raw.mean().sum(axis=1), "the forecast's spread": raw.spread().sum(axis=1)}
    keys = {name: each.keys for name, each in coding.categorical.items()}
    return Covariates(new, {**own, **rows.numeric}, rows.categorical, rows.series, horizon=rows.horizon, keys=keys)
