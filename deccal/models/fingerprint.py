"""Recognising a model's own calibration rows, without keeping them."""

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from deccal.core.arrays import Mask, State
from deccal.data.batch import Batch
from deccal.data.keys import MIXER
from deccal.data.rows import Rows
from deccal.forecasts.inner import mean_coordinates

_MARKS = 1024
_ROUND_DIGITS = 5  # significant ones


@frozen(eq=False)
class Fingerprint:
    checksum: float  # of all rows, in any order
    marks: NDArray[np.uint32]  # the lowest hashes among rows that occur once; alike rows prove nothing

    @classmethod
    def of(cls, rows: Rows[Batch], sample: Batch) -> "Fingerprint":
        def checksum(block: Batch) -> State:
            return {"sum": np.asarray((_hashes(block) >> 8).sum(dtype=np.float64))}

        distinct, counts = np.unique(_hashes(sample)[_are_unguessable(sample)], return_counts=True)
        return cls(float(rows.total(checksum)["sum"]), distinct[counts == 1][:_MARKS])

    def resembles(self, other: "Fingerprint") -> bool:
        """Whether most rows of one are rows of the other."""
        if self.checksum == other.checksum:
            return True
        ceiling = min((each.marks[-1] for each in (self, other) if len(each.marks) == _MARKS), default=2**32 - 1)
        ours, theirs = (each.marks[each.marks <= ceiling] for each in (self, other))
        fewer = min(len(ours), len(theirs))
        return fewer >= 20 and len(np.intersect1d(ours, theirs)) > 0.6 * fewer


def _are_unguessable(batch: Batch) -> Mask:
    """The hash of a row of round numbers could be undone by trying them all. Such rows count only in the checksum."""
    numbers = np.abs(np.c_[mean_coordinates(batch.forecast), batch.outcomes])
    units = 10.0 ** (np.floor(np.log10(np.where(numbers > 0, numbers, 1).clip(1e-30))) - _ROUND_DIGITS + 1)
    return np.asarray((np.abs(numbers / units - np.rint(numbers / units)) > 1e-2).any(axis=1))


def _hashes(batch: Batch) -> NDArray[np.uint32]:
    """Of each row's mean forecast and outcome, rounded to single precision."""
    with np.errstate(over="ignore"):
        words = np.c_[mean_coordinates(batch.forecast), batch.outcomes].astype(np.float32).view(np.uint32)
    hashes = np.zeros(len(batch), np.uint64)
    for column in words.T[np.r_[: min(16, words.shape[1]), -1]]:
        hashes = (hashes ^ column) * MIXER
        hashes ^= hashes >> np.uint64(29)
    return (hashes >> np.uint64(32)).astype(np.uint32)
