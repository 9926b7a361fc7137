"""Which rows make each path, and in what order."""

import datetime
import zlib
from collections.abc import Sequence
from typing import NoReturn, Self

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from deccal.core import inputs, limits
from deccal.core.arrays import Array, Indices, Selection, first
from deccal.core.errors import ROW, InputError, about
from deccal.core.support import Support
from deccal.forecasts.paths.dependence import Dependence

_EPOCH = datetime.datetime(1970, 1, 1)


@frozen(eq=False)
class Source:
    """One of a model's fits."""

    dependence: Dependence
    support: Support | None


@frozen(eq=False)
class Places:
    """Where rows lie on their paths. Arrays are (n,)."""

    series: NDArray[np.object_]  # keys; None if the model has no series
    origin: Array
    period: Indices  # counted from 0
    source: Indices  # among `sources`
    strength: Array
    sources: Sequence[Source]  # none before there is a model
    dated: bool

    def take(self, rows: Selection) -> Self:
        names = ("series", "origin", "period", "source", "strength")
        return evolve(self, **{name: getattr(self, name)[rows] for name in names})

    def paths(self) -> tuple[Indices, Indices]:
        """Each row's path, and each path's row of its earliest period. Paths are numbered as they first appear."""
        codes = inputs.categories(self.series, "series")[0]
        origins = np.unique(self.origin, return_inverse=True)[1]
        _, heads, path = np.unique(codes * len(codes) + origins, return_index=True, return_inverse=True)
        path = np.argsort(np.argsort(heads))[path]
        order = np.lexsort((self.period, path))
        return path, order[np.searchsorted(path[order], np.arange(len(heads)))]

    def name(self, row: int) -> str:
        """`the path of 'bread' from the origin 2024-03-01`."""
        origin = f"{self.origin[row]:.12g}"
        if self.dated:
            origin = str(_EPOCH + datetime.timedelta(seconds=float(self.origin[row]))).removesuffix(" 00:00:00")
        return f"the path{'' if self.series[row] is None else f' of {self.series[row]!r}'} from the origin {origin}"

    def seed(self, row: int) -> list[int]:
        """The same for a path in any table."""
        return [zlib.crc32(f"{each}".encode(errors="replace")) for each in (self.series[row], float(self.origin[row]))]


@frozen(eq=False)
class Layout:
    """The first periods of each path."""

    rows: Indices
    """(paths, most periods): positions, or -1 beyond a path's length and where it lacks a period."""
    lengths: Indices  # (paths,); 0 where none was given
    heads: Indices  # (paths,): the row of the earliest period

    @classmethod
    def of(cls, places: Places, periods: object) -> Self:
        """`periods` is one number or one for each row. With None, each path ends at its last row."""
        path, heads = places.paths()
        longest = np.array([each.dependence.periods for each in places.sources] or [limits.PERIODS])[
            places.source[heads]
        ]
        if periods is None:
            lengths = np.ones(len(heads))
            np.maximum.at(lengths, path, places.period + 1)
        else:
            lengths = _lengths(periods, path, heads, places)
        beyond = lengths > longest
        if beyond.any():
            own = first(beyond)
            fault = (
                f"is asked for {lengths[own]:.0f} periods, beyond the horizon of {longest[own]} that the model learnt"
            )
            more = ", or fit on longer paths" if longest[own] < limits.PERIODS else ": no model learns more"
            _refuse(places, heads[own], fault, f"Ask for fewer{more}.", "beyond-horizon")
        rows = np.full((len(heads), int(lengths.max(initial=1))), -1)
        used = np.flatnonzero((places.period >= 0) & (places.period < lengths[path]))
        rows[path[used], places.period[used]] = used
        twice = used[rows[path[used], places.period[used]] != used]
        if len(twice):
            remedy = "Keep one, or give the series and origin that tell them apart."
            _refuse(places, twice[0], f"has period {places.period[twice[0]] + 1} twice", remedy, "repeated-period")
        return cls(rows, lengths.astype(np.intp), heads)

    @property
    def gaps(self) -> NDArray[np.bool_]:
        """(paths, most periods): the periods that are wanted and have no row."""
        return (self.rows < 0) & (np.arange(self.rows.shape[1]) < self.lengths[:, None])

    def sums(self, values: Array) -> Array:
        """(n,) to (paths,). NaN for a path that lacks a period."""
        sums = np.where(self.rows < 0, 0, values[self.rows]).sum(axis=1)
        return np.where(self.gaps.any(axis=1) | (self.lengths == 0), np.nan, sums)

    def require_whole(self, places: Places) -> None:
        if self.gaps.any():
            own = first(self.gaps)
            fault = f"lacks period {self.gaps[own].argmax() + 1} of the {self.lengths[own]} asked for"
            remedy = "Add its row, or ask for fewer periods. They are counted from the origin, so check that too."
            _refuse(places, self.heads[own], fault, remedy, "missing-period")


def checked_periods(periods: object, count: int) -> Array:
    """One number, (), or one for each of `count` rows."""
    with about("loss", "total"):
        given = inputs.numbers(periods, "The number of periods")
        if given.ndim:
            given = np.asarray(inputs.column(given, "periods"), float)
            inputs.require_rows(len(given), count, "periods")
    wrong = np.atleast_1d((given < 1) | (given % 1 > 0) | (np.isnan(given) & (not given.ndim)))
    if wrong.any():
        row = first(wrong) if given.ndim else None
        found = f"{given:g}" if row is None else f"{given[row]:g} in {ROW}"
        message = f"The number of periods must be a whole number from 1, not {found}. Correct it."
        raise InputError(message, row, code="bad-option", role="loss", names=("total",))
    return given


def _lengths(periods: object, path: Indices, heads: Indices, places: Places) -> Array:
    each = np.broadcast_to(checked_periods(periods, len(path)), len(path))
    lengths = np.zeros(len(heads))
    np.fmax.at(lengths, path, each)
    differs = each < lengths[path]
    if differs.any():
        row = first(differs)
        fault = f"is asked for both {each[row]:g} and {lengths[path[row]]:g} periods"
        _refuse(places, row, fault, "Give all its rows one number.", "unlike-periods")
    return lengths


def _refuse(places: Places, row: int, fault: str, remedy: str, code: str) -> NoReturn:
    message = f"In {ROW}, {places.name(row)} {fault}. {remedy}"
    raise InputError(message, int(row), code=code, role="loss", names=("total",))
