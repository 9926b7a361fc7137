"""What an auditor with a rule of its own is shown of each row."""

from collections.abc import Mapping, Sequence

import numpy as np

from deccal.assembly.assemble import Assembly
from deccal.protocols import Atoms, Covariates, OwnRule


def rule_context(
    assembly: Assembly, keys: Mapping[str, Sequence[str]], raw: Atoms, rows: Covariates
) -> Covariates | None:
    """The context, series and horizon, and the size of the raw forecast. Nothing that a new row could lack.

    `keys` are what the codes of each categorical column stand for.
    """
    if not isinstance(assembly.auditor, OwnRule):
        return None
    new = np.full(len(raw), -1)
    if not assembly.rounds.extra:
        return Covariates(new)
    own = {}
    if raw.outcome_kind.has_size:
        mean = "total" if raw.outcome_kind.is_vector else "mean"
        own = {f"the forecast's {mean}": raw.mean().sum(axis=1), "the forecast's spread": raw.spread().sum(axis=1)}
    return Covariates(new, {**own, **rows.numeric}, rows.categorical, rows.series, horizon=rows.horizon, keys=keys)
