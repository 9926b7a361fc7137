import numpy as np
from attrs import field, frozen, validators
from numpy.random import Generator
from numpy.typing import NDArray

from deccal.protocols import (
    Array,
    ConvexFamily,
    Covariates,
    DecisionRule,
    Indices,
    LossFamily,
    Panel,
    Sample,
    Space,
    State,
    Trait,
    Witness,
    at_most,
)
from deccal_builtins.auditors.groups import principal_axes
from deccal_builtins.auditors.questions import Columns, answers, values_of

_COMPONENTS = 6  # of the errors
_PAIRED = 320  # questions that are tried in pairs


@frozen
class Tree:
    """A decision maker who follows a small tree over the forecast and the context, with one action for each leaf.

    It is a regression tree on the errors φ(y) − p(x). The first question is chosen with the next in view, so
    two columns that only matter together are found.
    """

    leaves: int = field(default=8, validator=[validators.ge(1), validators.le(256)])
    """The most leaves. A convex family's number of actions limits them too."""
    least_rows: int = field(default=20, validator=validators.ge(1))
    """The fewest searched rows in a leaf."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"members"})

    def search(
        self, sample: Sample, space: Space, family: LossFamily, rule: DecisionRule, rng: Generator, /
    ) -> Witness:
        columns = Columns.of(sample, sample.context or Covariates(np.full(len(sample), -1)), space)
        most = min(self.leaves, family.actions) if isinstance(family, ConvexFamily) else self.leaves
        splits = _Grower.of(sample, columns, self.least_rows).splits(most)
        by_leaf = sample.errors(np.eye(len(splits) + 1)[_leaves(columns.values, splits)])
        loss, actions = _worst(by_leaf, family, space, rng)
        state = {"splits": splits, "axes": columns.axes, "choices": np.eye(len(loss))[actions]}
        gap = abs(float((loss[actions] * by_leaf).sum()))
        return Witness.following(state, loss, gap, _words(columns, splits, actions))

    def choose(self, rule: State, predicted: Array, context: Covariates, /) -> Array:
        return np.asarray(rule["choices"][_leaves(values_of(predicted, context, rule["axes"]), rule["splits"])])


def _leaves(values: Array, splits: Array) -> Indices:
    """Each split is a leaf and a question. The rows of that leaf that answer yes make the next leaf."""
    leaf = np.zeros(len(values), np.intp)
    for new, split in enumerate(splits, 1):
        leaf[(leaf == split[0]) & answers(values, split[1:])] = new
    return leaf


def _words(columns: Columns, splits: Array, actions: Indices) -> dict[str, list[int]]:
    """Each branch, with the actions of its leaves, unless some other leaf takes one of those too."""
    branches: dict[str, set[int]] = {}
    for leaf in range(len(actions)):
        path: list[tuple[Array, bool]] = []
        at = leaf
        for new, split in reversed(list(enumerate(splits, 1))):
            if at in (new, split[0]):
                path = [(split[1:], at == new), *path]
                at = int(split[0])
        for depth in range(1, len(path) + 1):
            branches.setdefault(columns.words(path[:depth]), set()).add(leaf)
    taken = {words: np.unique(actions[list(leaves)]) for words, leaves in branches.items()}
    return {words: own.tolist() for words, own in taken.items() if np.isin(actions, own).sum() == len(branches[words])}


def _worst(by_leaf: Array, family: LossFamily, space: Space, rng: Generator) -> tuple[Array, Indices]:
    """The family's loss with the largest gap against (leaves, m) errors, and each leaf's action."""
    if isinstance(family, ConvexFamily):
        errors = np.pad(by_leaf, ((0, family.actions - len(by_leaf)), (0, 0)))
        return Panel(family, space, []).worst(errors), np.arange(len(by_leaf))
    members = [each[:, :-1] for each in Panel.of(family, space, rng).losses]
    tables = [(loss, sign * by_leaf @ loss.T) for loss in members for sign in (1, -1)]
    loss, gains = max(tables, key=lambda each: each[1].max(axis=1).sum())
    return loss, gains.argmax(axis=1)


@frozen(eq=False)
class _Grower:
    """Grows a regression tree, best leaf first. A set of rows is (n,) of 0 and 1, so that sums are products."""

    questions: Array  # (q, 3)
    yes: NDArray[np.float32]  # (q, n)
    figures: NDArray[np.float32]  # (2 + c, n): 1, the weight, and the weighted errors' leading components
    least_rows: int
    noise: float  # about the most that any question gains by chance

    @classmethod
    def of(cls, sample: Sample, columns: Columns, least_rows: int) -> "_Grower":
        questions = columns.questions()
        weights = sample.weights / sample.weights.mean()
        errors = sample.observed - sample.predicted
        errors = errors - np.average(errors, axis=0, weights=weights)
        errors = weights[:, None] * (errors @ principal_axes(errors)[:, :_COMPONENTS])
        errors /= np.sqrt((errors**2).sum(axis=1).mean()) or 1.0
        yes = np.array([answers(columns.values, each) for each in questions], np.float32).reshape(-1, len(sample))
        noise = 1 + 2 * np.log(len(questions) + 1) * (errors**2).mean(axis=0).max(initial=0)
        figures = np.c_[np.ones(len(sample)), weights, errors].T.astype(np.float32)
        return cls(questions, yes, figures, least_rows, noise)

    def splits(self, most: int) -> Array:
        """The leaf that gains most is split, while any gains more than chance: (splits, 4)."""
        if not len(self.questions):
            return np.empty((0, 4))
        leaves = [np.ones(self.yes.shape[1], np.float32)]
        made: list[Array] = []
        best_splits = [self._first() if most > 2 else self._best(leaves[0])]
        while len(leaves) < most and max(best_splits)[0] > self.noise:
            leaf = best_splits.index(max(best_splits))
            _, question = best_splits[leaf]
            made.append(np.r_[leaf, self.questions[question]])
            leaves.append(leaves[leaf] * self.yes[question])
            leaves[leaf] = leaves[leaf] - leaves[-1]
            best_splits[leaf] = self._best(leaves[leaf])
            best_splits.append(self._best(leaves[-1]))
        return np.reshape(made, (-1, 4))

    def _gains(self, inside: NDArray[np.floating], whole: NDArray[np.floating]) -> Array:
        """The fall in squared error, from the sums of the figures on one side and on both: (2 + c, ...) to (...)."""
        sides = inside.astype(np.float64), (whole - inside).astype(np.float64)
        one, other, both = ((each[2:] ** 2).sum(axis=0) / each[1].clip(min=1e-3) for each in (*sides, whole))
        return np.where(np.minimum(sides[0][0], sides[1][0]) >= self.least_rows, one + other - both, -np.inf)

    def _gains_of_questions(self, rows: NDArray[np.floating]) -> Array:
        figures = self.figures * rows
        return self._gains(figures @ self.yes.T, figures.sum(axis=1, keepdims=True))

    def _best(self, rows: NDArray[np.floating]) -> tuple[float, int]:
        """The largest gain on these rows, and its question."""
        gains = self._gains_of_questions(rows)
        return float(gains.max()), int(gains.argmax())

    def _first(self) -> tuple[float, int]:
        """A question is also credited with what the best question on each of its sides gains beyond chance."""
        gains = self._gains_of_questions(np.ones(self.yes.shape[1], np.float32))
        tried = np.union1d(np.arange(len(gains))[at_most(_PAIRED, len(gains))], gains.argmax())
        yes = self.yes[tried]
        both = np.array([(yes * each) @ yes.T for each in self.figures])
        alone = np.einsum("fqq->fq", both)
        whole = self.figures.sum(axis=1)[:, None]
        after_yes = (both, alone[..., None])
        after_no = (alone[:, None] - both, (whole - alone)[..., None])
        sides = (after_yes, after_no)
        worth = gains[tried] + sum((self._gains(*each).max(axis=1) - 2 * self.noise).clip(min=0) for each in sides)
        return float(worth.max()), int(tried[worth.argmax()])
