"""What boosting minimises. A margin, (n, m), is the figure that it moves: a centre, a log scale or logits."""

from typing import Protocol

import numpy as np
from attrs import frozen

from deccal.protocols import Array

_OVERLAP = 1.5
_BEND = 1.5  # in scales: beyond this the loss is linear


class Objective(Protocol):
    def __call__(self, margins: Array, /) -> tuple[Array, Array, Array]:
        """Each row's loss, (n,); and its slopes and curvatures in the margins, (n, m) each."""


@frozen(eq=False)
class Huber:
    """r² / 2 for a residual r within the bend, and linear beyond it (Huber, 1964)."""

    errors: Array

    def __call__(self, margins: Array, /) -> tuple[Array, Array, Array]:
        misses = margins - self.errors
        slopes = misses.clip(-_BEND, _BEND)
        return (slopes * (misses - slopes / 2)).sum(axis=1), slopes, np.ones_like(slopes)


@frozen(eq=False)
class Gamma:
    """Gamma deviance, y · exp(−m) + m up to constants, for the log m of the mean of positive sizes y."""

    sizes: Array

    def __call__(self, margins: Array, /) -> tuple[Array, Array, Array]:
        ratios = self.sizes * np.exp(-margins)
        return (ratios + margins).sum(axis=1), 1 - ratios, (1 + ratios) / 2


@frozen(eq=False)
class Tweedie:
    """Tweedie deviance with the power 1.5, 2 (√μ + y / √μ) up to constants, for amounts y ≥ 0 of mean μ = exp(m)."""

    amounts: Array

    def __call__(self, margins: Array, /) -> tuple[Array, Array, Array]:
        root = np.exp(margins / 2)
        over = self.amounts / root
        return 2 * (root + over).sum(axis=1), root - over, (root + over) / 2


@frozen(eq=False)
class AlongOrder:
    """−log softmax(base + basis · m)[y], for ordered classes whose logits move only by a few smooth functions."""

    seen: Array  # (n, K): 1 for the class that happened
    base: Array  # (n, K)
    basis: Array  # (K, m)

    def __call__(self, margins: Array, /) -> tuple[Array, Array, Array]:
        losses, slopes, _ = LogLoss(self.seen)(self.base + margins @ self.basis.T)
        chances = slopes + self.seen
        variances = (chances @ self.basis**2 - (chances @ self.basis) ** 2).clip(min=0)
        # In a sharp forecast the functions move the same few classes, so the diagonal alone would overshoot.
        return losses, slopes @ self.basis, _OVERLAP * variances


@frozen(eq=False)
class LogLoss:
    """−log softmax(m)[y], for logits m."""

    seen: Array  # (n, K): 1 for the class that happened

    def __call__(self, margins: Array, /) -> tuple[Array, Array, Array]:
        logits = margins.T.copy()  # sums over few classes are far quicker this way round
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        totals = odds.sum(axis=0)
        chances = (odds / totals).T
        # Every class moves at once, which the diagonal alone would overshoot.
        overlap = len(logits) / (len(logits) - 1)
        return (
            np.log(totals) - np.einsum("kn,nk->n", logits, self.seen),
            chances - self.seen,
            overlap * chances * (1 - chances),
        )
