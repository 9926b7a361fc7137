"""Bets against a forecast, one period at a time (after Waudby-Smith and Ramdas, 2024).

A bettor multiplies their wealth by 1 + λ·gain, where the gain is at least −1 and, if the forecast is within the
tolerance, has a mean of at most 0. That holds however a period's rows depend on each other. The wealth of all bettors,
over all starting periods, is then a supermartingale that starts at 1, and by Ville's inequality it ever reaches 20 with
a chance of at most 5%.

If forecasts are made `lag` periods ahead, every (lag + 1)th period makes such a sequence. The wealth is their geometric
mean, and the union bound raises the mark to 20(lag + 1).

That a rare event comes too seldom cannot be shown so: were all of a period's rows to share one outcome, a 1% event
would often stay away for a hundred periods. So those bets alone assume more. A period's count S, of which M were
promised, has a variance of at most V = M + M² / 2. That covers independent rows whose rates share a lognormal shock
of σ = 0.64. With a mean of at least μ and c = μ + V / μ, the mean of (1 − S / c)₊² is then at most V / (μ² + V).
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
_FEWER_SHARE = 0.2  # likewise for rare events that come too seldom. Only classes have those, and no far tails
_RARE = 0.15  # the mean probability in a period, below which an event is bet to come too seldom
_SHOCK_VARIANCE = 0.5  # of the factor that a period's rates may share
_LAG_HELD = 16  # periods for which a long lag is allowed for, after it has passed
_LEAST_COUNT = 1e-100
_AGES = np.arange(RECENT)[::-1]


@frozen(eq=False)
class Bettors:
    shares: Array
    """(bets, stakes), summing to 1."""
    less: Mask
    far: Mask
    fewer: Mask
    event: Mask
    tolerance: float

    @classmethod
    def of(cls, bets: Sequence[Bet], tolerance: float) -> "Bettors":
        targets = np.array([each.on for each in bets])
        less = targets == "less"
        far = targets == "far"
        event = targets == "event"
        fewer = targets == "fewer"
        shares = np.zeros((len(bets), len(STAKES)))
        for among in (event, ~event & ~far & ~fewer):
            shares[among] = (1 - _FAR_SHARE) / 2 / max(1, shares[among].size)
        shares[far, -1] = _FAR_SHARE / max(1, far.sum())
        shares[fewer, -2:] = _FEWER_SHARE / 2 / max(1, fewer.sum())
        return cls(shares / shares.sum(), less, far, fewer, event, tolerance)

    def gains(self, sums: Array) -> Array:
        """(3, ..., bets) sums of what was seen, said and the most possible, to (..., bets)."""
        seen, said, most = sums
        # A share squared has no larger a mean than the share, and pays only when many rows are far out at once.
        seen = np.divide(seen**2, most, out=seen.copy(), where=self.far & (most > 0))
        allowed = said * np.where(self.less, 1 - self.tolerance, 1 + self.tolerance)
        won = np.where(self.less, allowed - seen, seen - allowed)
        risked = np.where(self.less, most - allowed, allowed)
        gains = np.divide(won, risked, out=np.zeros_like(won), where=risked > 0).clip(min=-1)
        if self.fewer.any():
            is_rare = said[..., self.fewer] < _RARE * self.mass(sums)[..., None]
            gains[..., self.fewer] = is_rare * _gains_on_fewer(sums[..., self.fewer], self.tolerance)
        return np.asarray(gains)

    def mass(self, sums: Array) -> Array:
        """The rows' weight, which is the most that an event could come: (3, ..., bets) to (...)."""
        return np.asarray(sums[2][..., self.event.argmax()])

    def played(self, wealth: Array, sums: Array, period: int, lag: float) -> Array:
        """The wealth after a period, counted from 0. New bettors join in each."""
        staked = wealth + self.shares * (unspent(period) - unspent(period + 1))
        return np.asarray(staked * (1 + self.gains(sums)[:, None] * STAKES) ** (1 / (lag + 1)))


def _gains_on_fewer(sums: Array, tolerance: float) -> Array:
    """From the events' weighted counts, their promised counts, and their variances among independent rows."""
    seen, said, alone = sums
    is_promised = said > _LEAST_COUNT
    said = np.where(is_promised, said, 1)
    least = 1 - tolerance
    variance = alone / said / said + _SHOCK_VARIANCE  # in units of the promise
    paid = (1 - seen / said / (least + variance / least)).clip(min=0) ** 2
    return np.asarray(is_promised * (paid * (least**2 + variance) / variance - 1))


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
