"""What a model consists of."""

from collections.abc import Mapping

from attrs import field, frozen

from deccal.base.arrays import Array
from deccal.fitting.fitted import Fitted
from deccal.models.fingerprint import Fingerprint


@frozen(eq=False)
class Contents:
    pooled: Fitted
    by: Mapping[str, Fitted] | None  # fits of their own, by key. None if the model was calibrated without `by`
    context: tuple[str, ...]
    mix: Array | None  # each class's share of the calibration rows
    fingerprint: Fingerprint
    layout: Mapping[str, tuple[str, ...]]
    """The names of the columns that are taken by position, to catch a change of order."""
    columns: Mapping[str, object] = field(factory=dict)  # how the command line read the calibration table
