"""Forecasts given as one outcome, or as several."""

import numpy as np

from deccal.core import inputs, limits
from deccal.core.arrays import Array, Mask, any_along, first
from deccal.core.atoms import Atoms
from deccal.core.domain import Domain, numeric_domain
from deccal.core.errors import ROW, InputError, about
from deccal.core.outcome_kind import KindName, OutcomeKind
from deccal.forecasts.given import Given


class Point(Given):
    """One predicted outcome for each row.

    Args:
        values: (n,) numbers or (n, d) vectors. A row with a NaN has no forecast.
        kind: A plugin's kind of outcome, such as `Angles()`, if they are not plain numbers or vectors.

    Example:
        >>> Point([3.0, 4.5]).mean().tolist()
        [3.0, 4.5]
    """

    __slots__ = ("_names",)

    def __init__(self, values: object, *, kind: OutcomeKind | None = None) -> None:
        array = inputs.numbers(values, "Point forecasts")
        if array.ndim not in (1, 2) or 0 in array.shape[1:]:
            raise InputError(f"Point forecasts must have shape (n,) or (n, d), not {array.shape}.")
        if array.ndim == 1:
            array = array[:, None]
        domain, array = _of_kind(array, kind)
        super().__init__(domain, array, any_along(np.isnan(array)), values)
        self._names = inputs.names_of(values)

    def _atoms(self) -> Atoms:
        return Atoms.plain(self.domain.kind, self._values[:, None], np.ones((len(self), 1)))


class Samples(Given):
    """Ensemble members, draws or scenarios.

    Args:
        values: (n, k) numbers or (n, k, d) vectors. Missing members are skipped.
        weights: How likely each member is, on any scale: (n, k), or (k,) for all rows. By default they are equal.
        kind: A plugin's kind of outcome, such as `Angles()`, if they are not plain numbers or vectors.

    Example:
        >>> Samples([[1, 2, 6], [4, 6, None]]).mean().tolist()
        [3.0, 5.0]
        >>> Samples([[0, 10]], weights=[3, 1]).mean().tolist()
        [2.5]
    """

    __slots__ = ()  # weights are one more entry along the last axis of `_values`

    def __init__(self, values: object, weights: object = None, *, kind: OutcomeKind | None = None) -> None:
        array = inputs.numbers(values, "Samples")
        if array.ndim not in (2, 3) or 0 in array.shape[1:]:
            raise InputError(
                f"Samples must have shape (n, k) or (n, k, d), not {array.shape}. "
                "For one number in each row, use deccal.Point."
            )
        limits.require_at_most(array.shape[1], limits.MEMBERS, "members", "Are the rows and columns swapped?")
        if array.ndim == 2:
            array = array[..., None]
        domain, array = _of_kind(array, kind)
        if weights is not None:
            if inputs.names_of(weights):  # a frame, and not a series with one weight for each member
                inputs.require_aligned({"the samples": inputs.index_of(values), "weights": inputs.index_of(weights)})
            inputs.require_order(inputs.names_of(weights), inputs.names_of(values), "of the weights and the samples")
            array = np.dstack([array, _weights_of(weights, ~any_along(np.isnan(array), 2))])
            if domain.dimensions == 1:
                array = np.take_along_axis(array, array[..., :1].argsort(axis=1), axis=1)
        elif domain.dimensions == 1:
            array.sort(axis=1)
        is_present = ~any_along(np.isnan(array), 2)
        super().__init__(domain, array, ~any_along(is_present), values)

    def _atoms(self) -> Atoms:
        dimensions = self.domain.dimensions
        values: Array = self._values[..., :dimensions]
        present = ~any_along(np.isnan(self._values), 2)
        weights = present if self._values.shape[2] == dimensions else np.where(present, self._values[..., -1], 0)
        if not present.all():  # a missing member becomes a copy of the last one, with no weight
            last = values.shape[1] - 1 - present[:, ::-1].argmax(axis=1)
            values = np.where(present[..., None], values, values[np.arange(len(self)), last][:, None])
        return Atoms.plain(self.domain.kind, values, weights / weights.sum(axis=1, keepdims=True))


def _weights_of(weights: object, present: Mask) -> Array:
    """The weights of (n, k) members, of which some are `present`. One of no weight is marked as missing."""
    with about("forecast"):
        given = inputs.numbers(weights, "The samples' weights")
    if given.shape not in (present.shape, present.shape[1:], (1, *present.shape[1:])):
        raise InputError(
            f"The samples' weights have shape {given.shape}, and there are {len(present):,} rows of "
            f"{present.shape[1]:,} members. Give a weight for each member: (n, k), or (k,) for all rows. "
            "The weights of rows go to calibrate or audit."
        )
    given = np.where(present, given, 0)
    faults = {
        "is missing": np.isnan(given),
        "is negative": given < 0,
        "is 0, as all of that row's are": present & ~given.any(axis=1, keepdims=True),
    }
    for fault, is_at_fault in faults.items():
        if is_at_fault.any():
            message = f"A member's weight in {ROW} {fault}. Correct it, or mark the member as missing."
            raise InputError(message, first(is_at_fault), code="bad-sample-weight", role="forecast")
    return np.where(given > 0, given, np.nan)


def _of_kind(values: Array, kind: OutcomeKind | None) -> tuple[Domain, Array]:
    """The domain of (n, ..., d) values, and the values as its kind reads them."""
    dimensions = values.shape[-1]
    limits.require_at_most(dimensions, limits.DIMENSIONS, "dimensions", "Are the rows and columns swapped?")
    if kind is None:
        return numeric_domain(dimensions), values
    if isinstance(kind, str | type) or not isinstance(kind, OutcomeKind):
        raise InputError(f"`kind` must be a kind of outcome itself, such as Angles(), not {kind!r:.60}.")
    if dimensions > 1 and not kind.is_vector:
        raise InputError(f"A forecast of {kind.plural} has one number for each outcome, and this has {dimensions}.")
    domain = Domain(KindName(kind), dimensions)
    try:
        with about("forecast"):
            read = kind.read(domain.present(values.reshape(-1, dimensions)), domain)
    except InputError as error:
        if error.row is None:
            raise
        raise error.changed(row=error.row // (values[0].size // dimensions)) from None  # it counted members
    return domain, np.array(read, np.float64).reshape(values.shape)
