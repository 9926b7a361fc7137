"""A report as tidy polars frames. A table has the same columns whether or not it has rows."""

from collections.abc import Callable, Iterator

import polars as pl
from attrs import astuple

from deccal.core.errors import InputError, listed, nearest
from deccal.report.findings import ActionFinding, Change, Findings, LossFinding
from deccal.report.ranking import worst_parts

_Rows = Iterator[tuple[object, ...]]
_Schema = dict[str, type]

_PROMISE: _Schema = {"promised": float, "realised": float, "difference": float, "low": float, "high": float}
_CHANGE: _Schema = {"change": float, "change_low": float, "change_high": float}


def frame(report: Findings, name: str) -> pl.DataFrame:
    """The table called `name`."""
    if name not in _TABLES:
        raise InputError(f"A report has no table {name!r}.{nearest(name, _TABLES)} Its tables are {listed(_TABLES)}.")
    rows, schema = _TABLES[name]
    return pl.DataFrame(list(rows(report)), schema=schema, orient="row")


def _losses(report: Findings) -> _Rows:
    for loss in report.losses:
        rivals = (loss.best_constant, loss.best_constant_action, loss.regret)
        yield loss.name, *_promise(loss), *rivals, loss.depends_on_tails, *_change(loss.change)


def _actions(report: Findings) -> _Rows:
    for loss in report.losses:
        for each in loss.by_action:
            yield loss.name, each.action, each.share, *_promise(each)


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


def _labels(report: Findings) -> _Rows:
    return ((*astuple(each), each.misleads) for each in report.labels)


def _rounds(report: Findings) -> _Rows:
    for count, each in enumerate(report.fit.history if report.fit else (), 1):
        yield count, each.stage, each.gap, each.score, each.kept


def _promise(finding: LossFinding | ActionFinding) -> tuple[float, ...]:
    return finding.promised, finding.realised, finding.realised - finding.promised, *finding.interval


def _change(change: Change | None) -> tuple[float | None, ...]:
    return (None, None, None) if change is None else (change.value, *change.interval)


_TABLES: dict[str, tuple[Callable[[Findings], _Rows], _Schema]] = {
    "losses": (
        _losses,
        {
            "loss": str,
            **_PROMISE,
            "best_constant": float,
            "best_constant_action": str,
            "regret": float,
            "depends_on_tails": bool,
            **_CHANGE,
        },
    ),
    "actions": (_actions, {"loss": str, "action": str, "share": float, **_PROMISE}),
    "reliability": (_reliability, {"name": str, "promised": float, "observed": float, "share": float}),
    "by": (
        _by,
        {
            "by": str,
            "verdict": str,
            "gap": float,
            "low": float,
            "high": float,
            "p_value": float,
            "detectable": float,
            "rows": int,
            "score": float,
            **_CHANGE,
        },
    ),
    "coverage": (_coverage, {"level": float, "below": float, "at_most": float}),
    "ratios": (_ratios, {"level": float, "promised": float, "realised": float, "low": float, "high": float}),
    "series": (
        _series,
        {"name": str, "rows": int, "event": str, "promised": float, "happened": float, "stands_out": bool},
    ),
    "labels": (
        _labels,
        {
            "name": str,
            "rows": str,
            "share": float,
            "promised": float,
            "happened": float,
            "p_value": float,
            "misleads": bool,
        },
    ),
    "rounds": (_rounds, {"round": int, "stage": int, "gap": float, "score": float, "kept": bool}),
}
