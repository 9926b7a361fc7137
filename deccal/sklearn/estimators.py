"""The two estimators."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils import Tags, assert_all_finite, check_array, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets

from deccal.core.arrays import Array
from deccal.core.domain import LabelArray
from deccal.core.errors import InputError, listed
from deccal.sklearn.wrapper import Wrapper


class DecisionCalibratedClassifier(ClassifierMixin, Wrapper):  # type: ignore[misc]
    """A classifier whose probabilities are decision calibrated.

    `fit` passes the estimator's out-of-fold probabilities p to `deccal.calibrate`, which seeks q such that
    E[ℓ(δ(q), y)] = E[Σₖ qₖ ℓ(δ(q), k)] for each loss ℓ and decision rule δ in the auditor's family. Margins become
    probabilities by a softmax.

    Reference: Tang, Wu, Wu and Zhang, "Dimension-Free Decision Calibration for Nonlinear Loss Functions" (ICLR 2026,
    arXiv 2504.15615).

    Args:
        estimator: A classifier with `predict_proba` or `decision_function`; by default, logistic
            regression. Wrap a trained one in `FrozenEstimator` to calibrate it on the rows given to `fit`.
        cv: A number of folds (5 by default), a splitter or a list of folds.
        context: Columns of `X` on which the calibration may depend, by name or position; True for all.
            By default, none.
        losses: The decision makers who matter, as for `deccal.calibrate`.
        config: A `deccal.Config`, a mapping of the same shape, or the path of a TOML file.
        registry: Where the config's names are looked up; by default, the installed plugins.
        n_jobs: How many folds are trained at once.

    Example:
        >>> classifier = DecisionCalibratedClassifier(GaussianNB()).fit(X, y)
        >>> probabilities = classifier.predict_proba(X_new)
    """

    def predict_proba(self, X: object) -> Array:
        """The calibrated probabilities, in the order of `classes_`: (n, K)."""
        return self.forecast(X).probabilities()

    def predict(self, X: object) -> LabelArray:
        """The most probable class: (n,)."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        wrapped = get_tags(self._estimator()).classifier_tags
        if wrapped is not None:
            tags.classifier_tags.multi_class = wrapped.multi_class
        return tags

    def _default(self) -> object:
        return LogisticRegression()

    def _targets(self, y: object, estimator: object) -> tuple[LabelArray, LabelArray]:
        labels = column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        classes = np.unique(labels)
        if isinstance(estimator, FrozenEstimator):
            seen = classes.tolist()
            classes = np.asarray(estimator.classes_)
            unknown = sorted(set(seen) - set(classes.tolist()))
            if unknown:
                raise InputError(
                    f"y holds {listed(unknown)}, and the frozen estimator knows only {listed(classes.tolist())}. "
                    "Leave out those rows, or train it with them."
                )
        if len(classes) == 1:
            raise InputError(f"y holds only one class, {listed(classes.tolist())}. Give rows of two or more.")
        return labels, classes


class DecisionCalibratedRegressor(RegressorMixin, Wrapper):  # type: ignore[misc]
    """A regressor whose point predictions become decision calibrated distributions.

    `fit` passes the estimator's out-of-fold predictions to `deccal.calibrate`, which seeks distributions q such that
    E[ℓ(δ(q), y)] = E[∫ ℓ(δ(q), z) dq(z)] for each loss ℓ and decision rule δ in the auditor's family.

    Reference: Tang, Wu, Wu and Zhang, "Dimension-Free Decision Calibration for Nonlinear Loss Functions" (ICLR 2026,
    arXiv 2504.15615).

    `estimator` is a regressor, of one output or several; by default, ridge regression. The other parameters are as
    for `DecisionCalibratedClassifier`.

    Example:
        >>> regressor = DecisionCalibratedRegressor(LinearRegression()).fit(X, y)
        >>> intervals = regressor.quantiles(X_new, [0.05, 0.95])
    """

    def predict(self, X: object) -> Array:
        """The calibrated mean: (n,), or (n, d) for several outputs."""
        return self.forecast(X).mean()

    def quantiles(self, X: object, levels: ArrayLike) -> Array:
        """The calibrated quantiles.

        Args:
            X: n rows of whatever the estimator takes.
            levels: Probabilities between 0 and 1.

        Returns:
            An array of shape (n, len(levels)), or (n, len(levels), d) for several outputs.
        """
        return self.forecast(X).quantiles(levels)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(self._estimator()).target_tags.multi_output
        return tags

    def _default(self) -> object:
        return Ridge()

    def _targets(self, y: object, estimator: object) -> tuple[LabelArray, None]:
        values = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        if values.ndim == 2 and values.shape[1] == 1:
            values = column_or_1d(values, warn=not get_tags(estimator).target_tags.multi_output)
        return values, None
