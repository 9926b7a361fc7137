"""Experiment 1: the largest sample gap of a calibrated forecast, against rows and dimension (Theorem 4.1).

Then Algorithm 1 itself in rising dimension, judged on the Gaussian kernel's whole ball by its Gram matrix.
"""

import warnings

import numpy as np
from common import BETA, COLOURS, EPSILON, dense, draw, panels, row, save
from scipy.optimize import brentq
from scipy.spatial.distance import cdist

import deccal
from deccal import theory

DIMENSIONS = [10, 100, 1000, 10_000]
ROWS = [100, 400, 1600, 6400, 25_600]
REPEATS = 20
FIT_DIMENSIONS = [2, 6, 24, 96]
FIT_ROWS = [150, 600, 2400]
NEW_ROWS = 3000
FIT_EPSILON = 0.02
BANDWIDTH = 2.0


def quantal_optimum(sums):
    """The u = β(r(1) − r(2))/4 that maximises Σ sums · tanh(u), with ‖u‖ ≤ βR₁/2.

    Each term is concave on its side of zero, so the Lagrange condition |sums| · sech²(u) = 2μu is enough.
    """
    sizes, which, counts = np.unique(np.abs(sums), return_inverse=True, return_counts=True)

    def solution(log_multiplier):
        low = np.zeros(len(sizes))
        high = np.full(len(sizes), BETA)
        for _ in range(40):
            middle = (low + high) / 2
            rising = sizes / np.cosh(middle) ** 2 > 2 * np.exp(log_multiplier) * middle
            low = np.where(rising, middle, low)
            high = np.where(rising, high, middle)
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


def world(rng, n, d):
    """Point forecasts that are too low and have no spread."""
    points = rng.normal(size=(n, d))
    return points, points + 0.5 + rng.normal(size=(n, d))


def mean_error(model, points, outcomes):
    """E[φ(y) − p(x)], as points and their masses."""
    anchors, alpha = model.predict(deccal.Point(points)).coefficients()
    return np.r_[outcomes, anchors[0]], np.r_[np.full(len(outcomes), 1 / len(outcomes)), -alpha.mean(axis=0)]


def root_of_product(left, right):
    gram = np.exp(cdist(left[0], right[0], "sqeuclidean") / (-2 * BANDWIDTH**2))
    return float(np.sqrt(max(0, left[1] @ gram @ right[1])))


def fitted_gaps(n, d, **kernel):
    """Where the rounds stopped; the whole ball's gap on their rows; the same by `summary.outside`; on new rows.

    With one action the largest gap is the mean error's length. Two new samples' product is free of their noise.
    """
    rng = np.random.default_rng([n, d])
    points, outcomes = world(rng, n, d)
    config = {
        "preset": "paper",
        "feature_map": {"name": "gaussian", "scaled": False, "bandwidth": BANDWIDTH, **kernel},
        "loss_family": {"actions": 1},
        "auditor": {"steps": 0, "restarts": 1},
        "rounds": {"epsilon": FIT_EPSILON},
    }
    model = deccal.calibrate(deccal.Point(points), outcomes, config=config)
    own = mean_error(model, points, outcomes)
    stop = model.summary.history[-1].gap
    new = [mean_error(model, *world(rng, NEW_ROWS, d)) for _ in range(2)]
    return stop, root_of_product(own, own), float(np.hypot(stop, model.summary.outside)), root_of_product(*new)


def whole_ball(axis):
    warnings.simplefilter("ignore", deccal.DeccalWarning)
    row("rank", "rows", "d", "stopped at", "whole ball, own rows", "as reported", "whole ball, new rows")
    for n, kernel, style in [(600, {"rank": 256}, "s--"), *((n, {}, "o-") for n in FIT_ROWS)]:
        found = []
        for d in FIT_DIMENSIONS:
            found.append(fitted_gaps(n, d, **kernel))
            row(kernel.get("rank", "all"), n, d, *found[-1])
        if n == 600:
            label = "rank = 256" if kernel else "every point spanned"
            axis.semilogx(FIT_DIMENSIONS, np.array(found)[:, 1], style, color=COLOURS[bool(kernel)], label=label)
    axis.axhline(FIT_EPSILON, color=COLOURS[4], linestyle=":", label="ε")
    axis.set(title="Algorithm 1 on 600 rows", xlabel="dimension d", ylabel="gap of the whole ball", ylim=(0, None))
    axis.legend()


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

    figure, (quantal, best, fitted) = panels(3)
    for side, (axis, title) in enumerate([(quantal, "Quantal response, βR₁ = 10"), (best, "Best response")]):
        for d, own, colour in zip(DIMENSIONS, gaps, COLOURS, strict=False):
            axis.loglog(ROWS, own[:, side], "o-", color=colour, label=f"d = {d:,}")
        axis.set(title=title, xlabel="rows", ylabel="largest sample gap / ε", ylim=(0.01, 1.2))
    quantal.legend()
    whole_ball(fitted)
    save(figure, "dimension")


if __name__ == "__main__":
    main()
