"""How near the auditor `gradient` comes to the optimum that `milp` proves.

    python benchmarks/auditors.py [--seeds 10]

Both get the same sample, family, number of actions and best-response rule, and both see the whole forecast.
Prints a Markdown table and writes docs/figures/auditors.png.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from deccal.protocols import Domain, Sample, Space
from deccal_builtins.auditors import Gradient, Milp
from deccal_builtins.decision_rules.best_response import BestResponse
from deccal_builtins.feature_maps.delta import Delta
from deccal_builtins.loss_families import Ball, Bounded

FIGURE = Path(__file__).parents[1] / "docs" / "figures" / "auditors.png"
ROWS = 1000
# Classes, distinct forecasts, and the family.
CASES = [
    (3, 12, Ball(actions=2)),
    (3, 12, Bounded(actions=2)),
    (3, 24, Bounded(actions=2)),
    (3, 8, Bounded(actions=3)),
    (2, 200, Ball(actions=2)),
    (2, 200, Ball(actions=8)),
]
SEARCHES = {
    "default": Gradient(),
    "scaled = false": Gradient(scaled=False),
    "30 restarts, 100 steps": Gradient(restarts=30, steps=100),
}


def world(classes, distinct, rng):
    """Overconfident forecasts with noise in their logits, and outcomes drawn from the truth."""
    truth = rng.normal(size=(distinct, classes))
    odds = np.exp(1.5 * truth + 0.5 * rng.normal(size=truth.shape))
    rows = rng.permutation(ROWS) % distinct
    outcomes = (truth[rows] + rng.gumbel(size=(ROWS, classes))).argmax(axis=1)
    predicted = (odds / odds.sum(axis=1, keepdims=True))[rows]
    state = Delta().fit(np.arange(float(classes))[:, None], np.ones(classes), rng)
    space = Space(Delta().bind(state), Domain("class", 1, tuple(range(classes))))
    return Sample(predicted, np.eye(classes)[outcomes], np.zeros((ROWS, 0)), np.ones(ROWS)), space


def trial(classes, distinct, family, seed):
    """Each search's share of milp's bound, whether milp closed, and the processor seconds of milp and default."""
    sample, space = world(classes, distinct, np.random.default_rng(seed))
    found = []
    seconds = []
    for auditor in (Milp(time_limit=120, features=classes, groups=distinct), *SEARCHES.values()):
        began = time.process_time()
        found.append(auditor.search(sample, space, family, BestResponse(), np.random.default_rng(seed)))
        seconds.append(time.process_time() - began)
    best, *others = found
    return [each.gap / best.bound for each in others], best.bound <= best.gap * 1.0001, seconds[:2]


def draw(labels, shares):
    """`shares` is (cases, seeds, searches)."""
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    for place, name in enumerate(SEARCHES):
        heights = np.arange(len(labels))[:, None] + 0.24 * (place - 1) + np.zeros(shares.shape[1])
        axes.scatter(100 * shares[..., place], heights, s=22, alpha=0.6, linewidths=0, label=name)
    axes.axvline(100, color="grey", linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()
    axes.set_xlabel("gap found by gradient, in % of the optimum (one dot for each sample)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(SEARCHES), frameon=False)
    FIGURE.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(FIGURE, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    header = ["Classes", "Forecasts", "Family", "Actions", "Closed", *SEARCHES, "milp, s", "default, s"]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    labels = []
    everything = []
    for classes, distinct, family in CASES:
        trials = [trial(classes, distinct, family, seed) for seed in seeds]
        shares, closed, seconds = map(np.array, zip(*trials, strict=True))
        name = type(family).__name__.lower()
        cells = [classes, distinct, f"`{name}`", family.actions, f"{closed.sum()} of {len(closed)}"]
        cells += [f"{each.mean():.1%} ({each.min():.0%})" for each in shares.T]
        cells += [f"{each:.2g}" for each in np.median(seconds, axis=0)]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        labels.append(f"{name}, {family.actions} actions\n{distinct} forecasts of {classes} classes")
        everything.append(shares)
    draw(labels, np.array(everything))


if __name__ == "__main__":
    main()
