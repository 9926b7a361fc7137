"""Bets against a forecast, one period at a time (after Waudby-Smith and Ramdas, 2024).

A bettor multiplies their wealth by 1 + λ·gain, where the gain is at least −1 and, if the forecast is within the
tolerance, has a mean of at most 0. That holds however a period's rows depend on each other. The wealth of all bettors,
over all starting periods, is then a supermartingale that starts at 1, and by Ville's inequality it ever reaches 20 with
a chance of at most 5%.

If forecasts are made `lag` periods ahead, every (lag + 1)th period makes such a sequence. The wealth is their geometric
mean, and the union bound raises the mark to 20(lag + 1).
"""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, Mask
from deccal.evaluation.monitoring.bets import Bet
from deccal.evaluation.monitoring.state import RECENT, STAKES

LEVEL = 0.05
_MEDIAN_START = 100  # half of the initial wealth is staked within this many periods
_FAR_SHARE = 0.1  # of the initial wealth. Losses and other events have equal parts of the rest
_LAG_HELD = 16  # periods for which a long lag is allowed for, after it has passed
_AGES = np.arange(RECENT)[::-1]


@frozen(eq=False)
class Bettors:
    shares: Array
    """(bets, stakes), summing to 1."""
    less: Mask
    far: Mask
    tolerance: float

    @classmethod
    def of(cls, bets: Sequence[Bet], tolerance: float) -> "Bettors":
        targets = np.array([each.on for each in bets])
        less = targets == "less"
        far = targets == "far"
        event = targets == "event"
        shares = np.zeros((len(bets), len(STAKES)))
        for among in (event, ~event & ~far):
            shares[among] = (1 - _FAR_SHARE) / 2 / max(1, shares[among].size)
        shares[far, -1] = _FAR_SHARE / max(1, far.sum())
        return cls(shares / shares.sum(), less, far, tolerance)

    def gains(self, sums: Array) -> Array:
        """(3, ..., bets) sums of what was seen, said and the most possible, to (..., bets)."""
        seen, said, most = sums
        # A share squared has no larger a mean than the share, and pays only when many rows are far out at once.
        seen = np.divide(seen**2, most, out=seen.copy(), where=self.far & (most > 0))
        allowed = said * np.where(self.less, 1 - self.tolerance, 1 + self.tolerance)
        won = np.where(self.less, allowed - seen, seen - allowed)
        risked = np.where(self.less, most - allowed, allowed)
        return np.asarray(np.divide(won, risked, out=np.zeros_like(won), where=risked > 0).clip(min=-1))

    def played(self, wealth: Array, sums: Array, period: int, lag: float) -> Array:
        """The wealth after a period, counted from 0. New bettors join in each."""
        staked = wealth + self.shares * (unspent(period) - unspent(period + 1))
        return np.asarray(staked * (1 + self.gains(sums)[:, None] * STAKES) ** (1 / (lag + 1)))


def unspent(period: int) -> float:
    """The share of the initial wealth that waits for this period or a later one."""
    return _MEDIAN_START / (period + _MEDIAN_START)


def evidence(wealth: Array, period: int, lag: float) -> float:
    """The wealth after a period, as a share of the mark."""
    return float((wealth.sum() + unspent(period + 1)) * LEVEL / (lag + 1))


def lags_of(recent: Array, times: Array, origins: Array) -> Array:
    """For new periods, how many others had no outcome yet at their origins. The first of those allows for as many."""
    known = np.union1d(recent, times)
    lags = (np.searchsorted(known, times) - np.searchsorted(known, origins, side="right")).astype(np.float64)
    if np.isfinite(known[0]):  # forgotten periods are taken to have been spaced like the rest
        lags += np.floor((known[0] - origins).clip(min=0) / np.diff(known).mean())
    np.maximum.at(lags, np.searchsorted(times, origins, side="right"), lags.copy())
    return lags


def lag_in_force(lags: Array) -> float:
    return float(lags[lags + _LAG_HELD >= _AGES].max())
