"""What a component may also do, to work faster or with more partners."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from attrs import frozen

from deccal.core.arrays import Array
from deccal.deciding.losses import Loss
from deccal.protocols.required import Auditor, DecisionRule, FeatureMap, LossFamily, Patcher
from deccal.protocols.space import Space
from deccal.protocols.values import Trait

if TYPE_CHECKING:
    import cvxpy


@frozen
class Parts:
    """What a component may inspect at assembly."""

    traits: frozenset[Trait]
    """The kind of outcome, `simplex` and `relative-frame` where they hold, and for starts the data's traits."""
    feature_map: FeatureMap
    family: LossFamily
    rule: DecisionRule
    auditor: Auditor
    patcher: Patcher


@runtime_checkable
class Declares(Protocol):
    """On any component."""

    def traits(self) -> frozenset[Trait]:
        """The outcomes that it takes, and what else holds of it."""


@runtime_checkable
class Objects(Protocol):
    """On any component."""

    def objection(self, parts: Parts, /) -> str | None:
        """Why it cannot work with these partners, as in "it needs ...", or None. deccal adds their names."""


@runtime_checkable
class HasRadius(Protocol):
    """On a family. Without it R₁ is 1."""

    @property
    def radius(self) -> float:
        """R₁. Members of a family that is not a `ConvexFamily` are scaled to this norm."""


@runtime_checkable
class ConvexFamily(Protocol):
    """On a family in which each action's r(a) ranges over one convex set. Leading axes are a batch."""

    @property
    def actions(self) -> int:
        """How many actions a decision maker has."""

    def worst(self, errors: Array, space: Space, /) -> Array:
        """The r of the set that makes ⟨r, G⟩ largest, for each error G: (..., m) twice."""

    def project(self, loss: Array, space: Space, /) -> Array:
        """A nearby point of the set, and the same point if it is inside: (..., m) twice."""


@runtime_checkable
class Constrained(Protocol):
    """On a family that cvxpy can describe."""

    def constraints(self, loss: "cvxpy.Expression", space: Space, /) -> Sequence["cvxpy.Constraint"]:
        """What holds of an (actions, m) variable exactly when it is a member."""


@runtime_checkable
class Narrows(Protocol):
    """On a family whose options can pin down one loss with no forecast in sight."""

    def only(self) -> Loss | None:
        """That loss, or None if the options leave it open."""


@runtime_checkable
class Smooth(Protocol):
    """On a rule that has a derivative."""

    @property
    def beta(self) -> float:
        """β: how sharply choices follow expected losses."""

    def backward(self, choices: Array, slopes: Array, /) -> Array:
        """From a function's slopes in the choices to its slopes in the expected losses: (..., actions)."""
