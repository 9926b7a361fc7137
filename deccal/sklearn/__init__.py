"""Decision calibration as scikit-learn estimators. Needs the extra `sklearn`."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        'deccal.sklearn needs scikit-learn. Install deccal with its extra: pip install ".[sklearn]"', name="sklearn"
    )

from deccal.sklearn.estimators import DecisionCalibratedClassifier, DecisionCalibratedRegressor
from deccal.sklearn.scorer import GapScorer

__all__ = ["DecisionCalibratedClassifier", "DecisionCalibratedRegressor", "GapScorer"]
