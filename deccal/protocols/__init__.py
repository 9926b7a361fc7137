"""All that a plugin needs: the protocols, the optional ones, the values that they pass, and a few helpers."""

from deccal.core.arrays import (
    Array,
    Indices,
    Mask,
    Selection,
    State,
    at_most,
    bracket,
    cached_spans,
    effective_rows,
    effective_weights,
    first_least,
    hats,
    softmax,
    summed_by,
    unit_of,
    weighted_quantiles,
)
from deccal.core.atoms import Atoms
from deccal.core.distribution import ordered, quantiles
from deccal.core.domain import Domain, Label
from deccal.core.errors import ROW, counted
from deccal.core.gathering import among
from deccal.core.kinds.numeric import read_numbers
from deccal.core.limits import require_at_most
from deccal.core.outcome_kind import Condition, Describes, Event, KindDefaults, OutcomeKind, Unfolds
from deccal.core.support import Support, piled_dimensions, piles_at_zero
from deccal.core.tails import tail_grid, with_tails
from deccal.data.batch import Batch
from deccal.data.covariates import Covariates
from deccal.data.rows import Rows
from deccal.deciding.actions import expected_losses
from deccal.deciding.grid import grid_of
from deccal.deciding.losses import Continuum, Stock
from deccal.deciding.matrix import read_matrix
from deccal.deciding.outlook import Outlook
from deccal.deciding.solver import Solver
from deccal.protocols.blending import Blends
from deccal.protocols.kernel import Kernel
from deccal.protocols.optional import Constrained, ConvexFamily, Declares, HasRadius, Narrows, Objects, Parts, Smooth
from deccal.protocols.own_rule import OwnRule
from deccal.protocols.panel import Panel, choices_of
from deccal.protocols.required import Auditor, DecisionRule, FeatureMap, LossFamily, Patcher, Start
from deccal.protocols.reweighting import Reweights
from deccal.protocols.sees_rows import SeesRows
from deccal.protocols.space import Averages, Embedding, Space, checked, onto_ball
from deccal.protocols.stage import Fit, Inner, Marks, Stage, Task
from deccal.protocols.tracking import Migrates, Resolved, Review, Tracked, Tracker
from deccal.protocols.values import Sample, Trait, Witness

__all__ = [
    "ROW",
    "Array",
    "Atoms",
    "Auditor",
    "Averages",
    "Batch",
    "Blends",
    "Condition",
    "Constrained",
    "Continuum",
    "ConvexFamily",
    "Covariates",
    "DecisionRule",
    "Declares",
    "Describes",
    "Domain",
    "Embedding",
    "Event",
    "FeatureMap",
    "Fit",
    "HasRadius",
    "Indices",
    "Inner",
    "Kernel",
    "KindDefaults",
    "Label",
    "LossFamily",
    "Marks",
    "Mask",
    "Migrates",
    "Narrows",
    "Objects",
    "OutcomeKind",
    "Outlook",
    "OwnRule",
    "Panel",
    "Parts",
    "Patcher",
    "Resolved",
    "Review",
    "Reweights",
    "Rows",
    "Sample",
    "SeesRows",
    "Selection",
    "Smooth",
    "Solver",
    "Space",
    "Stage",
    "Start",
    "State",
    "Stock",
    "Support",
    "Task",
    "Tracked",
    "Tracker",
    "Trait",
    "Unfolds",
    "Witness",
    "among",
    "at_most",
    "bracket",
    "cached_spans",
    "checked",
    "choices_of",
    "counted",
    "effective_rows",
    "effective_weights",
    "expected_losses",
    "first_least",
    "grid_of",
    "hats",
    "onto_ball",
    "ordered",
    "piled_dimensions",
    "piles_at_zero",
    "quantiles",
    "read_matrix",
    "read_numbers",
    "require_at_most",
    "softmax",
    "summed_by",
    "tail_grid",
    "unit_of",
    "weighted_quantiles",
    "with_tails",
]
