"""A backtest's sentences, which its document, its JSON and the demo share."""

import math

from deccal.core.errors import counted
from deccal.report.backtest_findings import BacktestFindings
from deccal.report.formats import number, percent, span
from deccal.report.ranking import sign

_VERDICTS = {-1: "a clear saving", 0: "no clear difference", 1: "a clear extra cost"}
_AGAINST_PROMISE = {-1: "clearly less", 0: "no clear difference", 1: "clearly more"}


def verdict(backtest: BacktestFindings) -> str:
    """Such as `a clear saving`."""
    return _VERDICTS[sign(backtest.against.change.interval)]


def saving(backtest: BacktestFindings) -> str:
    """What deccal would have saved in all."""
    against = backtest.against
    total = against.total_change.value
    if not total:
        return f"Against {against.name}, deccal would have cost the same."
    amount = f"{number(abs(total))} in all"
    if against.relative_change is not None:
        amount += f" ({percent(abs(against.relative_change.value))})"
    return f"Against {against.name}, deccal would have {'saved' if total < 0 else 'cost an extra'} {amount}."


def certainty(backtest: BacktestFindings) -> str:
    """The saving's confidence interval."""
    total = backtest.against.total_change
    share = backtest.against.relative_change
    if not all(map(math.isfinite, total.interval)):
        return "There are too few periods to say how much of that is chance."

    def end(index: int) -> str:
        value = total.interval[index]
        relative = f" ({percent(abs(share.interval[index]))})" if share else ""
        return f"{'a saving' if value < 0 else 'an extra cost'} of {number(abs(value))}{relative}"

    return f"The 95% interval, which allows for time, runs from {end(0)} to {end(1)}."


def promise(backtest: BacktestFindings) -> str:
    """Promised against realised loss."""
    reading = _AGAINST_PROMISE[sign(backtest.interval)]
    return (
        f"It promised a loss of {number(backtest.promised)} per row and got {number(backtest.realised)}: {reading} "
        f"(realised minus promised, {span(backtest.interval, signed=True)})."
    )


def rows(backtest: BacktestFindings) -> str:
    """Which rows were fitted on and scored, and by which loss."""
    left_out = f", and left out {backtest.left_out:,} for missing values" if backtest.left_out else ""
    return (
        f"The loss is {backtest.loss}. "
        f"Scored {counted(backtest.rows, 'row')} from {backtest.first} to {backtest.last}{left_out}. "
        f"The model was fitted on {counted(backtest.fitted_rows, 'row')}, "
        f"and updated {counted(backtest.updates, 'time')}."
    )
