"""Past forecasts with their outcomes, and whatever else the user says of each row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np
from attrs import evolve, field, frozen
from numpy.random import Generator
from numpy.typing import NDArray

from deccal.core import inputs, limits
from deccal.core.arrays import Array, Indices, Mask, Selection, first, spans
from deccal.core.errors import BY, ROW, ROW_FIRST, ROWS, TOTAL, InputError, about, counted, warn
from deccal.core.outcome_kind import OutcomeKind
from deccal.data import context as contexts
from deccal.data.context import Context, read_context
from deccal.data.keys import Hashes, Keys, combined, hashed, joined_keys, series_ids
from deccal.data.known import Known, read_times
from deccal.data.rows import BLOCK_ROWS, InMemory, Rows, drawn
from deccal.deciding.losses import Loss
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import as_atoms, atoms_of, dimension_names, row_labels, selected, stacked

_COLUMNS = ("outcomes", "weights", "row", "time", "groups", "by", "series", "origin", "horizon", "censored", "ids")
_SINGULAR = {"weights": "weight", "groups": "group"}
_FEWEST_SAMPLED, _SAMPLE_ROWS, _SAMPLE_CELLS = 2000, 30_000, 10**7
_STARTED_ATOMS = 128  # a start may turn one point into about this many


@frozen(eq=False)
class Batch:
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
    series: Keys | None = None
    origin: Array | None = None
    horizon: Array | None = None  # in periods, once a model's calendar has counted them
    dated: bool | None = None  # whether times are dates
    censored: Array | None = None  # the least that each outcome can be; NaN where it is known exactly
    weight_unit: float = 1.0  # what a weight of 1 was, as the user gave it
    ids: Hashes | None = None  # `tracked`, where it is kept because it is often needed
    beside: Context = field(factory=dict)  # other columns that must stay with their rows, such as costs

    def __len__(self) -> int:
        return len(self.row)

    @property
    def kind(self) -> OutcomeKind:
        return self.forecast.domain.outcome_kind

    @property
    def known(self) -> Known:
        return Known(self.context, self.series, self.time, self.horizon, self.origin)

    @property
    def tracked(self) -> Hashes:
        """Which series each row is tracked as."""
        return series_ids(self.series, self.by, len(self)) if self.ids is None else self.ids

    def take(self, rows: Selection) -> Self:
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        columns = {name: values[rows] for name in _COLUMNS if (values := getattr(self, name)) is not None}
        forecast, before = selected(self.forecast, rows), None if self.before is None else selected(self.before, rows)
        context, beside = contexts.take(self.context, rows), contexts.take(self.beside, rows)
        return evolve(self, forecast=forecast, before=before, context=context, beside=beside, **columns)

    @classmethod
    def stack(cls, blocks: Sequence[Self]) -> Self:
        """One block, whose forecasts keep their form."""
        return cls.join(blocks, stacked)

    @classmethod
    def join(cls, blocks: Sequence[Self], forecasts: Callable[[Sequence[Forecast]], Forecast] = as_atoms) -> Self:
        """One block, whose forecasts are atoms in memory."""
        head = blocks[0]
        changes: dict[str, object] = {
            role: {name: np.concatenate([getattr(each, role)[name] for each in blocks]) for name in getattr(head, role)}
            for role in ("context", "beside")
        }
        for name in (*_COLUMNS, "forecast", "before"):
            parts = [getattr(each, name) for each in blocks]
            if isinstance(parts[0], Forecast):
                changes[name] = forecasts(parts)
            elif parts[0] is not None:
                changes[name] = np.concatenate(parts)
        return evolve(head, **changes)  # type: ignore[arg-type]

    def incomplete(self) -> Mask:
        """Rows that lack an outcome or a forecast."""
        return np.asarray(self.forecast.missing | np.isnan(self.outcomes).any(axis=1))

    def blocks(self) -> Iterator[Self]:
        return (self.take(span) for span in spans(len(self), BLOCK_ROWS))


def read_batch(
    forecast: Forecast,
    outcomes: object,
    *,
    context: object = None,
    weights: object = None,
    time: object = None,
    groups: object = None,
    by: object = None,
    series: object = None,
    origin: object = None,
    censored: object = None,
) -> Batch:
    """Check the user's columns against each other, and copy them."""
    given = {"outcomes": outcomes, "context": context, "weights": weights, "time": time, "groups": groups, "by": by}
    require_forecast(forecast, given | {"series": series, "origin": origin, "censored": censored})
    if origin is not None and time is None:
        raise InputError("An origin gives a horizon only beside a time. Give the time too.", role="origin")
    n, domain = len(forecast), forecast.domain
    with about("outcomes"):
        seen = domain.outcome_kind.read(outcomes, domain)
    with about("weights"):
        masses = np.ones(n) if weights is None else _weights(weights)
    times, origins, dated = read_times(time, origin, n)
    cases = Batch(
        forecast,
        seen,
        masses,
        np.arange(n),
        read_context(context, n),
        times,
        None if groups is None else hashed(read_key(groups, n, "groups")),
        None if by is None else read_key(by, n, "by"),
        names=_names(outcomes, domain.dimensions),
        layout=layout_of(forecast, by, series),
        series=None if series is None else read_key(series, n, "series"),
        origin=origins,
        dated=dated,
    )
    inputs.require_order(dimension_names(forecast), inputs.names_of(outcomes), "of the forecast and the outcomes")
    for name in ("outcomes", "weights"):
        inputs.require_rows(len(getattr(cases, name)), n, name)
    used = ~cases.incomplete()
    for role, gaps in (
        ("weights", np.isnan(cases.weights)),
        ("time", np.zeros(n, bool) if cases.time is None else np.isnan(cases.time)),
        ("groups", np.zeros(n, bool) if cases.groups is None else cases.groups == 0),
        ("origin", np.zeros(n, bool) if cases.origin is None else np.isnan(cases.origin)),
        ("series", np.zeros(n, bool) if cases.series is None else np.equal(cases.series, np.array(None))),
    ):
        if (gaps := gaps & used).any():
            message = f"{ROW_FIRST} has no {_SINGULAR.get(role, role)}. Fill it in, or leave the row out."
            raise InputError(message, first(gaps), code="missing-value", role=role)
    with about("censored"):
        return cases if censored is None else evolve(cases, censored=_least_outcomes(censored, cases, used))


def _least_outcomes(censored: object, cases: Batch, used: Mask) -> Array:
    if (domain := cases.forecast.domain).kind != "number":
        raise InputError(f"Only a number can be censored, and this forecast is of {domain}. Leave those rows out.")
    flags = inputs.column(inputs.numbers(censored, "censored"), "censored")
    inputs.require_rows(len(flags), len(cases), "censored")
    if (odd := ~np.isin(flags, (0, 1)) & used).any():
        message = f"{ROW_FIRST} does not say whether it is censored. Give true or 1 if it is, and false or 0 if not."
        raise InputError(message, first(odd), code="not-a-flag")
    return np.where(flags == 1, cases.outcomes[:, 0], np.nan)


def require_forecast(forecast: object, beside: dict[str, object]) -> None:
    if not isinstance(forecast, Forecast):
        raise InputError(
            f"A forecast must say what its numbers mean, and {type(forecast).__name__} does not. Wrap it in "
            "deccal.Point, Samples, Quantiles, Parametric or Probabilities."
        )
    indexes = {name: inputs.index_of(values) for name, values in beside.items()}
    if isinstance(context := beside.get("context"), dict):
        indexes |= {f"the context column {name!r}": inputs.index_of(each) for name, each in context.items()}
    inputs.require_aligned({"the forecast": row_labels(forecast), **indexes})


def layout_of(forecast: Forecast, by: object, series: object) -> dict[str, tuple[str, ...]]:
    """The names of the columns that are taken by position."""
    return {"the forecast": dimension_names(forecast), "`by`": inputs.names_of(by), "`series`": inputs.names_of(series)}


def read_key(labels: object, count: int, role: str) -> Keys:
    """Each row's key, from one column of labels or from several."""
    if not (columns := contexts.columns_of(labels)):
        raise InputError(f"`{role}` has no columns. Pass a label for each row, or leave it out.", role=role)
    keys = joined_keys(list(columns.values()), role)
    inputs.require_rows(len(keys), count, role)
    return keys


def usable(rows: Rows[Batch]) -> tuple[Rows[Batch], int, int]:
    """The rows that have an outcome, a forecast and some weight; their count; and the count left out."""

    def tally(block: Batch) -> dict[str, Array]:
        incomplete = block.incomplete()
        used = ~incomplete & (block.weights > 0)
        return {"counts": np.array([used.sum(), incomplete.sum(), len(block), block.weights[used].sum()], np.float64)}

    def trimmed(block: Batch) -> Batch:
        block = block.take(~block.incomplete() & (block.weights > 0))
        # With a mean of 1 and a floor, squared weights neither vanish nor overflow.
        return evolve(
            block, weights=np.maximum(block.weights / (weight / used), 1e-100), weight_unit=float(weight / used)
        )

    *counts, weight = rows.total(tally).get("counts", np.zeros(4))
    used, incomplete, given = map(int, counts)
    if not used:
        raise InputError(
            f"No rows to work with: of {counted(given, 'row')}, none has a forecast, an outcome and a weight "
            "above zero. Pass past forecasts whose outcomes are known."
        )
    if incomplete:
        message = f"Left out {ROWS} of {TOTAL} with a missing outcome or forecast."
        warn(message, code="incomplete-rows", count=incomplete, total=given)
    return rows.update(trimmed), used, incomplete


def lined_up(loss: Loss, cases: Batch) -> Loss:
    """A loss with parameters for the whole table, for just these rows of it."""
    own = loss.take(cases.row)
    if (gaps := own.missing(len(cases))).any():
        message = f"{ROW_FIRST} lacks a parameter of the loss {loss.name!r}. Fill it in, or leave the row out."
        raise InputError(message, int(cases.row[first(gaps)]), code="missing-parameter", role="loss")
    return own


def in_memory(cases: Batch) -> Rows[Batch]:
    return InMemory.of(cases.blocks())


def sample_of(rows: Rows[Batch], rng: Generator) -> Batch:
    """The bounded sample from which starts, embeddings and held-out choices are made."""
    _, atoms, dimensions = atoms_of(drawn(rows, 1, rng).forecast).values.shape
    width = max(atoms, _STARTED_ATOMS) * dimensions
    return drawn(rows, min(_SAMPLE_ROWS, max(_FEWEST_SAMPLED, _SAMPLE_CELLS // width)), rng)


def thinned(rows: Rows[Batch], share: float) -> Rows[Batch]:
    """About this share of the rows. The choice is the same however they are cut into blocks."""

    def chosen(block: Batch) -> Batch:
        hashes = combined(np.ones(len(block), np.uint64), block.row.astype(np.uint64))
        return block.take(combined(hashes, hashes >> np.uint64(32)) < share * 2.0**64)

    # The sort packs what is left into full blocks and tasks, whose fixed cost would else outweigh their rows.
    return rows if share >= 1 else rows.update(chosen).sort(lambda block: block.row.astype(np.float64), Batch.stack)


def by_counts(rows: Rows[Batch]) -> dict[str, int]:
    """How many rows each value of `by` has."""

    def tally(block: Batch) -> dict[str, Array]:
        if block.by is None:
            return {}
        codes, keys, _ = inputs.categories(block.by, "by")
        return dict(zip(keys, np.bincount(codes[codes >= 0]).astype(np.float64)[:, None], strict=True))

    counts = rows.total(tally)
    limits.require_at_most(len(counts), limits.FITS, f"values of {BY}", "Pass the column as context instead.")
    order = sorted(counts, key=lambda key: (not key.isdecimal(), len(key) if key.isdecimal() else 0, key))
    return {key: int(counts[key][0]) for key in order}


def rows_by(rows: Rows[Batch], key: str) -> Rows[Batch]:
    return rows.update(lambda block: block.take(np.asarray(block.by == key)))


def _names(outcomes: object, dimensions: int) -> tuple[str, ...]:
    names = tuple(getattr(outcomes, "columns", [getattr(outcomes, "name", None)]))
    if len(names) == dimensions and all(isinstance(name, str) and name for name in names):
        return names
    return ("the outcome",) if dimensions == 1 else tuple(f"outcome {axis + 1}" for axis in range(dimensions))


def _weights(weights: object) -> Array:
    values = np.asarray(inputs.column(inputs.numbers(weights, "weights"), "weights"), np.float64)
    if (values < 0).any():
        message = f"The weight of {ROW} is negative. Use 0 to leave a row out."
        raise InputError(message, first(values < 0), code="negative-weight")
    return values
