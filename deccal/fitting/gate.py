"""The gate: a fit stands only if it clearly beats the raw forecast on held-out rows."""

from collections.abc import Sequence

from attrs import evolve

from deccal.evidence.heldout import HeldOut
from deccal.fitting.fitted import Fitted
from deccal.fitting.starting import Winner, described
from deccal.fitting.stopping import Rehearsal
from deccal.fitting.summary import Summary, stopped
from deccal.values.atoms import Atoms


def judged(fitted: Fitted, held: HeldOut, raw: Atoms, winner: Winner, stages: Sequence[Rehearsal]) -> Summary:
    given = held.scores([raw.take(fold.test) for fold in held.folds])
    rounds = sum(each.rounds for each in stages)
    # The rounds may have been tested on fewer folds than the start, which then has a say of its own.
    tried, final = (
        (evolve(held, folds=held.folds[: len(stages[0].chains)]), stages[-1].scores)
        if rounds
        else (held, winner.scores)
    )
    summary = evolve(
        fitted.summary,
        start=described(winner.start),
        rounds=rounds,
        raw_score=tried.mean(given[: len(final)]),
        start_score=tried.mean(winner.scores[: len(final)]),
        score=tried.mean(final),
        gain_error=tried.gain(given[: len(final)], final).error,
        trials=winner.trials,
        history=tuple(record for each in stages for record in each.history),
    )
    tests = [(tried, given[: len(final)], final), *([(held, given, winner.scores)] if len(final) < len(given) else [])]
    if any(rows.clearly_better(old, new) or rows.disproves(old, new) for rows, old, new in tests):
        capped = any(each.rounds == fitted.assembly.rounds.max for each in stages)
        return stopped(summary, "max" if capped else "held-out")
    history = tuple(evolve(record, kept=False) for record in summary.history)
    return evolve(stopped(summary, "no-gain"), start=None, rounds=0, history=history)
