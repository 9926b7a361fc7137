"""Experiment 1: the largest sample gap of a calibrated forecast, against rows and dimension (Theorem 4.1)."""

import numpy as np
from common import BETA, COLOURS, EPSILON, dense, draw, panels, row, save
from scipy.optimize import brentq

import deccal
from deccal import theory

DIMENSIONS = [10, 100, 1000, 10_000]
ROWS = [100, 400, 1600, 6400, 25_600]
REPEATS = 20


def quantal_optimum(sums):
    """The u = β(r(1) − r(2))/4 that maximises Σ sums · tanh(u), with ‖u‖ ≤ βR₁/2.

    Each term is concave on its side of zero, so the Lagrange condition |sums| · sech²(u) = 2μu is enough.
    """
    sizes, which, counts = np.unique(np.abs(sums), return_inverse=True, return_counts=True)

    def solution(log_multiplier):
        low, high = np.zeros(len(sizes)), np.full(len(sizes), BETA)
        for _ in range(40):
            middle = (low + high) / 2
            rising = sizes / np.cosh(middle) ** 2 > 2 * np.exp(log_multiplier) * middle
            low, high = np.where(rising, middle, low), np.where(rising, high, middle)
        return low

    found = brentq(lambda log_multiplier: counts @ solution(log_multiplier) ** 2 - BETA**2 / 4, -40, 20)
    return np.sign(sums) * solution(found)[which]


def largest_gaps(places, signs):
    """The suprema under quantal and best response, over all two-action linear losses, in units of ε."""
    sums = np.bincount(places, signs)
    quantal = max(sums @ np.tanh(quantal_optimum(sums)), abs(sums.sum()))
    return quantal / len(places), np.abs(sums).sum() / len(places)


def measured_by_deccal(places, signs):
    """The gaps of the same two decision makers, from their losses alone."""
    forecasts, outcomes = dense(places, signs)
    sums = np.bincount(places, signs, 1)[np.union1d(places, [0])]
    slopes = 2 * quantal_optimum(sums) / BETA
    loss = deccal.Loss([0, 1], lambda y: y[:, :1] * [1, -1])
    follows = deccal.Loss([0, 1], lambda y: (y @ slopes)[:, None] * [-1, 1])
    return [theory.gap(deccal.Point(forecasts), outcomes, loss, follows, beta=beta) / EPSILON for beta in (BETA, None)]


def main():
    rng = np.random.default_rng(0)
    gaps = np.array(
        [[[largest_gaps(*draw(d, n, True, rng)) for _ in range(REPEATS)] for n in ROWS] for d in DIMENSIONS]
    ).mean(axis=2)
    row("d", *(f"{rule}, n = {n:,}" for rule in ("quantal", "best") for n in ROWS))
    for d, own in zip(DIMENSIONS, gaps, strict=True):
        row(d, *own.T.ravel())
    checks = [draw(d, 1600, True, rng) for d in DIMENSIONS]
    apart = max(np.abs(np.subtract(largest_gaps(*each), measured_by_deccal(*each))).max() for each in checks)
    print(f"theory.gap differs from these formulas by at most {apart:.1e} ε")

    figure, (quantal, best, across) = panels(3)
    for side, (axis, title) in enumerate([(quantal, "Quantal response, βR₁ = 10"), (best, "Best response")]):
        for d, own, colour in zip(DIMENSIONS, gaps, COLOURS, strict=False):
            axis.loglog(ROWS, own[:, side], "o-", color=colour, label=f"d = {d:,}")
        axis.set(title=title, xlabel="rows", ylabel="largest sample gap / ε", ylim=(0.01, 1.2))
        across.semilogx(DIMENSIONS, gaps[:, 2, side], ["o-", "s--"][side], color=COLOURS[4], label=title)
    across.set(title="At 1,600 rows", xlabel="dimension d", ylabel="largest sample gap / ε", ylim=(0, 1))
    quantal.legend()
    across.legend()
    save(figure, "dimension")


if __name__ == "__main__":
    main()
