"""The gate: a fit is used as far as held-out rows show that it beats the raw forecast."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from deccal.evaluation.evidence.heldout import CLEAR, HeldOut
from deccal.models.fitting.fitted import Fitted
from deccal.models.fitting.starting import Winner
from deccal.models.fitting.stopping import Rehearsal
from deccal.models.fitting.training import Candidate, Training, is_certain
from deccal.report.summary import CAUTIOUS_REASONS, Summary, stopped

_LIKELY = 1.0  # standard errors of gain, from which a fit gets a share


def judged(given: Fitted, training: Training, held: HeldOut, winner: Winner, rounds: Rehearsal | None) -> Summary:
    raw = held.scores([training.raw.take(fold.test) for fold in held.folds])
    kept = rounds if rounds and rounds.rounds else None
    # The rounds may have been tested on fewer folds than the start, which then has a say of its own.
    tried, final = (evolve(held, folds=held.folds[: len(kept.chains)]), kept.scores) if kept else (held, winner.scores)
    tests = [(tried, raw[: len(final)], final), *([(held, raw, winner.scores)] if len(final) < len(raw) else [])]
    sureness = max(np.inf if rows.disproves(old, new) else rows.sureness(old, new) for rows, old, new in tests)
    if training.is_certain and raw.any() and not is_certain(winner.started.apply(training.raw, training.rows)):
        sureness = np.inf  # a point that has erred is no distribution, whatever it scores
    summary = evolve(
        given.summary,
        raw_score=held.mean(raw),
        start_score=held.mean(winner.scores),
        score=held.mean(winner.scores) * (tried.mean(final) / tried.mean(winner.scores[: len(final)]) if kept else 1),
        gain_error=tried.gain(raw[: len(final)], final).error,
        trials=winner.trials,
        history=rounds.history if rounds else (),
    )
    if sureness <= _LIKELY:
        return evolve(stopped(summary, "no-gain"), history=tuple(evolve(each, kept=False) for each in summary.history))
    summary = evolve(named(summary, winner), rounds=kept.rounds if kept else 0, share=min(1.0, sureness / CLEAR))
    return stopped(summary, "max" if kept and kept.rounds == given.assembly.rounds.max else "held-out")


def named(summary: Summary, winner: Winner) -> Summary:
    start, *peers = map(str, winner.candidates)
    return evolve(summary, start=start, averaged=tuple(peers), trials=winner.trials)


def with_caution(given: Fitted, candidates: Sequence[Candidate], training: Training) -> Fitted:
    """Where no fit was shown to gain, a cautious start makes what little repair the rows justify.

    With too few rows to hold any out, that is only the spread that a point forecast lacks.
    """
    untested = given.summary.stop == "too-few-rows"
    for candidate in candidates if training.is_certain or not untested else ():
        if (started := training.fit(candidate)).state:
            summary = evolve(given.summary, start=str(candidate), start_score=None, score=None, gain_error=None)
            return evolve(given, summary=evolve(summary, reason=CAUTIOUS_REASONS[summary.stop]), started=started)
    return given
