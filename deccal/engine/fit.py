"""A whole fit: screen the rows, choose a start, run the rounds, and keep the result only if it gains."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
from attrs import evolve, frozen
from numpy.random import Generator

from deccal.assembly.assemble import Assembly, Part
from deccal.assembly.options import options_of
from deccal.base.arrays import Array, Selection, unit_of
from deccal.engine.cases import Cases
from deccal.engine.context import Extra
from deccal.engine.fitted import Fitted, Stage, Started, embedded, fit_space, in_frame, possible
from deccal.engine.heldout import Fold, HeldOut, folds_of, partition
from deccal.engine.rounds import Chain, Embedded, Engine, rows_of
from deccal.engine.rows import Rows, count, drawn
from deccal.engine.screening import support_of, without_wild
from deccal.engine.stopping import Progress, Trail, Walk, chain_of, until_gap, walk, without_context
from deccal.engine.summary import Stop, Summary, Trial
from deccal.protocols import Trait
from deccal.values.atoms import Atoms
from deccal.values.distribution import SCORE_NAMES
from deccal.values.support import Support, piles_at_zero

FEWEST_ROWS = 30
_SAMPLE_ROWS, _SAMPLE_CELLS = 30_000, 10**7
_STARTED_ATOMS = 128  # a start may turn one point into about this many
_PROBES = 256
_REASONS: dict[Stop, str] = {
    "held-out": "Further rounds did not improve the held-out score.",
    "gap": "The auditor found no gap above the threshold on the rows that it was given.",
    "max": "The rounds stopped at rounds.max, before they were done. Raise it to go on.",
    "out-of-rows": "The rows ran out before the gap reached the threshold. Give more, or lower rounds.batch.",
    "no-gain": "No fit clearly beat the forecast on held-out rows, so it is returned as given.",
    "too-few-rows": (
        f"There are too few rows to learn from (it takes {FEWEST_ROWS}, in several groups or times), "
        "so the forecast is returned as given."
    ),
}


def sample_of(rows: Rows[Cases], rng: Generator) -> Cases:
    """The bounded sample from which starts, embeddings and held-out choices are made."""
    _, atoms, dimensions = drawn(rows, 1, rng).forecast._all_atoms().values.shape
    width = max(atoms, _STARTED_ATOMS) * dimensions
    return drawn(rows, min(_SAMPLE_ROWS, max(2000, _SAMPLE_CELLS // width)), rng)


def fit(rows: Rows[Cases], assembly: Assembly, progress: Progress) -> Fitted:
    rng = np.random.default_rng(assembly.seed)
    sample = sample_of(rows, rng)
    if not assembly.outcome.keep_wild:
        rows, sample = without_wild(rows, sample, rng)
    support = support_of(rows, sample, assembly.outcome, rng)
    held = HeldOut(sample, folds_of(sample, rng), unit_of(sample.outcomes, sample.weights))
    work = _Work(rows, count(rows), held, sample.forecast._all_atoms(), assembly, support, rng, progress)
    if assembly.rounds.stop == "gap":
        return work.to_the_gap()
    if len(sample) < FEWEST_ROWS or not held.folds:
        return work.as_given(work.summary("too-few-rows"))
    return work.on_held_out_rows()


@frozen(eq=False, slots=False)
class _Work:
    rows: Rows[Cases]
    count: int
    held: HeldOut
    raw: Atoms  # of the sample
    assembly: Assembly
    support: Support | None
    rng: Generator
    progress: Progress

    @property
    def sample(self) -> Cases:
        return self.held.cases

    def on_held_out_rows(self) -> Fitted:
        part, starts, scores, trials = self.choose_start(self.candidates())
        fitted, walks, stages = self.begin(part), list[Walk](), tuple[Stage, ...]()
        walked = self.held
        if self.assembly.rounds.max:
            fitted = self.with_space(fitted)
            if not self.sample.context:  # with context the folds' chains become the model, so all are needed
                walked = walked.enough(fitted.engine.space.dimension)
            trails = self.trails(fitted, walked.folds, starts)
            walks = [walk(fitted.engine, walked, trails, self.support, scores, 0, self.rng, self.progress)]
            if walks[0].rounds and self.sample.context:
                stages, last = self.with_context(fitted, part, trails, walks[0])
                walks.append(last)
        summary = self.judged(part, trials, scores, walked, walks)
        if not summary.changed:
            return self.as_given(summary)
        if not summary.rounds:
            return evolve(fitted, summary=summary, embedding=None, probes=None)
        stages = stages or ((self.chain(fitted.engine, self.embedded_rows(fitted), summary.rounds),),)
        return evolve(fitted, summary=summary, stages=stages)

    def judged(
        self, part: Part, trials: tuple[Trial, ...], start: Array, walked: HeldOut, walks: Sequence[Walk]
    ) -> Summary:
        """The gate: a fit stands only if it clearly beats the raw forecast."""
        raw = self.held.scores([self.raw.take(fold.test) for fold in self.held.folds])
        rounds = sum(each.rounds for each in walks)
        held, final = (walked, walks[-1].scores) if rounds else (self.held, start)
        summary = evolve(
            self.summary("max" if any(each.rounds == self.assembly.rounds.max for each in walks) else "held-out"),
            start=_described(part),
            rounds=rounds,
            raw_score=held.mean(raw[: len(final)]),
            start_score=held.mean(start[: len(final)]),
            score=held.mean(final),
            gain_error=held.gain(raw[: len(final)], final).error,
            trials=trials,
            history=tuple(record for each in walks for record in each.history),
        )
        # The rounds may have been tested on fewer folds than the start, which then has a say of its own.
        tests = [(held, raw[: len(final)], final), *([(self.held, raw, start)] if len(final) < len(start) else [])]
        if any(rows.clearly_better(old, new) or rows.disproves(old, new) for rows, old, new in tests):
            return summary
        history = tuple(evolve(record, kept=False) for record in summary.history)
        return evolve(summary, stop="no-gain", reason=_REASONS["no-gain"], start=None, rounds=0, history=history)

    def to_the_gap(self) -> Fitted:
        candidates, trials = self.candidates(), tuple[Trial, ...]()
        part = candidates[0]
        if len(candidates) > 1 and len(self.sample) >= FEWEST_ROWS and self.held.folds:
            part, _, _, trials = self.choose_start(candidates)
        fitted = self.with_space(self.begin(part))
        chain, history, stop = until_gap(fitted.engine, self.embedded_rows(fitted), self.rng, self.progress)
        summary = evolve(self.summary(stop), start=_described(part), rounds=len(chain), trials=trials, history=history)
        return evolve(fitted, summary=evolve(summary, score_name="squared error"), stages=((chain,),) if chain else ())

    def candidates(self) -> list[Part]:
        traits: set[Trait] = set()
        if self.raw.kind != "class" and self.raw.spread().any():
            traits.add("spread")
        if self.zeros:
            traits.add("zeros")
        return self.assembly.candidates(frozenset(traits))

    @cached_property
    def zeros(self) -> bool:
        return self.raw.kind != "class" and piles_at_zero(self.sample.outcomes)

    def start(self, part: Part, raw: Atoms, rows: Selection) -> Started:
        """Fitted on `rows` of the sample, whose forecasts are `raw`."""
        relative = "relative-frame" in self.assembly.traits
        frames = (relative and not self.zeros, relative)  # knots in a shifted frame would smear a mass at zero
        return Started.fit(part, raw, self.sample.outcomes[rows], self.sample.weights[rows], frames)

    def choose_start(self, candidates: Sequence[Part]) -> tuple[Part, list[Started], Array, tuple[Trial, ...]]:
        """The best candidate, its fit and scores on each fold, and the score of all that were not far behind."""
        folds, fits = self.held.folds, dict[tuple[int, int], Started]()

        @lru_cache(maxsize=1)
        def sides(fold: int) -> tuple[Atoms, Atoms]:
            self.progress(f"choosing a start, fold {fold + 1} of {len(folds)}")
            return self.raw.take(folds[fold].train), self.raw.take(folds[fold].test)

        def forecast(rival: int, fold: int) -> Atoms:
            fits[rival, fold] = self.start(candidates[rival], sides(fold)[0], folds[fold].train)
            return possible(fits[rival, fold].apply(sides(fold)[1]), self.support)

        finishers = self.held.race(len(candidates), forecast)
        best = list(finishers)[self.held.best(list(finishers.values()))]
        trials = (Trial(_described(candidates[rival]), self.held.mean(each)) for rival, each in finishers.items())
        return candidates[best], [fits[best, fold] for fold in range(len(folds))], finishers[best], tuple(trials)

    def begin(self, part: Part) -> Fitted:
        return evolve(self.as_given(self.summary("held-out")), started=self.start(part, self.raw, slice(None)))

    def with_space(self, fitted: Fitted) -> Fitted:
        assert fitted.started is not None
        sample, frame = self.sample, fitted.started.framed(self.raw)
        outcomes = in_frame(frame, sample.outcomes)
        return evolve(
            fitted,
            embedding=fit_space(self.assembly, outcomes, sample.weights, [frame], self.rng),
            extra=Extra.fit(self.raw, sample.context, sample.weights) if self.assembly.rounds.extra else Extra(),
            probes=(outcomes - in_frame(frame, frame.mean()))[self.rng.permutation(len(outcomes))[:_PROBES]],
        )

    def trails(self, fitted: Fitted, folds: Sequence[Fold], starts: Sequence[Started]) -> list[Trail]:
        sample, trails = self.sample, []
        extra = fitted.extra.encode(self.raw, sample.context)
        for fold, started in zip(folds, starts, strict=False):
            frame = started.framed(self.raw)
            block = embedded(fitted.engine.space, frame, sample.outcomes, extra, sample.weights)
            trails.append(Trail(block.take(fold.train), block.take(fold.test), frame.take(fold.test)))
        return trails

    def with_context(
        self, fitted: Fitted, part: Part, trails: Sequence[Trail], first: Walk
    ) -> tuple[tuple[Stage, ...], Walk]:
        """Rounds on context overfit. So average the folds' chains, and then repair their out-of-fold forecasts."""
        engine, held = fitted.engine, self.held
        folds, chains, tested = held.folds, first.chains, first.tested
        frames = [trail.frame for trail in trails]
        if self.sample.time is not None:  # those folds never trained on the latest rows
            folds = partition(self.sample, self.rng)
            trails = self.trails(
                fitted, folds, [self.start(part, self.raw.take(fold.train), fold.train) for fold in folds]
            )
            chains = tuple(self.chain(engine, rows_of(trail.train), first.rounds) for trail in trails)
            tested = [engine.advanced(trail.test, chain) for trail, chain in zip(trails, chains, strict=True)]
        width = fitted.extra.encode(self.raw.take(slice(1)), {}).shape[1]
        order = np.argsort(np.concatenate([fold.test for fold in folds]))
        unseen = without_context(Embedded.join(tested).take(order), width)
        again = [
            Trail(unseen.take(fold.train), without_context(test, width), frame)
            for fold, test, frame in zip(held.folds, first.tested, frames, strict=True)
        ]
        # Each out-of-fold forecast was fitted on the other folds' outcomes, so held-out scores underrate this
        # stage. It gets a few rounds regardless: more, the longer the first stage had to overfit.
        least = min(4, first.rounds // 5)
        last = walk(engine, held, again, self.support, first.scores, 1, self.rng, self.progress, least)
        rows = rows_of(unseen)
        if self.count > len(self.sample):  # a patch fitted on this many rows overfits little
            rows = self.embedded_rows(fitted)
            chains = (self.chain(engine, rows, first.rounds),)
            rows = rows.update(lambda block: without_context(engine.advanced(block, chains[0]), width))
        if not last.rounds:
            return (chains,), last
        # The repair is measured on single chains, and averaging them has made about half of it already. So their
        # average is given half: the mean of the repair and of a chain that does nothing.
        repair = self.chain(engine, rows, last.rounds)
        return (chains, (repair, ()) if len(chains) > 1 else (repair,)), last

    def embedded_rows(self, fitted: Fitted) -> Rows[Embedded]:
        """All rows. Beyond the sample's size they are kept in single precision."""
        started, extra, space = fitted.started, fitted.extra, fitted.engine.space
        assert started is not None
        dtype = np.float32 if self.count > len(self.sample) else np.float64

        def embed(cases: Cases) -> Embedded:
            raw = cases.forecast._all_atoms()
            block = embedded(
                space, started.framed(raw), cases.outcomes, extra.encode(raw, cases.context), cases.weights
            )
            return evolve(block, predicted=block.predicted.astype(dtype), extra=block.extra.astype(dtype))

        return self.rows.update(embed)

    def chain(self, engine: Engine, rows: Rows[Embedded], length: int) -> Chain:
        run, chain = chain_of(engine, rows, self.rng), []
        del rows  # the run lets go of each round's rows; so must we
        for number, (_, step) in enumerate(islice(run, length), 1):
            self.progress(f"final round {number} of {length}")
            chain.append(step)
        return tuple(chain)

    def summary(self, stop: Stop) -> Summary:
        score_name, support = SCORE_NAMES[self.raw.kind], str(self.support or "")
        return Summary(rows=self.count, stop=stop, reason=_REASONS[stop], score_name=score_name, support=support)

    def as_given(self, summary: Summary) -> Fitted:
        means = self.raw.mean()
        reach = None if self.raw.kind == "class" else np.array([means.min(axis=0), means.max(axis=0)])
        return Fitted(self.assembly, self.sample.forecast.domain, summary, support=self.support, reach=reach)


def _described(part: Part) -> str:
    options = [f"{key}={value}" for key, value in options_of(part.component).items() if value is not None]
    return f"{part.name} ({', '.join(options)})" if options else part.name
