"""Decisions on simulated label sets, beside independent labels and a classifier chain; or the memory of a large fit.

python benchmarks/label_sets.py [WORLD ...]
python benchmarks/label_sets.py --memory
"""

import resource
import sys
import time
import warnings

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import deccal

TEST_ROWS = 1000
DRAWS = 128


def topics(rng, rows, labels, centre):
    """A hidden topic favours a few labels, and some rows have more of all. The forecast is too sure."""
    count = max(3, labels // 8)
    lifts = np.zeros((count, labels))
    for lift in lifts:
        lift[rng.choice(labels, max(2, labels // 30), replace=False)] = rng.uniform(3, 6)
    chances = rng.dirichlet(np.full(count, 0.3), rows)
    topic = (chances.cumsum(axis=1) > rng.random((rows, 1))).argmax(axis=1)
    logits = rng.normal(centre + rng.normal(0, 0.8, labels), 1.2, (rows, labels))
    outcomes = rng.random((rows, labels)) < expit(logits + lifts[topic] + rng.normal(0, 0.6, (rows, 1)))
    said = sum(chance[:, None] * expit(logits + lift) for chance, lift in zip(chances.T, lifts, strict=True))
    return expit(1.3 * logit(said) + 0.3), outcomes


def tree(rng, rows, labels, centre):
    """Each label depends on one before it, as a chain supposes. Each one's probability is true."""
    logits = rng.normal(centre + rng.normal(0, 0.7, labels), 1.5, (rows, labels))
    said = expit(logits)
    outcomes = rng.random((rows, labels)) < said
    for label in range(1, labels):
        parent = rng.integers(label)
        lifted = expit(logits[:, label] + rng.choice([4, 2, 0, -3]))
        outcomes[:, label] = rng.random(rows) < np.where(outcomes[:, parent], lifted, said[:, label])
        said[:, label] += said[:, parent] * (lifted - said[:, label])
    return said, outcomes


def true(rng, rows, labels, centre):
    said = expit(rng.normal(centre, 2, (rows, labels)))
    return said, rng.random(said.shape) < said


def rounded(rng, rows, labels, centre):
    """To one decimal, so most probabilities are exactly 0. Three labels never come."""
    said, outcomes = topics(rng, rows, labels, centre)
    outcomes[:, :3] = False
    return said.round(1), outcomes


WORLDS = {
    "few-rows": (topics, 100, 6, -3),
    "topics": (topics, 1500, 50, -5),
    "many-topics": (topics, 2000, 200, -7),
    "tree": (tree, 1500, 40, -3.5),
    "rounded": (rounded, 800, 20, -4),
    "true": (true, 1000, 30, -3),
}


def losses_for(past):
    """Three on a menu of the commonest sets, a reserve for the number of labels, and an alarm for any rare one."""
    sets, counts = np.unique(past, axis=0, return_counts=True)
    names = ["|".join(map(str, np.flatnonzero(each))) or "none" for each in sets[np.argsort(-counts)[:30]]]
    on_menu = [deccal.loss("label-set", measure=each, sets=names) for each in ("f-beta", "exact-match", "miss-any")]
    is_rare = past.mean(axis=0) <= np.quantile(past.mean(axis=0), 1 / 3)

    def reserve(y):
        short = y.sum(axis=1, keepdims=True) - np.arange(20)
        return np.maximum(4 * short, -short)

    def alarm(y):
        return np.where(y[:, is_rare].any(axis=1, keepdims=True), [5.0, 0.0], [0.0, 1.0])

    return [*on_menu, deccal.Loss(range(20), reserve), deccal.Loss(["wait", "act"], alarm)]


def chain(rng, said, outcomes, new):
    """Draws from logistic regressions of each label on its own logit and on the labels before it."""
    past_logits, logits = (logit(each.clip(1e-4, 1 - 1e-4)) for each in (said, new))
    draws = np.zeros((said.shape[1], len(new), DRAWS), np.float32)
    for label, column in enumerate(outcomes.T):
        scores = logits[:, [label]]
        if 0 < column.sum() < len(column):
            fit = LogisticRegression().fit(np.c_[past_logits[:, label], outcomes[:, :label]], column)
            slopes = fit.coef_[0].astype(np.float32)
            scores = fit.intercept_ + slopes[0] * scores + np.tensordot(slopes[1:], draws[:label], 1)
        draws[label] = rng.random(draws[label].shape) < expit(scores)
    return draws.transpose(1, 2, 0)


def mean_loss(table, expected):
    return table[np.arange(len(table)), expected.argmin(axis=1)].mean()


def compare(name):
    world, rows, labels, centre = WORLDS[name]
    rng = np.random.default_rng(0)
    said, outcomes = world(rng, rows + TEST_ROWS, labels, centre)
    past, later = np.split(outcomes.astype(float), [rows])
    raw = deccal.Labels(said[rows:])
    losses = [raw.resolve(each) for each in losses_for(past)]
    calibrated = deccal.calibrate(deccal.Labels(said[:rows]), past).predict(raw)
    draws = chain(rng, said[:rows], past, said[rows:])
    expected = [
        [raw.expected_loss(each) for each in losses],
        [np.array([each.function(row).mean(axis=0) for row in draws]) for each in losses],
        [calibrated.expected_loss(each) for each in losses],
    ]
    tables = [each.function(later) for each in losses]
    realised = np.array([list(map(mean_loss, tables, side)) for side in expected])
    promised = np.array([[table.min(axis=1).mean() for table in side] for side in expected])
    costs = (realised[1:] / realised[0]).mean(axis=1)
    off = np.abs(promised / realised - 1).mean(axis=1)
    unique = len(np.unique(past, axis=0)) / rows
    cells = [
        name,
        labels,
        f"{rows:,}",
        f"{unique:.0%}",
        *(f"{each:.3f}" for each in costs),
        *(f"{each:.0%}" for each in off),
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def memory(rows=100_000, labels=200):
    def tell(step):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
        print(f"{step}: {time.process_time():.0f} s and a peak of {peak:.2f} GiB so far", flush=True)

    rng = np.random.default_rng(0)
    said = np.empty((rows, labels))
    outcomes = np.empty((rows, labels))
    centres = rng.normal(-5.5, 0.8, labels)
    for first in range(0, rows, 1000):  # in parts, so that the peak is deccal's
        logits = rng.normal(centres, 1.5, (1000, labels))
        said[first : first + 1000] = expit(1.3 * logits + 1)
        outcomes[first : first + 1000] = rng.random(logits.shape) < expit(logits + rng.normal(0, 0.8, (1000, 1)))
    tell("the table")
    forecast = deccal.Labels(said)
    model = deccal.calibrate(forecast, outcomes)
    tell(f"fit, by {model.summary.start}")
    calibrated = model.predict(forecast)
    brier = [np.vdot(each, each) / rows for each in (given - outcomes for given in (said, calibrated.probabilities()))]
    tell(f"predict, with a Brier score of {brier[1]:.3f} for {brier[0]:.3f}")
    calibrated.decide(deccal.loss("label-set", measure="f-beta"))
    tell("decide")


def main():
    warnings.simplefilter("ignore", deccal.DeccalWarning)
    if "--memory" in sys.argv:
        memory()
        return
    print(
        "| World | Labels | Rows | Distinct sets | Loss: chain | deccal | Promises off: independent | chain | deccal |"
    )
    for name in sys.argv[1:] or WORLDS:
        compare(name)


if __name__ == "__main__":
    main()
