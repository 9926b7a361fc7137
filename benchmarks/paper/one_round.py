"""Experiment 5: the CPU time of one round of Algorithm 1 at 4,000 rows, against the literal transcription."""

import sys
import warnings
from pathlib import Path
from time import process_time

import numpy as np
from attrs import frozen
from common import BETA, COLOURS, panels, row, save

import deccal
from deccal.protocols import Witness

sys.path.append(str(Path(__file__).parents[2] / "tests"))
import literal

ROWS = 4000
ACTIONS = 8
EPSILON = 0.005


@frozen
class NoSearch:
    """A random decision maker, since the transcription is given its witness too."""

    def search(self, sample, space, family, rule, rng, /):
        loss = family.worst(rng.normal(size=(ACTIONS, space.dimension)), space)
        return Witness(loss, np.c_[loss, np.zeros(ACTIONS)], 0.0)


def engine(forecasts, outcomes, **config):
    """The median of ten rounds."""
    marks = []
    config |= {"preset": "paper", "rounds": {"epsilon": EPSILON, "max": 10}}
    with warnings.catch_warnings(action="ignore", category=deccal.DeccalWarning):
        deccal.calibrate(
            deccal.Point(forecasts), outcomes, config=config, progress=lambda _: marks.append(process_time())
        )
    return float(np.median(np.diff(marks)))


def transcribed(forecasts, outcomes, rng):
    """One round as written, and one that keeps α · Gram from round to round and so needs no n³ product."""
    anchors = np.r_[outcomes, forecasts]
    gram = np.minimum.outer(anchors, anchors)
    alpha = np.eye(ROWS, 2 * ROWS, ROWS)
    seen = np.arange(ROWS)
    losses = gram[:, rng.integers(2 * ROWS, size=ACTIONS)]
    r2 = np.sqrt(anchors.max())
    begun = process_time()
    choices = literal.quantal(alpha, losses, BETA)
    wanted = literal.algorithm_1(alpha, seen, gram, choices, epsilon=EPSILON, r1=1, r2=r2)
    as_written = process_time() - begun

    products = gram[ROWS:].copy()
    begun = process_time()
    choices = literal.quantal(alpha, losses, BETA)
    steps = literal.errors(alpha, seen, choices)
    steps *= EPSILON / 2 / literal.norms(steps, gram)[:, None]
    alpha += choices @ steps
    products += choices @ (steps @ gram)
    shrink = np.minimum(1, r2 / np.sqrt(np.einsum("nk,nk->n", alpha, products)))[:, None]
    alpha *= shrink
    products *= shrink
    kept = process_time() - begun
    assert np.allclose(alpha, wanted)
    return as_written, kept


def main():
    rng = np.random.default_rng(0)
    forecasts = rng.uniform(0, 0.6, ROWS)
    outcomes = forecasts + rng.uniform(0, 0.4, ROWS)
    as_written, kept = transcribed(forecasts, outcomes, rng)
    times = {
        "transcription": as_written,
        "transcription, keeping α · Gram": kept,
        "deccal, with the search": engine(forecasts, outcomes),
        "deccal, witness given": engine(forecasts, outcomes, auditor=NoSearch()),
    }
    row("one round", "CPU seconds", "times faster")
    for name, seconds in times.items():
        row(name, seconds, f"{as_written / seconds:,.0f}")

    figure, (axis,) = panels(1)
    figure.set_size_inches(7, 2.6)
    axis.plot(list(times.values()), list(times), "o", color=COLOURS[0])
    axis.set(xscale="log", xlabel="CPU seconds", title="One round at 4,000 rows", ylim=(3.5, -0.5))
    axis.grid(alpha=0.3)
    save(figure, "one_round")


if __name__ == "__main__":
    main()
