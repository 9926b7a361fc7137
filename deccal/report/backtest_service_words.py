"""A backtest's sentences about a service level or a fill rate that was asked for."""

import math
from collections.abc import Sequence
from typing import TypeVar

from deccal.report.backtest_findings import BacktestFindings, Measure, Period, SeriesResult, Target
from deccal.report.backtest_words import ADOPT, NAMED, TOO_FEW, in_a_row, time_of
from deccal.report.formats import number, percent
from deccal.report.ranking import sign

_Part = TypeVar("_Part", SeriesResult, Period)
_DOUBTFUL = 1.5  # times the shortages that a target allows
_VERDICTS = {-1: "less service than asked", 0: "service as asked, within chance", 1: "more service than asked"}


def name_of(measure: Measure) -> str:
    return measure.replace("_", " ")


def share(value: float) -> str:
    """A level of service: `95%`, `94.6%`, `99.95%`."""
    return f"{round(100 * value, 2 if value > 0.995 else 1):g}%"


def standing(backtest: BacktestFindings) -> int:
    """−1 if any target was clearly missed, 1 if all were clearly exceeded, and otherwise 0."""

    def own(target: Target) -> int:
        low, high = target.interval or (0, 1)
        return sign((low - target.asked, high - target.asked))

    return min(map(own, backtest.targets), default=0)


def verdict(backtest: BacktestFindings) -> str:
    """Such as `less service than asked`."""
    if not backtest.targets:
        return "no demand to serve"
    if not _has_range(backtest):
        return "too short to judge the service"
    if not standing(backtest) and _fell_well_short(backtest):
        return "service fell short, but within chance"
    return _VERDICTS[standing(backtest)]


def reached(backtest: BacktestFindings) -> str:
    """The service reached, against that asked."""
    if not backtest.targets:
        return "There was no demand, so there is no fill rate."
    asked = in_a_row([f"a {name_of(each.measure)} of {share(each.asked)}" for each in backtest.targets])
    return (
        f"Asked for {asked}, deccal would have reached {in_a_row([share(each.reached) for each in backtest.targets])}."
    )


def stock(backtest: BacktestFindings) -> str:
    """The rival's service, and the stock that each side needs for the same."""
    if not backtest.targets:
        return ""
    theirs = in_a_row([share(each.against) for each in backtest.targets])
    opening = f"The rival, {backtest.against.name}, reached {theirs}."
    equal = backtest.equal_service
    if equal is None:
        return f"{opening} Stocks cannot be compared, since an empty shelf gives the service that both can reach."
    levels = in_a_row([share(level) for level in equal.levels.values()])
    return (
        f"{opening} For both to reach {levels}, deccal needs an average stock of {number(equal.stock)} "
        f"and the rival {number(equal.against_stock)}, so deccal needs {_more_or_less(equal.relative_change.value)}."
    )


def certainty(backtest: BacktestFindings) -> str:
    """The confidence intervals of the service and of the difference in stock."""
    if not _has_range(backtest):
        return TOO_FEW
    claims = [
        f"deccal's {name_of(each.measure)} is between {share(each.interval[0])} and {share(each.interval[1])}"
        for each in backtest.targets
        if each.interval
    ]
    equal = backtest.equal_service
    if equal is not None and all(map(math.isfinite, equal.relative_change.interval)):
        low, high = map(_more_or_less, equal.relative_change.interval)
        claims.append(f"for equal service it needs between {low} and {high} stock")
    return f"With 95% confidence, {'; '.join(claims)}."


def tightest(backtest: BacktestFindings) -> Measure:
    """Of the targets, the one that was met with least to spare."""
    return max(backtest.targets, key=lambda each: (1 - each.reached) / (1 - each.asked)).measure


def falling_short(parts: Sequence[_Part], measure: Measure) -> list[tuple[_Part, Target]]:
    """The series or periods that got less than was asked, from the one that lacked most."""
    short = [(part, each) for part in parts for each in part.targets if each.measure == measure and each.shortfall > 0]
    return sorted(short, key=lambda pair: -pair[1].shortfall)


def weakest(backtest: BacktestFindings) -> str:
    """The series that fell furthest short, or without several series the periods."""
    if not backtest.targets:
        return ""
    measure = tightest(backtest)
    if len(backtest.series) > 1:
        where = "for"
        short = [(part.name, each) for part, each in falling_short(backtest.series, measure)[:NAMED]]
    else:
        where = "in the periods from"
        short = [(time_of(part), each) for part, each in falling_short(backtest.periods, measure)[:NAMED]]
    if not short:
        return f"The {name_of(measure)} was reached throughout."
    names = in_a_row([f"{name} ({share(target.reached)})" for name, target in short])
    return f"The {name_of(measure)} fell furthest short {where} {names}."


def advice(backtest: BacktestFindings) -> str:
    """What to do next."""
    if not _has_range(backtest):
        return "Test over more periods before you rely on it."
    equal = backtest.equal_service
    direction = 0 if equal is None else sign(equal.relative_change.interval)
    if direction > 0:
        return "Do not switch, since the rival needs less stock for the same service."
    if standing(backtest) < 0:
        is_at_target = equal is not None and all(equal.levels[each.measure] == each.asked for each in backtest.targets)
        needed = f" Reaching this one took {_more_or_less(equal.factor - 1)} stock." if equal and is_at_target else ""
        return f"Ask for a higher target than you need, and test again.{needed}"
    if _fell_well_short(backtest):
        return "The service fell well short, though that may be chance. Test over more periods before you rely on it."
    if direction < 0 or equal is None:
        return f"Use deccal's orders. {ADOPT}"
    return "deccal's orders will do for this target, but do not count on holding less stock than the rival."


def _fell_well_short(backtest: BacktestFindings) -> bool:
    return any(1 - each.reached > _DOUBTFUL * (1 - each.asked) for each in backtest.targets)


def _has_range(backtest: BacktestFindings) -> bool:
    return any(each.interval != (0, 1) for each in backtest.targets)


def _more_or_less(change: float) -> str:
    return f"{percent(abs(change))} {'less' if change < 0 else 'more'}"
