"""A report as tidy polars frames. A table has the same columns whether or not it has rows."""

from collections.abc import Callable, Iterator

import polars as pl
from attrs import astuple

from deccal.core.errors import InputError, listed, nearest
from deccal.report.findings import Change, Findings
from deccal.report.ranking import worst_parts

_Rows = Iterator[tuple[object, ...]]
_NOT_FLOATS: dict[str, type] = {
    **dict.fromkeys(["loss", "action", "best_constant_action", "name", "by", "verdict", "event"], str),
    **dict.fromkeys(["rows", "round", "stage"], int),
    **dict.fromkeys(["depends_on_tails", "kept", "stands_out"], bool),
}


def frame(report: Findings, name: str) -> pl.DataFrame:
    if name not in _TABLES:
        raise InputError(f"A report has no table {name!r}.{nearest(name, _TABLES)} Its tables are {listed(_TABLES)}.")
    rows, columns = _TABLES[name]
    schema = {column: _NOT_FLOATS.get(column, float) for column in columns.split()}
    return pl.DataFrame(list(rows(report)), schema=schema, orient="row")


def _losses(report: Findings) -> _Rows:
    for each in report.losses:
        promise = (each.promised, each.realised, each.realised - each.promised, *each.interval)
        rivals = (each.best_constant, each.best_constant_action, each.regret)
        yield each.name, *promise, *rivals, each.depends_on_tails, *_change(each.change)


def _actions(report: Findings) -> _Rows:
    for loss in report.losses:
        for each in loss.by_action:
            promise = (each.promised, each.realised, each.realised - each.promised, *each.interval)
            yield loss.name, each.action, each.share, *promise


def _reliability(report: Findings) -> _Rows:
    for curve in report.reliability:
        for point in zip(curve.promised, curve.observed, curve.shares, strict=True):
            yield curve.name, *point


def _by(report: Findings) -> _Rows:
    for key, part in worst_parts(report):
        test = (part.gap, *part.interval, part.p_value, part.detectable)
        yield key, part.verdict, *test, part.rows, part.score, *_change(part.score_change)


def _coverage(report: Findings) -> _Rows:
    return map(astuple, report.coverage)


def _ratios(report: Findings) -> _Rows:
    return ((each.level, each.promised, each.realised, *each.band) for each in report.ratios)


def _series(report: Findings) -> _Rows:
    return map(astuple, report.series.worst if report.series else ())


def _rounds(report: Findings) -> _Rows:
    for count, each in enumerate(report.fit.history if report.fit else (), 1):
        yield count, each.stage, each.gap, each.score, each.kept


def _change(change: Change | None) -> tuple[float | None, ...]:
    return (None, None, None) if change is None else (change.value, *change.interval)


_TABLES: dict[str, tuple[Callable[[Findings], _Rows], str]] = {
    "losses": (
        _losses,
        "loss promised realised difference low high best_constant best_constant_action regret "
        "depends_on_tails change change_low change_high",
    ),
    "actions": (_actions, "loss action share promised realised difference low high"),
    "reliability": (_reliability, "name promised observed share"),
    "by": (_by, "by verdict gap low high p_value detectable rows score change change_low change_high"),
    "coverage": (_coverage, "level below at_most"),
    "ratios": (_ratios, "level promised realised low high"),
    "series": (_series, "name rows event promised happened stands_out"),
    "rounds": (_rounds, "round stage gap score kept"),
}
