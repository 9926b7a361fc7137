"""scikit-learn's own checks."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from deccal.sklearn import DecisionCalibratedClassifier, DecisionCalibratedRegressor

CHEAP = {"rounds": {"max": 0}}
ESTIMATORS = [
    DecisionCalibratedClassifier(cv=2, config=CHEAP),
    DecisionCalibratedRegressor(cv=2, config=CHEAP),
    DecisionCalibratedRegressor(cv=2, context=True, config={**CHEAP, "start": "as-given"}),
]
NOT_A_COUNT = (
    "A weight says how much a row matters, not how often it was seen. Repeated rows count as more "
    "evidence, and fall into different folds when the calibration makes its held-out choices."
)
EXEMPT = {
    "check_sample_weight_equivalence_on_dense_data": NOT_A_COUNT,
    "check_sample_weight_equivalence_on_sparse_data": NOT_A_COUNT,
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=lambda _: EXEMPT)
def test_scikit_learns_check(estimator, check):
    check(estimator)
