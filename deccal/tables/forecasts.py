"""The forecast's columns, in the order and shape that each form needs."""

import re
from collections.abc import Collection, Iterator, Sequence

import attrs
import numpy as np

from deccal.core import limits
from deccal.core.arrays import any_along
from deccal.core.errors import InputError, counted, listed
from deccal.tables.cells import read_numbers
from deccal.tables.classes import Seen, name_classes, name_two_classes
from deccal.tables.columns import ClassColumn, Columns
from deccal.tables.levels import read_levels
from deccal.tables.names import Names
from deccal.tables.periods import periods_hint
from deccal.tables.table import Floats, Table
from deccal.tables.vectors import (
    names_a_spread,
    normal_grid,
    pair_with_outcomes,
    quantile_groups,
    samples_grid,
    weight_columns,
)

_ROUNDING = 1e-6  # how far a probability may lie beyond 0 or 1


@attrs.frozen
class Layout:
    """Where a forecast is in a table, and the `Columns` that will find it again."""

    columns: Columns
    positions: Sequence[int]
    shape: tuple[int, ...]  # of one row
    levels: tuple[float, ...] = ()


def find_forecast(names: Names, columns: Columns, spared: Collection[int], labels: Seen) -> Layout:
    """Find the forecast's columns in a header.

    Args:
        names: The header.
        columns: Gives the form of the forecast, and its names or globs.
        spared: The positions of columns that have another role, which no glob takes.
        labels: The distinct outcomes, from which classes are named if they are not yet settled.
    """
    role = f"--{columns.form}"
    dimensions = len(columns.outcome)
    found = names.select(columns.forecast, role, spared)
    limits.require_at_most(dimensions, limits.DIMENSIONS, "outcome columns", "Select fewer.")
    if columns.form == "point":
        return _point(names, columns, found)
    if columns.form == "labels":
        return _labels(names, columns, found, labels)
    if columns.form == "samples":
        limits.require_at_most(len(found) / max(1, dimensions), limits.MEMBERS, "members", "Select fewer.")
        return _samples(names, columns, found, spared)
    if columns.form == "normal":
        if dimensions > 1:
            return _named(names, columns, normal_grid(names, columns, spared).ravel().tolist(), (2, dimensions))
        return _normal(names, columns, found)
    if columns.form == "quantiles":
        limits.require_at_most(len(found) / max(1, dimensions), limits.LEVELS, "quantile levels", "Select fewer.")
        return _vector_quantiles(names, columns, spared) if dimensions > 1 else _quantiles(names, columns, found)
    if dimensions > 1:
        raise InputError(
            f"{role} forecasts one outcome, not {listed(columns.outcome)}. "
            "Choose one, or use --point, --samples, --quantiles or --normal for a vector."
        )
    limits.require_at_most(len(found), limits.CLASSES, "classes", "Merge the rarest.")
    return _classes(names, columns, found, labels)


def read_forecast(table: Table, layout: Layout) -> Floats:
    """The forecast's numbers, (n, *layout.shape). A single column for two classes gives (n, 2)."""
    values = read_numbers(table, layout.positions).reshape(len(table), *layout.shape)
    form = layout.columns.form
    if form == "normal":
        problem = "is no standard deviation, which must be above 0. --normal takes the mean first."
        for column, cells in _last_entries(layout, values, axis=0):
            table.refuse_any(column, cells <= 0, problem)
    if layout.columns.sample_weights:
        is_given = ~any_along(np.isnan(values[..., :-1]), 2)
        for (column, cells), is_needed in zip(_last_entries(layout, values, axis=1), is_given.T, strict=True):
            table.refuse_any(column, is_needed & ~(cells >= 0), "is no weight of a member, which must be 0 or more.")
        values[~is_given] = np.nan
    if not (layout.columns.has_classes and layout.shape == (1,)):
        return values
    if form == "logits":  # the log-odds, split so that an infinite one stays a certainty
        return np.hstack([np.minimum(-values, 0), np.minimum(values, 0)])
    problem = "is no probability. Divide percentages by 100, and pass log-odds with --logits."
    table.refuse_any(layout.positions[0], np.abs(values[:, 0] - 0.5) > 0.5 + _ROUNDING, problem)
    values = values.clip(0, 1)
    return np.hstack([1 - values, values])


def _last_entries(layout: Layout, values: Floats, axis: int) -> Iterator[tuple[int, Floats]]:
    """The columns that come last along one axis of a row, each with its (n,) numbers."""
    columns = np.reshape(layout.positions, layout.shape).take(-1, axis).ravel().tolist()
    return zip(columns, values.take(-1, axis + 1).reshape(len(values), len(columns)).T, strict=True)


def _samples(names: Names, columns: Columns, found: list[int], spared: Collection[int]) -> Layout:
    """A member's weight comes after its value, or its vector's values."""
    grid = samples_grid(names, columns, spared) if len(columns.outcome) > 1 else np.array(found)
    if columns.sample_weights:
        members = grid.reshape(len(grid), -1)
        grid = np.c_[members, weight_columns(names, columns, members[:, 0].tolist(), spared)]
    return Layout(columns, grid.ravel().tolist(), grid.shape)


def _vector_quantiles(names: Names, columns: Columns, spared: Collection[int]) -> Layout:
    """(levels, outcomes) in each row."""
    groups = quantile_groups(names, columns, spared)
    head, *rest = layouts = [_quantiles(names, columns, group) for group in groups]
    for outcome, layout in zip(columns.outcome[1:], rest, strict=True):
        if layout.levels != head.levels:
            raise InputError(
                f"{names.table}: {columns.outcome[0]!r} has quantiles at {listed(head.levels)}, and {outcome!r} at "
                f"{listed(layout.levels)}. Select the levels that all outcomes have."
            )
    if columns.quantile_levels:
        columns = attrs.evolve(columns, forecast=tuple(names[column] for group in groups for column in group))
    grid = np.transpose([each.positions for each in layouts])
    return Layout(columns, grid.ravel().tolist(), grid.shape, head.levels)


def _quantiles(names: Names, columns: Columns, found: list[int]) -> Layout:
    """In order of level."""
    given = tuple(names[column] for column in found)
    levels: Sequence[float] = columns.quantile_levels
    if not levels:
        levels = read_levels(given, columns.interval_width, names.table)
    elif len(levels) == len(given):
        columns = attrs.evolve(columns, forecast=given)  # a glob may match in another order in the next table
    else:
        raise InputError(f"--quantile-levels needs one level for each of {listed(given)}, in that order.")
    ordered, positions = zip(*sorted(zip(levels, found, strict=True)), strict=True)
    return Layout(columns, positions, (len(found),), ordered)


def _named(names: Names, columns: Columns, found: Sequence[int], shape: tuple[int, ...]) -> Layout:
    """Forms with a fixed set of columns remember names in place of globs."""
    return Layout(attrs.evolve(columns, forecast=tuple(names[column] for column in found)), found, shape)


def _point(names: Names, columns: Columns, found: list[int]) -> Layout:
    given = [names[column] for column in found]
    if columns.outcome and len(found) != len(columns.outcome):
        raise InputError(
            f"{names.table}: --point has {counted(len(found), 'column')} ({listed(given)}) and --outcome has "
            f"{len(columns.outcome)} ({listed(columns.outcome)}). Give one forecast for each outcome, "
            f"or use --samples for an ensemble.{periods_hint(names.names)}"
        )
    if len(columns.outcome) > 1:
        is_listed = not any(map(names.is_glob, columns.forecast))
        order = pair_with_outcomes(given, columns.outcome, is_listed, names.table, "--point forecast_a,forecast_b")
        found = [found[position] for position in order]
    return _named(names, columns, found, (len(found),) if len(found) > 1 else ())


def _normal(names: Names, columns: Columns, found: list[int]) -> Layout:
    is_spread = [names_a_spread(names[column]) for column in found]
    is_listed = not any(map(names.is_glob, columns.forecast))
    if not is_listed and is_spread == [True, False]:
        found = found[::-1]
        is_spread = is_spread[::-1]
    if len(found) != 2 or is_spread == [True, False] or not (is_listed or is_spread == [False, True]):
        raise InputError(
            f"{names.table}: --normal needs the mean's column and then the standard deviation's, as in "
            f"--normal mean,sd. It was given {listed(names[column] for column in found)}."
        )
    return _named(names, columns, found, (2,))


def _classes(names: Names, columns: Columns, found: list[int], labels: Seen) -> Layout:
    given = [names[column] for column in found]
    classes = columns.classes
    if not classes and len(found) == 1:
        other, positive = name_two_classes(given[0], labels, columns.positive, names.table)
        classes = (ClassColumn(other, None), ClassColumn(positive, given[0]))
    elif not classes:
        pairs = map(ClassColumn, name_classes(given, labels, names.table), given)
        classes = _arranged(list(pairs), columns)
    noun, plural = ("label", "labels") if columns.form == "labels" else ("class", "classes")
    positions = [names.find(each.column, f"{noun} {each.label!r}") for each in classes if each.column is not None]
    extra = sorted(set(found) - set(positions))
    if extra:
        raise InputError(
            f"{names.table}: {listed(names[column] for column in extra)} would be {plural} that the model was "
            "not fitted on. Rename or remove those columns, or fit again with them."
        )
    return Layout(attrs.evolve(columns, classes=classes), positions, (len(positions),))


def _arranged(classes: list[ClassColumn], columns: Columns) -> tuple[ClassColumn, ...]:
    """Sorted, so that neither a model nor its ties depend on the order of the columns.

    Ordered classes stay as they were listed. Those that a glob found go by value if they are numbers, and otherwise
    stay as the table has them.
    """
    are_numbers = all(np.isfinite(_natural(each.label)[0]) for each in classes)
    is_listed = len(columns.forecast) > 1 and columns.long is None
    if columns.ordered and (is_listed or not are_numbers):
        return tuple(classes)
    return tuple(sorted(classes, key=lambda each: _natural(each.label)))


def _labels(names: Names, columns: Columns, found: list[int], seen: Seen) -> Layout:
    """In a model's order of labels, if `columns` has that. An outcome's columns are put in the same order."""
    limits.require_at_most(len(found), limits.LABELS, "labels", "Select fewer.")
    given = [names[column] for column in found]
    if len(columns.outcome) not in (0, 1, len(found)):
        raise InputError(
            f"{names.table}: --labels has {counted(len(found), 'column')} ({listed(given)}) and --outcome has "
            f"{len(columns.outcome)} ({listed(columns.outcome)}). Give an outcome column for each label, "
            "or one with each row's labels, as in cat|dog."
        )
    if any(each.column for each in columns.classes):
        return _classes(names, columns, found, seen)
    is_wide = len(columns.outcome) > 1
    if is_wide:
        is_listed = not any(map(names.is_glob, columns.forecast))
        given = [
            given[place]
            for place in pair_with_outcomes(given, columns.outcome, is_listed, names.table, "--labels p_a,p_b")
        ]
    wanted = [each.label for each in columns.classes]
    labels = name_classes(given, wanted or seen, names.table)
    order = list(map(labels.index, wanted if set(wanted) == set(labels) else labels))
    classes = tuple(ClassColumn(labels[place], given[place]) for place in order)
    outcome = tuple(columns.outcome[place] for place in order) if is_wide else columns.outcome
    return _classes(names, attrs.evolve(columns, classes=classes, outcome=outcome), found, seen)


def _natural(label: str) -> tuple[float, str]:
    """Sorts numbers by their value, and before any text."""
    return (float(label) if re.fullmatch(r"-?\d+(\.\d+)?", label) else np.inf, label)
