"""A backtest's sentences about money, which its document, its JSON and the demo share."""

import math
from collections.abc import Sequence

from deccal.core.errors import counted
from deccal.report.backtest_findings import ActionResult, BacktestFindings, Period, SeriesResult
from deccal.report.formats import number, percent, span
from deccal.report.ranking import sign

NAMED = 3
"""How many series or actions a sentence names."""
TOO_FEW = "There are too few periods to say how much of that is chance."
ADOPT = "Fit a model on all of the history, decide with it, and update it as outcomes come in."

_VERDICTS = {-1: "a clear saving", 0: "no clear difference", 1: "a clear extra cost"}
_AGAINST_PROMISE = {-1: "clearly less", 0: "no clear difference", 1: "clearly more"}
_NEGLIGIBLE = 0.03  # a share of the rival's cost


def verdict(backtest: BacktestFindings) -> str:
    """Such as `a clear saving`."""
    return _VERDICTS[sign(backtest.against.change.interval)]


def reading(backtest: BacktestFindings) -> str:
    """What to make of the saving. One that is unclear may still be large."""
    if backtest.against.total_change.value and not sign(backtest.against.change.interval):
        return "That could be chance."
    return f"That is {verdict(backtest)}."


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
    """The saving's confidence interval: as a share where that has one, and else in money."""
    share = backtest.against.relative_change
    is_share = share is not None and all(map(math.isfinite, share.interval))
    ends = share.interval if share and is_share else backtest.against.total_change.interval
    if not all(map(math.isfinite, ends)):
        return TOO_FEW
    low, high = (percent(abs(each)) if is_share else number(abs(each)) for each in ends)
    match sign(ends):
        case -1:
            return f"With 95% confidence, the saving is between {high} and {low}."
        case 1:
            return f"With 95% confidence, the extra cost is between {low} and {high}."
        case _:
            return f"With 95% confidence, it lies between a saving of {low} and an extra cost of {high}."


def sources(backtest: BacktestFindings) -> str:
    """The series that gained and lost most, or without several series the actions."""
    has_series = len(backtest.series) > 1
    parts: Sequence[SeriesResult | ActionResult] = backtest.series if has_series else backtest.actions
    gained = [each for each in parts if each.total_change < 0][:NAMED]
    lost = [each for each in reversed(parts) if each.total_change > 0][:NAMED]
    sentences = []
    for verb, some in (("saved", gained), ("lost", lost)):
        names = [f"{each.name} ({number(abs(each.total_change))})" for each in some]
        if names:
            sentences.append(f"It {verb} {'most on' if has_series else 'by choosing'} {in_a_row(names)}.")
    if has_series and gained and not lost:
        sentences.append("It lost on no series.")
    return " ".join(sentences)


def advice(backtest: BacktestFindings) -> str:
    """What to do next."""
    share = backtest.against.relative_change
    match sign(backtest.against.change.interval):
        case -1:
            return f"Use deccal's decisions. {ADOPT}"
        case 1:
            return "Do not switch. Look at where it lost for something that the forecast lacks, such as promotions."
        case _ if share is not None and max(map(abs, share.interval)) < _NEGLIGIBLE:
            return "Either way will do, so keep the one that is easier to run."
        case _:
            return "Do not switch for the cost alone. A test over more periods would narrow the range."


def promise(backtest: BacktestFindings) -> str:
    """Promised against realised loss."""
    reading = _AGAINST_PROMISE[sign(backtest.interval)]
    return (
        f"It promised a loss of {number(backtest.promised)} per row and got {number(backtest.realised)}: {reading} "
        f"(realised minus promised, {span(backtest.interval, signed=True)})."
    )


def evidence(backtest: BacktestFindings) -> str:
    """How much the answer rests on."""
    return f"The test covers {counted(backtest.rows, 'decision')}, from {backtest.first} to {backtest.last}."


def method(backtest: BacktestFindings) -> str:
    """What was decided for, and what the model learnt from."""
    sentences = [f"The loss is {backtest.loss}."]
    if not backtest.has_costs:
        sentences.append("No costs were given, so nothing is priced.")
    if backtest.carry_over:
        sentences.append("Each side carried its own stock over, from an empty shelf.")
    if backtest.left_out:
        sentences.append(f"Left out {counted(backtest.left_out, 'row')} for missing values.")
    fitted = counted(backtest.fitted_rows, "row")
    return " ".join([*sentences, f"The model was fitted on {fitted}, and updated {counted(backtest.updates, 'time')}."])


def time_of(period: Period) -> str:
    return period.time if isinstance(period.time, str) else f"{period.time:.15g}"


def in_a_row(names: Sequence[str]) -> str:
    """`a, b and c`."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
