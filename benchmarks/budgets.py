"""The time of 100,000 orders within budgets, over their time without: ratios within one run.

python benchmarks/budgets.py
"""

import time
import warnings

import numpy as np

import deccal

ROWS = 100_000


def seconds(model, level, loss):
    """The least processor time of two runs, each from the raw forecast."""
    times = []
    for _ in range(2):
        began = time.process_time()
        model.predict(deccal.Point(level)).decisions(loss)
        times.append(time.process_time() - began)
    return min(times)


def main():
    warnings.simplefilter("ignore", deccal.DeccalWarning)
    rng = np.random.default_rng(0)
    level = rng.gamma(4, 25, ROWS)
    price = rng.uniform(1, 5, ROWS).round(2)
    demand = level[:5000] * rng.lognormal(0.1, 0.3, 5000)
    for name, outcomes, terms in (
        ("any amount", demand, {}),
        ("whole units", demand.round(), {}),
        ("packs, minimum and setup", demand.round(), {"pack": 12, "minimum": 24, "setup": 10}),
    ):
        model = deccal.calibrate(deccal.Point(level[:5000]), outcomes)
        loss = deccal.loss("newsvendor", under=4, over=1, **terms)
        alone = seconds(model, level, loss)
        for groups in (1, 100, 1000, 10_000):
            per = np.arange(ROWS) % groups
            shared = loss.subject_to(budget=0.8 * np.bincount(per, price * level)[per], price=price, per=per)
            print(f"{name}, {groups:,} budgets: {seconds(model, level, shared) / alone:.1f} times {alone:.2f} s")


if __name__ == "__main__":
    main()
