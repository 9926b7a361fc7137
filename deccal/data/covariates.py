"""What a start or an auditor may know of each row beside its forecast."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from attrs import field, frozen
from numpy.typing import NDArray

from deccal.core.arrays import Array, Selection

Codes = NDArray[np.intp]
_OPTIONAL = ("series", "time", "horizon", "groups")


@frozen(eq=False)
class Covariates:
    """Columns of n rows. A code means the same in `fit_rows` and in every later `apply_rows`; -1 is missing or new."""

    folds: Codes
    """Each calibration row's fold, from 0 up; -1 for a new row. Folds keep groups and times whole."""
    numeric: Mapping[str, Array] = field(factory=dict)
    """The numeric context by name, with NaN where it is missing. Dates are seconds since 1970."""
    categorical: Mapping[str, Codes] = field(factory=dict)
    """The categorical context by name. A code may be larger than any that the fit was shown."""
    series: Codes | None = None
    time: Array | None = None
    """None for new rows that came without one."""
    horizon: Array | None = None
    """In periods, if the model was calibrated with an origin."""
    groups: Codes | None = None
    """Only in a fit."""
    keys: Mapping[str, Sequence[str]] = field(factory=dict)
    """For auditors: what each code of each categorical column stands for."""

    def __len__(self) -> int:
        return len(self.folds)

    def take(self, rows: Selection) -> Self:
        """Some of the rows."""
        optional = {name: getattr(self, name) for name in _OPTIONAL}
        return type(self)(
            self.folds[rows],
            {name: values[rows] for name, values in self.numeric.items()},
            {name: codes[rows] for name, codes in self.categorical.items()},
            keys=self.keys,
            **{name: values[rows] for name, values in optional.items() if values is not None},
        )

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        """The rows of all blocks, in order."""
        head = blocks[0]
        present = [name for name in _OPTIONAL if getattr(head, name) is not None]
        return cls(
            np.concatenate([each.folds for each in blocks]),
            {name: np.concatenate([each.numeric[name] for each in blocks]) for name in head.numeric},
            {name: np.concatenate([each.categorical[name] for each in blocks]) for name in head.categorical},
            keys=head.keys,
            **{name: np.concatenate([getattr(each, name) for each in blocks]) for name in present},
        )
