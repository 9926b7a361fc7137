"""The values that the engine and its components pass to each other."""

from collections.abc import Mapping, Sequence

import numpy as np
from attrs import field, frozen

from deccal.core.arrays import Array, State
from deccal.core.kinds import KINDS
from deccal.data.covariates import Covariates

Trait = str
"""What a component declares, or finds in `Parts.traits`.

- `number`, `vector`, `class`, or the name of a plugin's kind: the outcomes that it takes. Naming none means all.
- `simplex`: a feature map whose coordinates are class probabilities, or a projection that keeps them so.
- `slopes`: a feature map on numbers whose anchors are rising knots, with a coordinate for each cell between two.
  It climbs evenly from 0 across that cell, and is flat elsewhere.
- `ball`: a convex family that holds every r(a) up to some norm, and so looks the same in every basis.
- `relative-frame`: a feature map or family that allows outcomes to be shifted and scaled by row.
- `spread`, `zeros`: the forecast is more than a point; outcomes pile up at zero, in every dimension.
- `ordered`: the classes' codes rise along an order. The kind is still `class`. A component that declares it
  is checked on such classes.
- `cautious`: a start that repairs only as far as its rows justify, and has an empty state if that is not at all.
  It stands by in case no other start is shown to gain.
- `parametric`: a start with too few parameters to learn single rows. If it sees rows it may ignore their folds, since
  it is fitted again for each. Once chosen, it is fitted to as many rows as its forecasts allow in memory.
- `few-anchors`: a feature map whose anchors lack many likely outcomes. The default rounds, which would end on them,
  are not run.
- `members`: an auditor that can search a family that is only a list of members, as the rounds for promises prefer.
"""
PROPERTIES = (
    "simplex",
    "slopes",
    "ball",
    "relative-frame",
    "spread",
    "zeros",
    "ordered",
    "cautious",
    "parametric",
    "few-anchors",
    "members",
)
"""The traits that name no kind of outcome."""


def kinds_among(traits: frozenset[Trait]) -> list[str]:
    """The kinds of outcome that some traits name, with the standard ones first."""
    return [name for name in KINDS if name in traits] + sorted(traits.difference(KINDS, PROPERTIES))


@frozen(eq=False)
class Sample:
    """Embedded rows."""

    predicted: Array
    """(n, m): p(x)."""
    observed: Array
    """(n, m): φ(y)."""
    extra: Array
    """(n, e): what else a rule may see, each column of order 1."""
    weights: Array
    """(n,), positive, on any scale."""
    context: Covariates | None = None
    """For an auditor with an `OwnRule`: the context by name and kind, with the raw forecast's mean and spread."""

    def __len__(self) -> int:
        return len(self.weights)

    def error_sums(self, choices: Array) -> Array:
        """Σ weight · k(x, a) · (φ(y) − p(x)), for choices k of shape (n, actions): (actions, m)."""
        weighted = choices.T * self.weights
        return np.asarray(weighted @ self.observed - weighted @ self.predicted)

    def errors(self, choices: Array) -> Array:
        """Each action's error Gₐ = E[(φ(y) − p(x)) k(x, a)]: (actions, m)."""
        return np.asarray(self.error_sums(choices) / self.weights.sum())

    def expected(self, policy: Array) -> Array:
        """The losses that a policy expects, [p, extra, 1] · policyᵀ: (n, actions)."""
        return expected_by(policy, self.predicted, self.extra)


def expected_by(policy: Array, predicted: Array, extra: Array) -> Array:
    """[predicted, extra, 1] · policyᵀ: (n, actions), laid out by action, so that a rule's sums over them are quick."""
    m = predicted.shape[1]
    expected: Array = policy[:, m:-1] @ extra.T + policy[:, -1:]
    expected += (predicted @ np.ascontiguousarray(policy[:, :m].T)).T  # BLAS is twice as quick this way round
    return expected.T


@frozen(eq=False)
class Witness:
    """A decision maker whom the forecast misleads."""

    loss: Array
    """(actions, m): the r(a) whose promised and realised loss differ."""
    policy: Array
    """(actions, m + e + 1): choices are `rule.choose(sample.expected(policy))`."""
    gap: float
    """Σₐ ⟨loss(a), Gₐ⟩ on the sample, in absolute value."""
    bound: float | None = None
    """No gap on the sample is larger, among the rules that `bound_over` describes."""
    bound_over: str = ""
    rule: State | None = None
    """In place of `policy`: what the auditor's `choose` needs. A model saves it."""
    words: Mapping[str, Sequence[int]] = field(factory=dict)
    """Rows in words, such as "hour > 17 and shop is A", each with the actions that those rows take and no others do."""

    @classmethod
    def following(
        cls, rule: State, loss: Array, gap: float, words: Mapping[str, Sequence[int]] | None = None
    ) -> "Witness":
        """A decision maker who follows a rule of the auditor's own."""
        return cls(loss, np.empty((len(loss), 0)), gap, rule=rule, words=words or {})
