"""Audit, patch, project: the loop of Tang, Wu, Wu and Zhang (2026), which is called the paper throughout."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.assembly.assemble import Assembly
from deccal.core.arrays import Array, Selection, State
from deccal.core.errors import PluginError
from deccal.data.rows import InMemory, Rows, drawn
from deccal.protocols import ConvexFamily, Covariates, OwnRule, Sample, Space, Witness
from deccal.protocols.panel import choices_of, worst_of_set
from deccal.protocols.space import checked, onto_ball
from deccal.protocols.values import expected_by

_ERRORS = " errors"  # no patcher's moment is named so
_WEIGHT = " weight"


@frozen(eq=False)
class Embedded:
    """A block of rows between rounds. φ(y) is made when needed, which halves the memory."""

    predicted: Array  # (n, m)
    outcomes: Array  # (n, d), in the frame
    extra: Array  # (n, e)
    weights: Array  # (n,)
    context: Covariates | None = None  # for an auditor with a rule of its own

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Selection) -> Self:
        context = None if self.context is None else self.context.take(rows)
        return type(self)(self.predicted[rows], self.outcomes[rows], self.extra[rows], self.weights[rows], context)

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        names = ("predicted", "outcomes", "extra", "weights")
        predicted, outcomes, extra, weights = (np.concatenate([getattr(b, name) for b in blocks]) for name in names)
        contexts = [block.context for block in blocks if block.context is not None]
        return cls(predicted, outcomes, extra, weights, Covariates.join(contexts) if contexts else None)


@frozen(eq=False)
class Round:
    """All that a model keeps of one round."""

    policy: Array  # (actions, m + e + 1)
    patch: State
    rule: State | None = None  # in place of the policy, which then has no columns


Chain = tuple[Round, ...]


@frozen(eq=False)
class Run:
    """The state of the loop."""

    rows: Rows[Embedded]  # as the chain leaves them
    searched: int  # how many of them an auditor is shown
    chain: Chain = ()
    gap: float = np.inf  # that of the last round's witness, before it was patched


@frozen(eq=False)
class Engine:
    """The assembled parts, at work in one space."""

    assembly: Assembly
    space: Space

    def step(self, run: Run, rng: Generator) -> Run:
        """One round of Algorithms 1 and 2. When to stop is left to the caller."""
        witness = self.search(drawn(run.rows, run.searched, rng), rng)
        witness, sums = self.measure(run.rows, witness)
        patch = self.assembly.patcher.solve(sums, witness, self.assembly.rounds.epsilon)
        made = Round(witness.policy, self._state(patch, "solve"), witness.rule)
        rows = run.rows.update(lambda block: self.advanced(block, [made]))
        return evolve(run, rows=rows, chain=(*run.chain, made), gap=witness.gap)

    def search(self, block: Embedded, rng: Generator) -> Witness:
        """The auditor's witness on a bounded sample."""
        sample = self.sample(block)
        parts = self.assembly
        witness = parts.auditor.search(sample, self.space, parts.family, parts.rule, rng)
        owner = str(parts.parts["auditor"])
        m = self.space.dimension
        if not isinstance(witness, Witness):
            raise PluginError(f"The {owner} returned {type(witness).__name__}, not a Witness, from search.")
        loss = checked(witness.loss, (None, m), owner, "search, as the witness's loss")
        shape = (len(loss), m + sample.extra.shape[1] + 1 if witness.rule is None else 0)
        policy = checked(witness.policy, shape, owner, "search, as the witness's policy")
        checked(np.asarray(witness.gap), (), owner, "search, as the witness's gap")
        if witness.rule is not None and not isinstance(parts.auditor, OwnRule):
            raise PluginError(f"The {owner} returned a witness with a rule of its own, and has no `choose`. Add it.")
        if not isinstance(witness.words, Mapping):
            raise PluginError(f"The {owner} returned a witness whose words are not a mapping from text to actions.")
        rule = None if witness.rule is None else checked_state(witness.rule, owner, "search, as the witness's rule")
        return evolve(witness, loss=loss.astype(np.float64), policy=policy.astype(np.float64), rule=rule)

    def measure(self, rows: Rows[Embedded], witness: Witness) -> tuple[Witness, State]:
        """The witness's loss and gap on all rows, and the patcher's moments."""

        def moments(block: Embedded) -> State:
            sample = self.sample(block)
            choices = self.choices(witness, sample.predicted, sample.extra, sample.context)
            own = self._state(self.assembly.patcher.moments(sample, choices), "moments")
            return {**own, _ERRORS: sample.error_sums(choices), _WEIGHT: np.asarray(sample.weights.sum())}

        sums = dict(rows.total(moments))
        errors = sums.pop(_ERRORS) / sums.pop(_WEIGHT)
        family = self.assembly.family
        loss = worst_of_set(family, errors, self.space) if isinstance(family, ConvexFamily) else witness.loss
        return evolve(witness, loss=loss, gap=abs(float((loss * errors).sum()))), sums

    def advanced(self, block: Embedded, chain: Sequence[Round]) -> Embedded:
        predicted = self.replay(chain, block.predicted, block.extra, block.context)
        return evolve(block, predicted=predicted.astype(block.predicted.dtype, copy=False))

    def replay(
        self, chain: Sequence[Round], predicted: Array, extra: Array, context: Covariates | None = None
    ) -> Array:
        """Patch and project, round after round: (n, m) twice."""
        owner = str(self.assembly.parts["patcher"])
        ball = self.assembly.rounds.projection == "ball"
        predicted = predicted.astype(np.float64, copy=False)
        for each in chain:
            moved = self.assembly.patcher.apply(each.patch, predicted, self.choices(each, predicted, extra, context))
            moved = checked(moved, predicted.shape, owner, "apply")
            predicted = onto_ball(moved, self.space.radius) if ball else self.space.project(moved)
        return predicted

    def choices(self, of: Witness | Round, predicted: Array, extra: Array, context: Covariates | None) -> Array:
        """k(x, a). A stage without context reads only the leading columns of `extra`."""
        policy = of.policy
        auditor = self.assembly.auditor
        owner = str(self.assembly.parts["auditor"])
        if of.rule is not None:
            if not isinstance(auditor, OwnRule) or context is None:
                raise PluginError(f"The model's rounds follow rules of the {owner}, which no longer has `choose`.")
            chosen = auditor.choose(of.rule, predicted.astype(np.float64, copy=False), context)
            chosen = checked(chosen, (len(predicted), len(policy)), owner, "choose")
            if (chosen < 0).any() or not np.allclose(chosen.sum(axis=1), 1):
                raise PluginError(f"The {owner} returned chances that are negative or do not sum to 1, from choose.")
            return chosen
        seen = extra[:, : policy.shape[1] - predicted.shape[1] - 1]
        return choices_of(self.assembly.rule, expected_by(policy, predicted, seen))

    def sample(self, block: Embedded) -> Sample:
        predicted, extra = (each.astype(np.float64, copy=False) for each in (block.predicted, block.extra))
        return Sample(predicted, self.space.embed(block.outcomes), extra, block.weights, block.context)

    def _state(self, state: State, method: str) -> State:
        return checked_state(state, str(self.assembly.parts["patcher"]), method)


def checked_state(state: object, owner: str, method: str) -> State:
    """A component's state, in the one layout that saving gives back, so that results are bit for bit the same."""
    if not hasattr(state, "items"):
        raise PluginError(f"The {owner} returned {type(state).__name__}, not a mapping of arrays, from {method}.")
    arrays = {name: np.array(values, order="C") for name, values in state.items()}
    for name, values in arrays.items():
        if not isinstance(name, str) or values.dtype.kind not in "biuf" or np.isnan(values).any():
            raise PluginError(f"The {owner} returned NaN or something other than numbers as {name!r}, from {method}.")
    return arrays


def rows_of(block: Embedded) -> Rows[Embedded]:
    """In blocks that fit the processor's cache."""
    size = max(64, 2**17 // block.predicted.shape[1])
    return InMemory.of(block.take(slice(first, first + size)) for first in range(0, len(block), size))
