"""An alarm in words: who was misled, in which direction, and in which series."""

from collections.abc import Sequence

import numpy as np

from deccal.core.arrays import Array
from deccal.core.errors import counted
from deccal.evaluation.monitoring.bets import Bet
from deccal.evaluation.monitoring.betting import Bettors
from deccal.evaluation.monitoring.gauging import gauge_of
from deccal.evaluation.monitoring.state import STAKES, Alarm, MonitorState
from deccal.report.formats import frequency, number, percent

_NAMED = 5
_NEARLY = 0.5  # of the worst series' or tail's fault, for another to be named
_GROSS = 50  # times a promise. Larger ratios have met their cap


def alarm_of(state: MonitorState, bets: Sequence[Bet], bettors: Bettors, wealth: Array, has_size: bool) -> Alarm:
    """Tell of the richest bet on a loss and the richest on an event, each if the forecast was beyond the tolerance."""
    wealth_by_bet = wealth.sum(axis=1)
    latest = state.sums[:, ::-1][:, : state.periods]
    bet, stake = np.unravel_index(wealth.argmax(), wealth.shape)
    # The change is likeliest to have come when the richest bettor would have done best to start.
    periods = 1 + int(np.log1p(STAKES[stake] * bettors.gains(latest)[:, bet]).cumsum().argmax())
    sums = latest[:, :periods].sum(axis=1)
    seen, said, _ = sums
    ratios = np.divide(seen, said, out=np.where(seen > 0, np.inf, 0), where=said > 0)  # a point promises no loss
    targets = np.array([each.on for each in bets])
    is_off = (said > 0) & np.where(
        bettors.less | bettors.fewer, ratios < 1 - state.tolerance, ratios > 1 + state.tolerance
    )
    ranked = np.argsort(-wealth_by_bet, kind="stable").tolist()
    ranked = [ranked[0], *(each for each in ranked[1:] if is_off[each])]
    loss = next((each for each in ranked if targets[each] in ("more", "less")), None)
    event = next((each for each in ranked if targets[each] in ("event", "far", "fewer")), None)
    sentences = [] if loss is None else [f"the decision maker {bets[loss].subject} lost {_against(ratios[loss])}."]
    direction = bets[ranked[0] if event is None else event].direction
    if event is not None:
        told = [event]
        subject = bets[event].subject
        tails = bets[event].tails
        if tails and ratios[event + tails[0]] - 1 > _NEARLY * (ratios[event] - 1):
            told = [event, event + tails[0]]
            subject = tails[1]
            direction = "too narrow"
        happened, stated = (frequency(each[told].sum() / bettors.mass(sums)) for each in (seen, said))
        sentences.append(f"the forecast was {direction}: {subject} in {happened} of rows, where it said {stated}.")
    if loss is None:
        sentences.append("that misleads anyone who acts on this chance.")
    span = f"In the last {counted(periods, 'period')}," if periods > 1 else "In that period,"
    fault = " ".join([span, sentences[0], *(each[0].upper() + each[1:] for each in sentences[1:])])
    suspicion = state.suspicion[:, ranked[0]]
    worst = [each for each in np.argsort(-suspicion, kind="stable")[:_NAMED] if suspicion[each] > 0]
    series = tuple(state.suspects[each] for each in worst if suspicion[each] >= _NEARLY * suspicion[worst[0]])
    name = None if loss is None else bets[loss].subject
    gauge = gauge_of(bets, bettors, latest[:, :periods], has_size, event)
    return Alarm(float(state.times[-1]), fault, name, direction, series, float(state.times[-periods]), gauge)


def _against(ratio: float) -> str:
    if ratio > _GROSS:
        return f"over {_GROSS} times what was promised"
    if ratio >= 2:
        return f"{number(ratio, 2)} times what was promised"
    return f"{percent(abs(ratio - 1))} {'more' if ratio > 1 else 'less'} than was promised"
