"""The outcomes that are possible: bounds and a common step, for each dimension."""

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, Indices, Mask

_SCALE_POINTS = 11
STRAY_SHARE = 0.005  # of outcomes, which may be off a step that all others keep to
_COMMONEST = 20


@frozen(eq=False)
class Support:
    lower: Array  # (d,); may be -inf
    upper: Array  # (d,); may be inf
    step: Array  # (d,); 0 where any number is possible

    def snap(self, outcomes: Array) -> Array:
        """The nearest possible outcomes to (..., d)."""
        if (self.step == 1).all():
            outcomes = np.rint(outcomes) + 0.0
        elif self.step.any():
            # Dividing by 10 gives 0.3 where multiplying by 0.1 gives 0.30000000000000004.
            step = np.where(self.step > 0, self.step, 1.0)[: None if np.ptp(self.step) else 1]
            inverse = np.round(1 / step)
            exact = np.abs(inverse * step - 1) < 1e-12
            up = np.where(exact, 1.0, step)
            down = np.where(exact, inverse, 1.0)
            rounded = outcomes / step
            np.rint(rounded, out=rounded)
            if not exact.all():
                rounded *= up
            rounded /= down
            rounded += 0.0
            outcomes = rounded if self.step.all() else np.where(self.step > 0, rounded, outcomes)
        # Plain numbers take a far quicker path through NumPy than arrays of one.
        bounds = (self.lower, self.upper) if self._has_several_bounds else (self.lower[0], self.upper[0])
        return outcomes.clip(*bounds) if np.isfinite(bounds).any() else outcomes

    @property
    def _has_several_bounds(self) -> bool:
        return len(self.step) > 1 and bool(((self.lower != self.lower[0]) | (self.upper != self.upper[0])).any())

    def __str__(self) -> str:
        told = []
        for lower, upper, step in zip(self.lower[:4], self.upper[:4], self.step[:4], strict=True):
            limits = (("from", lower), ("up to", upper), ("in steps of", step or np.inf))
            told.append(" ".join(f"{words} {value:g}" for words, value in limits if np.isfinite(value)) or "any number")
        return f"Outcomes: {'; '.join(told)}{'; ...' if len(self.step) > len(told) else ''}."

    def excludes(self, outcomes: Array) -> Mask:
        """Which of (n, d) outcomes are impossible, beyond rounding."""
        return np.asarray(self.excludes_each(outcomes).any(axis=1))

    def excludes_each(self, outcomes: Array) -> Mask:
        """Likewise for each dimension: (n, d)."""
        slack = 1e-3 * self.step + 1e-6 * np.abs(outcomes) * (self.step > 0)
        return np.asarray(np.abs(self.snap(outcomes) - outcomes) > slack)


def infer_support(outcomes: Array) -> Support:
    """Read the support off (n, d) outcomes, in a way that does not depend on their unit."""
    columns = [np.unique(column, return_counts=True) for column in outcomes.T]
    return Support(
        lower=np.array([_floor(values, counts.tolist()) for values, counts in columns]),
        upper=np.array([0.0 - _floor(-values[::-1], counts[::-1].tolist()) for values, counts in columns]),
        step=np.array([_usual_step(values, counts) for values, counts in columns]),
    )


def piles_at_zero(outcomes: Array) -> bool:
    """Whether, in some dimension, zero is far more common than any other value: dry days, no claim."""
    for column in outcomes.T:
        zeros = np.sum(column == 0)
        others = np.unique(column[column != 0], return_counts=True)[1]
        if zeros >= max(5, 0.02 * len(column), 3 * others.max(initial=0)):
            return True
    return False


def piled_dimensions(outcomes: Array) -> Mask:
    """The dimensions of (n, d) outcomes whose pile at zero must stay in place: (d,).

    In a vector that takes zero to be a bound too. A price that now and then does not move is no such pile.

    Example:
        >>> piled_dimensions(np.array([[0.0, 0.0]] * 8 + [[1.0, -1.0], [2.0, 1.0]])).tolist()
        [True, False]
    """
    is_bound = (outcomes.min(axis=0) >= 0) | (outcomes.max(axis=0) <= 0) | (outcomes.shape[1] == 1)
    return np.array(
        [bound and piles_at_zero(column[:, None]) for bound, column in zip(is_bound, outcomes.T, strict=True)]
    )


def _floor(values: Array, counts: list[int]) -> float:
    """The lowest value if rows pile up on it, as on a cap or a rating scale; zero if none is below zero; else none."""
    on_a_scale = 1 < len(values) <= _SCALE_POINTS and counts[0] >= max(10, 0.05 * sum(counts))
    if on_a_scale or (len(values) > 2 and counts[0] >= max(10, 3 * max(counts[1:4]))):
        return float(values[0])
    return 0.0 if values[0] >= 0 and values[-1] > 0 else -np.inf


def _usual_step(values: Array, counts: Indices) -> float:
    """The step of all distinct `values`, or of all but a few strays. Zeros fit any step, so they prove nothing."""
    exact = _step(values)
    commonest = np.sort(values[np.argsort(-counts, kind="stable")[:_COMMONEST]])
    for step in sorted((each for each in {1.0, _step(commonest)} if each > exact), reverse=True):
        # Outcomes that are all far below the step must not pass for zeros.
        off = np.abs(values / step - np.rint(values / step)) > 1e-3 * min(np.abs(values).max() / step, 1)
        if counts[off].sum() <= STRAY_SHARE * counts[values != 0].sum():
            return step
    return exact


def _step(values: Array) -> float:
    """The largest step of which all distinct `values` are multiples, or 0."""
    largest = np.abs(values).max()
    whole = bool(largest < 2**53 and (values == np.rint(values)).all())
    if len(values) < 3:
        return float(whole)
    if whole:
        return float(np.gcd.reduce(values.astype(np.int64)))
    for parts in range(1, 13):
        guess = np.diff(values).min() / parts
        if largest > 1e6 * guess:
            break
        # Rounding, as from float32, blurs the smallest gap; a short decimal or the longest span pins it.
        for step in (float(f"{guess:.2g}"), largest / np.rint(largest / guess)):
            if np.abs(values / step - np.rint(values / step)).max() < min(0.01, 1e-6 * largest / step):
                return float(f"{step:.12g}")
    return 0.0
