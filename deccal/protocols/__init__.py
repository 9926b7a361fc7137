"""All that a plugin needs: the six protocols, the optional ones, and the values that they pass."""

from deccal.base.arrays import Array, State
from deccal.deciding.losses import Continuum
from deccal.protocols.kernel import Kernel
from deccal.protocols.optional import (
    Constrained,
    ConvexFamily,
    Declares,
    HasRadius,
    Narrows,
    Objects,
    Parts,
    Smooth,
)
from deccal.protocols.panel import Panel
from deccal.protocols.required import Auditor, DecisionRule, FeatureMap, LossFamily, Patcher, Start
from deccal.protocols.space import Averages, Embedding, Space
from deccal.protocols.values import Sample, Trait, Witness
from deccal.values.atoms import Atoms
from deccal.values.domain import Domain

__all__ = [
    "Array",
    "Atoms",
    "Auditor",
    "Averages",
    "Constrained",
    "Continuum",
    "ConvexFamily",
    "DecisionRule",
    "Declares",
    "Domain",
    "Embedding",
    "FeatureMap",
    "HasRadius",
    "Kernel",
    "LossFamily",
    "Narrows",
    "Objects",
    "Panel",
    "Parts",
    "Patcher",
    "Sample",
    "Smooth",
    "Space",
    "Start",
    "State",
    "Trait",
    "Witness",
]
