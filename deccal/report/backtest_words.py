"""A backtest in words and tables, shared by the terminal, the page and the JSON."""

import math
from itertools import pairwise

from deccal.core.errors import counted
from deccal.report.backtest_findings import BacktestFindings, Service
from deccal.report.formats import number, percent, span
from deccal.report.grids import Grid
from deccal.report.ranking import side


def verdict(found: BacktestFindings) -> str:
    return ("a clear saving", "no clear difference", "a clear extra cost")[side(found.against.change.interval) + 1]


def saving(found: BacktestFindings) -> str:
    against = found.against
    total, share = against.total_change, against.relative_change
    if not total.value:
        return f"Against {against.name}, deccal would have cost the same."
    amount = f"{number(abs(total.value))} in all" + (f" ({percent(abs(share.value))})" if share else "")
    return f"Against {against.name}, deccal would have {'saved' if total.value < 0 else 'cost an extra'} {amount}."


def certainty(found: BacktestFindings) -> str:
    total, share = found.against.total_change, found.against.relative_change
    if not all(map(math.isfinite, total.interval)):
        return "There are too few periods to say how much of that is chance."

    def end(place: int) -> str:
        value = total.interval[place]
        own = f" ({percent(abs(share.interval[place]))})" if share else ""
        return f"{'a saving' if value < 0 else 'an extra cost'} of {number(abs(value))}{own}"

    return f"The 95% interval, which allows for time, runs from {end(0)} to {end(1)}."


def promise(found: BacktestFindings) -> str:
    reading = ("clearly less", "no clear difference", "clearly more")[side(found.interval) + 1]
    return (
        f"It promised a loss of {number(found.promised)} per row and got {number(found.realised)}: {reading} "
        f"(realised minus promised, {span(found.interval, signed=True)})."
    )


def rows(found: BacktestFindings) -> str:
    left_out = f", and left out {found.left_out:,} for missing values" if found.left_out else ""
    return (
        f"The loss is {found.loss}. Scored {counted(found.rows, 'row')} from {found.first} to {found.last}{left_out}. "
        f"The model was fitted on {counted(found.fitted_rows, 'row')}, and updated {counted(found.updates, 'time')}."
    )


def gainers(found: BacktestFindings) -> str:
    gained, lost = (sum(sign * each.total_change > 0 for each in found.series) for sign in (-1, 1))
    return f"Of {len(found.series):,} series, {gained:,} gained and {lost:,} lost."


def sides(found: BacktestFindings) -> Grid:
    """The two ways of deciding."""

    def cells(realised: float, service: Service | None) -> dict[str, str]:
        shown = {"Loss\nper row": number(realised, 4)}
        if service is not None:
            shown["Service\nlevel"] = f"{service.service_level:.1%}"
            shown |= {} if service.fill_rate is None else {"Fill\nrate": f"{service.fill_rate:.1%}"}
            shown["Mean\norder"] = number(service.mean_order, 4)
        return shown

    ours, theirs = cells(found.realised, found.service), cells(found.against.realised, found.against.service)
    return Grid(["Decided by", *ours], [["deccal", *ours.values()], ["The rival", *theirs.values()]])


def periods(found: BacktestFindings, most: int) -> Grid:
    """Neighbouring periods are merged into at most `most`."""
    count, listed = len(found.periods), []
    for low, high in pairwise(sorted({count * step // most for step in range(most + 1)})):
        own = found.periods[low:high]
        weight, time = sum(each.weight for each in own), own[0].time
        means = [
            sum(each.weight * getattr(each, name) for each in own) / weight
            for name in ("promised", "realised", "against")
        ]
        listed.append([time if isinstance(time, str) else f"{time:.15g}", *map(number, means), _share(*means[1:])])
    return Grid(["Loss per row from", "Promised", "Realised", "Rival", "Change"], listed)


def series(found: BacktestFindings, most: int) -> Grid:
    """The `most` that gained most, and as many that lost most."""
    gained = [each for each in found.series[:most] if each.total_change < 0]
    lost = [each for each in found.series[-most:] if each.total_change > 0]
    listed = [
        [
            each.name,
            *map(number, (each.promised, each.realised, each.against)),
            _share(each.realised, each.against),
            number(each.total_change, signed=True),
        ]
        for each in (*gained, *lost)
    ]
    return Grid(["Series", "Promised", "Realised", "Rival", "Change", "In all"], listed)


def _share(ours: float, theirs: float) -> str:
    return f"{(ours - theirs) / abs(theirs):+z.1%}" if theirs else "-"
