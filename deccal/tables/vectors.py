"""Which columns forecast which outcome of a vector, and which weigh which member."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from deccal.core.arrays import Indices
from deccal.core.errors import InputError, counted, listed
from deccal.tables.columns import Columns
from deccal.tables.levels import without_levels
from deccal.tables.names import Names, fold, pair_by_name

_SPREAD = re.compile(r"(.*[\W_])?(sd|std|stdev|stddev|sigma|scale|se)([\W_].*|\d+)?")


def names_a_spread(name: str) -> bool:
    return bool(_SPREAD.fullmatch(fold(name)))


def pair_with_outcomes(
    given: Sequence[str], outcomes: Sequence[str], is_listed: bool, table: str, example: str
) -> list[int]:
    """A list pairs by position unless its names say otherwise; a glob pairs by name or not at all."""
    by_name = pair_by_name(given, outcomes)
    in_order = list(range(len(given)))
    if is_listed and by_name in (None, in_order):
        return in_order
    if not is_listed and by_name is not None:
        return by_name
    raise InputError(
        f"{table}: it is not clear which of {listed(given)} forecasts which of {listed(outcomes)}. "
        f"List both by name in the same order, as in {example} --outcome a,b."
    )


def samples_grid(names: Names, columns: Columns, spared: Collection[int]) -> Indices:
    """One glob for each outcome, with their members paired by name: (members, outcomes)."""
    groups = [names.select([pattern], "--samples", spared) for pattern in columns.forecast]
    members = [[names[column] for column in group] for group in groups]
    orders = [pair_by_name(each, members[0]) for each in members]
    if None in orders or not _is_one_for_each(columns):
        raise InputError(
            f"{names.table}: samples of the vector {listed(columns.outcome)} need one glob for each outcome, "
            "in the same order and over members named alike, as in --samples 'a_*,b_*' --outcome a,b."
        )
    return np.array([np.array(group)[order] for group, order in zip(groups, orders, strict=True)]).T


def weight_columns(names: Names, columns: Columns, members: Sequence[int], spared: Collection[int]) -> list[int]:
    """The column that weighs each of the members. A glob pairs by name, as `w_3` with `m3`, and a list by position."""
    found = names.select(columns.sample_weights, "--sample-weights", spared)
    given = [names[column] for column in found]
    weighed = [names[column] for column in members]
    order = pair_by_name(given, weighed)
    if order is None and not any(map(names.is_glob, (*columns.sample_weights, *columns.forecast))):
        order = list(range(len(found)))
    if order is None or len(found) != len(members) or set(found) & set(members):
        raise InputError(
            f"{names.table}: --sample-weights needs a column of its own for each of {counted(len(members), 'member')} "
            f"({listed(weighed)}), named alike, as in --samples 'm_*' --sample-weights 'w_*'. It has {listed(given)}. "
            "One weight for each row is --weight."
        )
    return [found[position] for position in order]


def quantile_groups(names: Names, columns: Columns, spared: Collection[int]) -> list[list[int]]:
    """The columns of each outcome's quantiles."""
    patterns = [names.select([pattern], "--quantiles", spared) for pattern in columns.forecast]
    found = [column for each in patterns for column in each]
    is_listed = not any(map(names.is_glob, columns.forecast))
    dimensions = len(columns.outcome)
    if not columns.quantile_levels:
        groups = dict[str, list[int]]()
        for column, rest in zip(found, without_levels([names[each] for each in found], names.table), strict=True):
            groups.setdefault(rest, []).append(column)
        ordered = list(groups.values())
        if len(groups) == dimensions:
            example = "--quantiles a_q10,a_q90,b_q10,b_q90"
            order = pair_with_outcomes(
                [*groups], columns.outcome, is_listed or ordered == patterns, names.table, example
            )
            return [ordered[position] for position in order]
    elif _is_one_for_each(columns):
        return patterns
    elif is_listed and len(found) == dimensions * len(columns.quantile_levels):
        grid = np.reshape(found, (dimensions, -1))
        if all(
            pair_by_name([names[column] for column in each], columns.outcome) in _in_order(dimensions)
            for each in grid.T
        ):
            return list(grid.tolist())
    raise InputError(
        f"{names.table}: quantiles of the vector {listed(columns.outcome)} need columns for each outcome, and "
        f"--quantiles has {listed(names[column] for column in found)}. Give a glob for each, in the same order, "
        "as in --quantiles 'a_q*,b_q*' --outcome a,b."
    )


def normal_grid(names: Names, columns: Columns, spared: Collection[int]) -> Indices:
    """The columns of the means and of the standard deviations: (2, outcomes)."""
    patterns = [names.select([pattern], "--normal", spared) for pattern in columns.forecast]
    found = np.concatenate(patterns)
    dimensions = len(columns.outcome)
    is_listed = not any(map(names.is_glob, columns.forecast))
    is_spread = np.array([names_a_spread(names[column]) for column in found])

    def named(some: Indices) -> list[str]:
        return [names[column] for column in some]

    if len(found) == 2 * dimensions == 2 * is_spread.sum():
        example = "--normal a_mean,a_sd,b_mean,b_sd"
        parts = (found[~is_spread], found[is_spread])
        return np.array(
            [each[pair_with_outcomes(named(each), columns.outcome, is_listed, names.table, example)] for each in parts]
        )
    # The names do not tell the two apart, so the means must come first, and the names must tell the outcomes apart.
    if len(found) == 2 * dimensions and (is_listed or [len(each) for each in patterns] == [dimensions] * 2):
        halves = found.reshape(2, -1)
        for grid in (halves, found.reshape(-1, 2).T) if is_listed else (halves,):
            orders = [pair_by_name(named(each), columns.outcome) for each in grid]
            means, spreads = (sum(map(names_a_spread, named(each))) for each in grid)
            if None not in orders and means <= spreads:
                return np.array([each[order] for each, order in zip(grid, orders, strict=True)])
    raise InputError(
        f"{names.table}: --normal needs a mean and a standard deviation for each of {listed(columns.outcome)}, named "
        f"after it, as in --normal 'mean_*,sd_*' --outcome a,b. It was given {listed(named(found))}."
    )


def _is_one_for_each(columns: Columns) -> bool:
    """Whether there is a glob for each outcome, and their names show no other order."""
    by_name = pair_by_name([pattern.strip("*") or pattern for pattern in columns.forecast], columns.outcome)
    return len(columns.forecast) == len(columns.outcome) and by_name in _in_order(len(columns.outcome))


def _in_order(count: int) -> tuple[None, list[int]]:
    """What `pair_by_name` gives for names that show no other order than their own."""
    return None, list(range(count))
