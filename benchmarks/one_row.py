"""One request to a service, against scikit-learn's calibrated classifier: ratios within one run.

    python benchmarks/one_row.py

A request makes a forecast of one row and a `threshold` loss with its own cost, and calls `predict` and `decide`. The
rival is `predict_proba` of a `CalibratedClassifierCV` around a frozen logistic regression on one feature. The two take
turns, and the ratio is the median over those turns, of processor time.
"""

import time

import numpy as np
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import deccal

ROWS = 5000
TURNS = 40
REQUESTS = 25  # in a turn
SCORES = {  # the raw log odds, from the true ones
    "overconfident": lambda odds: 2 * odds + 0.5,
    "bent": lambda odds: odds + np.sin(2 * odds),
    "calibrated already": lambda odds: odds,
}


def seconds(request):
    began = time.process_time()
    for row in range(REQUESTS):
        request(row)
    return (time.process_time() - began) / REQUESTS


def compare(name, rng):
    odds = rng.normal(size=ROWS)
    labels = (rng.random(ROWS) < expit(odds)).astype(int)
    scores = SCORES[name](odds)[:, None]
    chances = expit(scores[:, 0])
    rival = CalibratedClassifierCV(FrozenEstimator(LogisticRegression().fit(scores, labels))).fit(scores, labels)
    model = deccal.calibrate(deccal.Probabilities(chances), labels)

    def ours(row):
        loss = deccal.loss("threshold", miss=2 + row, false_alarm=1)
        return model.predict(deccal.Probabilities(chances[row : row + 1])).decide(loss)

    def theirs(row):
        return rival.predict_proba(scores[row : row + 1])

    times = np.array([(seconds(ours), seconds(theirs)) for _ in range(TURNS)])
    own, other = 1000 * np.median(times, axis=0)
    print(f"| {name} | {own:.2f} | {other:.2f} | {np.median(times[:, 0] / times[:, 1]):.2f} |", flush=True)


if __name__ == "__main__":
    print("| Forecast | deccal, ms | scikit-learn, ms | Ratio |\n|---|--:|--:|--:|")
    for case in SCORES:
        compare(case, np.random.default_rng(0))
