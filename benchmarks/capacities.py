"""The time of 100,000 decisions within capacities, over their time without: ratios within one run.

python benchmarks/capacities.py
"""

import time

import numpy as np

import deccal

ROWS = 100_000
CLASSES = 8


def seconds(forecast, loss):
    began = time.process_time()
    forecast.decisions(loss)
    return time.process_time() - began


def main():
    rng = np.random.default_rng(0)
    forecast = deccal.Probabilities(rng.dirichlet(np.full(CLASSES, 0.5), ROWS))
    costs = rng.uniform(0, 1, (CLASSES + 1, CLASSES))
    costs[0] += 1  # every row would rather have one of the other actions, which is the hardest case
    for capped in (1, 3, CLASSES):
        loss = deccal.Loss.from_matrix(costs[: capped + 1])
        alone = seconds(forecast, loss)
        for groups in (1, 100, 5000):
            capacity = dict.fromkeys(range(1, capped + 1), ROWS // (2 * capped * groups))
            taken = seconds(forecast, loss.subject_to(capacity=capacity, per=np.arange(ROWS) % groups))
            print(f"{capped} capped actions, {groups:,} groups: {taken:.2f} s, {taken / alone:.0f} times {alone:.3f} s")


if __name__ == "__main__":
    main()
