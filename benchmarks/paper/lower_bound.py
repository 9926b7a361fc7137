"""Experiment 2: the rows that it takes to tell Theorem 3.1's two distributions apart."""

import numpy as np
from common import BETA, COLOURS, EPSILON, dense, draw, panels, row, save

import deccal
from deccal import theory

DIMENSIONS = [10, 30, 100, 300, 1000, 3000, 10_000]
AUDITED = [10, 100, 1000, 10_000]
TRIALS = 12
WINS = 8
CONFIG = {
    "preset": "paper",
    "feature_map": {"name": "linear", "scaled": False, "rank": 4096},
    "loss_family": {"name": "ball", "actions": 2},
    "decision_rule": {"name": "quantal", "beta": 100.0},
}
FIRST_AXIS = deccal.Loss([0, 1], lambda y: y[:, :1] * [1, -1])


def rows_to_a_clash(d, rng):
    """When a forecast first returns with another outcome. Only the calibrated distribution does that."""
    seen = {}
    for count, (place, sign) in enumerate(zip(*draw(d, 200 + 20 * int(d**0.5), True, rng), strict=True), 1):
        if seen.setdefault(place, sign) != sign:
            return count
    return np.inf


def rejects(d, n, calibrated, rng):
    forecasts, outcomes = dense(*draw(d, n, calibrated, rng))
    return deccal.audit(deccal.Point(forecasts), outcomes, FIRST_AXIS, config=CONFIG).miscalibrated


def mostly_rejects(d, n, rng):
    """Whether 8 of 12 audits reject the miscalibrated distribution. Stops once that is settled."""
    wins = losses = 0
    while wins < WINS and losses <= TRIALS - WINS:
        won = rejects(d, n, False, rng)
        wins = wins + won
        losses = losses + (not won)
    return wins == WINS


def rows_for_the_audit(d, fewest, rng):
    ladder = (round(fewest * 2 ** (rung / 2)) for rung in range(12))
    return next(n for n in ladder if mostly_rejects(d, n, rng))


def quantal_gap(d):
    """The miscalibrated distribution's gap, half of whose signs are positive. By symmetry the worst rule is σ."""
    signs = np.resize([1, -1], d)
    follows = deccal.Loss([0, 1], lambda y: (y @ signs / np.sqrt(d))[:, None] * [-1, 1])
    rows = np.array([1, 2])  # every row adds the same as one of these
    forecasts = (rows[:, None] == np.arange(d)) / 2
    outcomes = forecasts + EPSILON * signs[rows, None] * (np.arange(d) == 0)
    return [
        theory.gap(deccal.Point(forecasts), outcomes, FIRST_AXIS, follows, beta=beta) / EPSILON for beta in (BETA, None)
    ]


def main():
    rng = np.random.default_rng(0)
    clashes = [np.quantile([rows_to_a_clash(d, rng) for _ in range(1000)], 2 / 3, method="higher") for d in DIMENSIONS]
    gaps = np.array([quantal_gap(d) for d in DIMENSIONS])
    row("d", "rows to a clash", "/ √d", "quantal gap / ε", "best-response gap / ε")
    for d, rows, own in zip(DIMENSIONS, clashes, gaps, strict=True):
        row(d, int(rows), rows / d**0.5, *own)
    row("d", "rows for the audit", "/ √d", f"false alarms in {TRIALS}")
    audited = []
    for d in AUDITED:
        n = rows_for_the_audit(d, 2 * audited[-1] if audited else 10, rng)
        audited.append(n)
        row(d, n, n / d**0.5, sum(rejects(d, n, True, rng) for _ in range(TRIALS)))

    figure, (rows, fading) = panels(2)
    rows.loglog(AUDITED, audited, "s-", color=COLOURS[1], label="deccal.audit")
    rows.loglog(DIMENSIONS, clashes, "o", color=COLOURS[0], label="one forecast, two outcomes")
    rows.loglog(DIMENSIONS, 2 * np.sqrt(np.log(3) * np.array(DIMENSIONS)), ":", color=COLOURS[4], label="2.1 √d")
    rows.set(title="Rows to be right two times in three", xlabel="dimension d", ylabel="rows")
    fading.semilogx(DIMENSIONS, gaps[:, 1], "s--", color=COLOURS[4], label="Best response")
    fading.semilogx(DIMENSIONS, gaps[:, 0], "o-", color=COLOURS[4], label="Quantal response, βR₁ = 10")
    fading.set(title="The miscalibrated distribution", xlabel="dimension d", ylabel="true gap / ε", ylim=(0, 1.05))
    rows.legend()
    fading.legend()
    save(figure, "lower_bound")


if __name__ == "__main__":
    main()
