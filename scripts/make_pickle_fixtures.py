"""Store fitted scikit-learn wrappers with pickle and joblib, with their predictions, for every later release to open.

Run this once whenever a release pickles them in a new way. Earlier files are never made again.

    python scripts/make_pickle_fixtures.py NAME_OF_THE_FOLDER
"""

import json
import pickle
import sys
from pathlib import Path

import joblib
import numpy as np
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import deccal
from deccal.sklearn import DecisionCalibratedClassifier, DecisionCalibratedRegressor
from deccal_builtins.patchers.zhao import Zhao

ROWS = 300
NEW = 5


def cases(rng):
    """Name, wrapper, features and outcomes. Between them they hold every class that a fitted wrapper can."""
    x = rng.normal(size=(ROWS, 2))
    twins = np.tile(x, 4)
    labels = (x[:, 0] + rng.normal(size=ROWS)).round().clip(-1, 1).astype(int)
    y = np.exp(x[:, 0] / 2) * rng.gamma(4, 5, ROWS)
    few = {"rounds": {"max": 4}, "start": "as-given"}
    by_hand = deccal.Registry()
    by_hand.patchers.add("mine", Zhao)
    yield "number", DecisionCalibratedRegressor(), x, y.round()
    small = deccal.Config(**few, feature_map={"knots": 16}, patcher="mine")
    yield "number-registry", DecisionCalibratedRegressor(config=small, registry=by_hand), x, y
    kernel = {**few, "feature_map": {"name": "gaussian", "rank": 8}, "patcher": Zhao(step=0.7)}
    yield "vector", DecisionCalibratedRegressor(config=kernel), x, np.c_[y, y[::-1]]
    yield "class", DecisionCalibratedClassifier(GaussianNB()), twins, np.array(["a", "b", "c"])[labels]
    yield "class-pipeline", make_pipeline(DecisionCalibratedClassifier(GaussianNB(), config=few)), twins, labels


def main():
    folder = Path(__file__).parents[1] / "tests" / "models" / "saved" / sys.argv[1]
    folder.mkdir(parents=True)
    for name, estimator, x, y in cases(np.random.default_rng(0)):
        predicted = getattr(estimator.fit(x, y), "predict_proba", estimator.predict)(x[:NEW])
        summary = (estimator[-1] if hasattr(estimator, "steps") else estimator).model_.summary
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(estimator))
        joblib.dump(estimator, folder / f"{name}.joblib", compress=3 if "class" in name else 0)
        expected = {"x": x[:NEW].tolist(), "predicted": predicted.tolist(), "summary": str(summary)}
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")
        print(name, summary.start, summary.rounds)


if __name__ == "__main__":
    main()
