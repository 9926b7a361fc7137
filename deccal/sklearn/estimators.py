"""The two estimators."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils import Tags, assert_all_finite, check_array, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets

from deccal.core.arrays import Array
from deccal.core.domain import Labels
from deccal.core.errors import InputError, listed
from deccal.sklearn.wrapper import Wrapper


class DecisionCalibratedClassifier(ClassifierMixin, Wrapper):  # type: ignore[misc]
    """A classifier whose probabilities are decision calibrated.

    Args:
        estimator: A classifier with `predict_proba` or `decision_function`; by default, logistic
            regression. Wrap a trained one in `FrozenEstimator` to calibrate it on the rows given to `fit`.
        cv: A number of folds (5 by default), a splitter or a list of folds.
        context: Columns of `X` on which the repair may depend, by name or position; True for all. By default, none.
        config: A `deccal.Config`, a mapping of the same shape, or the path of a TOML file.
        registry: Where the config's names are looked up; by default, the installed plugins.
        n_jobs: How many folds are trained at once.
    """

    def predict_proba(self, X: object) -> Array:
        """The calibrated probabilities, in the order of `classes_`: (n, K)."""
        return self.forecast(X).probabilities()

    def predict(self, X: object) -> Labels:
        """The most probable class: (n,)."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if (own := get_tags(self._estimator()).classifier_tags) is not None:
            tags.classifier_tags.multi_class = own.multi_class
        return tags

    def _default(self) -> object:
        return LogisticRegression()

    def _targets(self, y: object, estimator: object) -> tuple[Labels, Labels]:
        labels = column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        classes = np.unique(labels)
        if isinstance(estimator, FrozenEstimator):
            seen, classes = classes.tolist(), np.asarray(estimator.classes_)
            if unknown := sorted(set(seen) - set(classes.tolist())):
                raise InputError(
                    f"y holds {listed(unknown)}, and the frozen estimator knows only {listed(classes.tolist())}. "
                    "Leave out those rows, or train it with them."
                )
        if len(classes) == 1:
            raise InputError(f"y holds only one class, {listed(classes.tolist())}. Give rows of two or more.")
        return labels, classes


class DecisionCalibratedRegressor(RegressorMixin, Wrapper):  # type: ignore[misc]
    """A regressor whose point predictions become decision calibrated distributions.

    `estimator` is a regressor, of one output or several; by default, ridge regression. The rest is as for
    `DecisionCalibratedClassifier`.
    """

    def predict(self, X: object) -> Array:
        """The calibrated mean: (n,), or (n, d) for several outputs."""
        return self.forecast(X).mean()

    def quantiles(self, X: object, levels: ArrayLike) -> Array:
        """The calibrated quantiles: (n, len(levels)), or (n, len(levels), d) for several outputs."""
        return self.forecast(X).quantiles(levels)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(self._estimator()).target_tags.multi_output
        return tags

    def _default(self) -> object:
        return Ridge()

    def _targets(self, y: object, estimator: object) -> tuple[Labels, None]:
        values = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        if values.ndim == 2 and values.shape[1] == 1:
            values = column_or_1d(values, warn=not get_tags(estimator).target_tags.multi_output)
        return values, None
