"""Past forecasts with their outcomes, and whatever else the user says of each row."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import NDArray

from deccal.base import limits
from deccal.base.arrays import Array, Indices, Mask, Selection, first, spans
from deccal.base.errors import InputError, counted, listed, nearest, warn
from deccal.engine import context as contexts
from deccal.engine.context import Context, keys_of, read_context
from deccal.engine.rows import InMemory, Rows
from deccal.forecasts.forecast import Forecast, Mixture
from deccal.values import inputs
from deccal.values.atoms import joined
from deccal.values.domain import Domain, label_key

Keys = NDArray[np.object_]
_BLOCK_ROWS = 4096


@frozen(eq=False)
class Cases:
    forecast: Forecast
    outcomes: Array  # (n, d); classes are codes
    weights: Array  # (n,)
    row: Indices  # (n,): positions in the user's table
    context: Context
    time: Array | None = None
    groups: NDArray[np.uint64] | None = None  # a hash of each label, the same in any process
    by: Keys | None = None
    before: Forecast | None = None  # the raw forecast, when `forecast` is a calibrated one
    names: tuple[str, ...] = ()  # what a report calls each dimension of the outcome
    layout: Mapping[str, tuple[str, ...]] = field(factory=dict)  # see `layout_of`

    def __len__(self) -> int:
        return len(self.row)

    def take(self, rows: Selection) -> Self:
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        return evolve(
            self,
            forecast=self.forecast._take(rows),
            outcomes=self.outcomes[rows],
            weights=self.weights[rows],
            row=self.row[rows],
            context=contexts.take(self.context, rows),
            time=None if self.time is None else self.time[rows],
            groups=None if self.groups is None else self.groups[rows],
            by=None if self.by is None else self.by[rows],
            before=None if self.before is None else self.before._take(rows),
        )

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        """One block, whose forecasts are atoms in memory."""
        head = blocks[0]
        changes: dict[str, object] = {
            "context": {name: np.concatenate([each.context[name] for each in blocks]) for name in head.context}
        }
        for name in ("outcomes", "weights", "row", "time", "groups", "by", "forecast", "before"):
            parts = [getattr(each, name) for each in blocks]
            if isinstance(parts[0], Forecast):
                changes[name] = Mixture(head.forecast.domain, joined([part._all_atoms() for part in parts]))
            elif parts[0] is not None:
                changes[name] = np.concatenate(parts)
        return evolve(head, **changes)  # type: ignore[arg-type]

    def incomplete(self) -> Mask:
        """Rows that lack an outcome or a forecast."""
        return np.asarray(self.forecast.missing | np.isnan(self.outcomes).any(axis=1))

    def blocks(self) -> Iterator[Self]:
        return (self.take(span) for span in spans(len(self), _BLOCK_ROWS))


def read_cases(
    forecast: Forecast,
    outcomes: object,
    *,
    context: object = None,
    weights: object = None,
    time: object = None,
    groups: object = None,
    by: object = None,
    context_names: Sequence[str] | None = None,
) -> Cases:
    """Check the user's columns against each other, and copy them."""
    given = {
        "outcomes": outcomes,
        "context": context,
        "weights": weights,
        "time": time,
        "groups": groups,
        "by": by,
    }
    require_forecast(forecast, given)
    n = len(forecast)
    cases = Cases(
        forecast,
        _outcomes(outcomes, forecast.domain),
        np.ones(n) if weights is None else _weights(weights),
        np.arange(n),
        read_context(context, n, context_names),
        None if time is None else inputs.times(time, "time"),
        None if groups is None else _hashed(keys_of(groups, "groups")),
        None if by is None else read_by(by, n),
        names=_names(outcomes, forecast.domain.dimensions),
        layout=layout_of(forecast, by),
    )
    inputs.require_order(forecast._names, inputs.names_of(outcomes), "of the forecast and the outcomes")
    for name in ("outcomes", "weights", "time", "groups"):
        if (values := getattr(cases, name)) is not None:
            inputs.require_rows(len(values), n, name)
    used = ~cases.incomplete()
    for name, gaps in (
        ("weight", np.isnan(cases.weights)),
        ("time", np.zeros(n, bool) if cases.time is None else np.isnan(cases.time)),
        ("group", np.zeros(n, bool) if cases.groups is None else cases.groups == 0),
    ):
        if (gaps := gaps & used).any():
            raise InputError(f"Row {first(gaps)} has no {name}. Fill it in, or leave the row out.", first(gaps))
    return cases


def require_forecast(forecast: object, beside: dict[str, object]) -> None:
    if not isinstance(forecast, Forecast):
        raise InputError(
            f"A forecast must say what its numbers mean, and {type(forecast).__name__} does not. Wrap it in "
            "deccal.Point, Samples, Quantiles, Parametric or Probabilities."
        )
    indexes = {name: inputs.index_of(values) for name, values in beside.items()}
    if isinstance(context := beside.get("context"), dict):
        indexes |= {f"the context column {name!r}": inputs.index_of(each) for name, each in context.items()}
    inputs.require_aligned({"the forecast": forecast._index, **indexes})


def layout_of(forecast: Forecast, by: object) -> dict[str, tuple[str, ...]]:
    """The names of the columns that are taken by position."""
    return {"the forecast": forecast._names, "`by`": inputs.names_of(by)}


def read_by(by: object, count: int) -> Keys:
    """Each row's key, None where missing. Several columns make one key."""
    if not (columns := [keys_of(each, "by") for each in contexts.columns_of(by).values()]):
        raise InputError("`by` has no columns. Pass a label for each row, or leave it out.")
    keys = columns[0]
    if len(columns) > 1:
        keys = np.array([None if None in row else " / ".join(row) for row in zip(*columns, strict=True)], object)
    inputs.require_rows(len(keys), count, "by")
    return keys


def usable(rows: Rows[Cases]) -> tuple[Rows[Cases], int, int]:
    """The rows that have an outcome, a forecast and some weight; their count; and the count left out."""

    def tally(block: Cases) -> dict[str, Array]:
        incomplete = block.incomplete()
        used = ~incomplete & (block.weights > 0)
        return {"counts": np.array([used.sum(), incomplete.sum(), len(block), block.weights[used].sum()], np.float64)}

    def trimmed(block: Cases) -> Cases:
        block = block.take(~block.incomplete() & (block.weights > 0))
        # With a mean of 1 and a floor, squared weights neither vanish nor overflow.
        return evolve(block, weights=np.maximum(block.weights / (weight / used), 1e-100))

    *counts, weight = rows.total(tally).get("counts", np.zeros(4))
    used, incomplete, given = map(int, counts)
    if not used:
        raise InputError(
            f"No rows to work with: of {counted(given, 'row')}, none has a forecast, an outcome and a weight "
            "above zero. Pass past forecasts whose outcomes are known."
        )
    if incomplete:
        warn(f"Left out {counted(incomplete, 'row')} of {given:,} with a missing outcome or forecast.")
    return rows.update(trimmed), used, incomplete


def in_memory(cases: Cases) -> Rows[Cases]:
    return InMemory.of(cases.blocks())


def by_counts(rows: Rows[Cases]) -> dict[str, int]:
    """How many rows each value of `by` has."""

    def tally(block: Cases) -> dict[str, Array]:
        if block.by is None:
            return {}
        codes, keys, _ = inputs.categories(block.by, "by")
        return dict(zip(keys, np.bincount(codes[codes >= 0]).astype(np.float64)[:, None], strict=True))

    counts = rows.total(tally)
    limits.require_at_most(len(counts), limits.FITS, "values of `by`", "Pass the column as context instead.")
    order = sorted(counts, key=lambda key: (not key.isdecimal(), len(key) if key.isdecimal() else 0, key))
    return {key: int(counts[key][0]) for key in order}


def series_of(rows: Rows[Cases], key: str) -> Rows[Cases]:
    return rows.update(lambda block: block.take(np.asarray(block.by == key)))


def _outcomes(outcomes: object, domain: Domain) -> Array:
    if domain.kind == "class":
        codes, keys, labels = inputs.categories(outcomes, "The outcomes")
        places = {label_key(label): place for place, label in enumerate(domain.classes)}
        for code, key in enumerate(keys):
            if key not in places:
                row = first(codes == code)
                raise InputError(
                    f"The outcome {labels[code]!r} in row {row} is no known class.{nearest(key, places)} The "
                    f"forecast's classes are {listed(domain.classes)}. Name its columns with `classes`.",
                    row,
                )
        return np.array([*(places[key] for key in keys), np.nan], np.float64)[codes][:, None]
    values = inputs.numbers(outcomes, "The outcomes")
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or values.shape[1] != domain.dimensions:
        raise InputError(
            f"The outcomes have shape {values.shape}, and the forecast is of {domain}. Give one outcome for each "
            "row. If the forecast's columns are ensemble members, use deccal.Samples."
        )
    return values


def _names(outcomes: object, dimensions: int) -> tuple[str, ...]:
    names = tuple(getattr(outcomes, "columns", [getattr(outcomes, "name", None)]))
    if len(names) == dimensions and all(isinstance(name, str) and name for name in names):
        return names
    return ("the outcome",) if dimensions == 1 else tuple(f"outcome {axis + 1}" for axis in range(dimensions))


def _weights(weights: object) -> Array:
    values = np.asarray(inputs.column(inputs.numbers(weights, "weights"), "weights"), np.float64)
    if (values < 0).any():
        row = first(values < 0)
        raise InputError(f"The weight of row {row} is negative. Use 0 to leave a row out.", row)
    return values


def _hashed(keys: Keys) -> NDArray[np.uint64]:
    """0 stands for a missing label."""
    codes, distinct, _ = inputs.categories(keys, "groups")
    digests = [hashlib.blake2b(key.encode(errors="replace"), digest_size=8).digest() for key in distinct]
    return np.frombuffer(b"".join([*digests, bytes(8)]), "<u8")[codes]
