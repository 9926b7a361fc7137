"""What the classifier and the regressor share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral
from types import MappingProxyType
from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, TimeSeriesSplit, check_cv
from sklearn.utils import Tags, check_consistent_length, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object, process_routing
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core import inputs
from deccal.core.arrays import Array, Indices
from deccal.core.domain import LabelArray
from deccal.core.errors import InputError, warn
from deccal.data.reading import read_batch
from deccal.deciding.losses import Loss
from deccal.evaluation.decision_makers import named_makers
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import label_rows
from deccal.models.calibrate import calibrate
from deccal.models.model import Model
from deccal.sklearn.columns import Positions, context_positions, has_names, select_context
from deccal.sklearn.folds import Fold, is_forward_chaining, out_of_fold
from deccal.sklearn.responses import as_forecast, gives_margins, margin_unit, response
from sklearn import get_config

_Params = Mapping[str, object]


class Wrapper(MetaEstimatorMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """Trains an estimator, and calibrates its out-of-fold forecasts with `deccal.calibrate`."""

    estimator_: BaseEstimator
    """The estimator, trained on all rows."""
    model_: Model
    """The calibration of its forecasts."""
    # Pickles of earlier releases lack some of these.
    context: bool | Sequence[str | int] | None = None
    losses: Loss | Sequence[Loss] | None = None
    _context_places: Positions = MappingProxyType({})
    _context_by_name = False
    _margin_unit: float | None = None  # None takes a plain softmax of margins

    def __init__(
        self,
        estimator: object = None,
        *,
        cv: object = None,
        context: bool | Sequence[str | int] | None = None,
        losses: Loss | Sequence[Loss] | None = None,
        config: ConfigLike = None,
        registry: Registry | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.context = context
        self.losses = losses
        self.config = config
        self.registry = registry
        self.n_jobs = n_jobs

    # Like a group splitter, this asks for groups unless it is told not to.
    __metadata_request__fit: ClassVar[_Params] = {"groups": True}

    @abstractmethod
    def _default(self) -> object:
        """The estimator that is wrapped if none is given."""

    @abstractmethod
    def _targets(self, y: object, estimator: object) -> tuple[LabelArray, LabelArray | None]:
        """The checked outcomes, and their classes if they have any."""

    def fit(self, X: object, y: object, sample_weight: object = None, groups: object = None, **params: object) -> Self:
        """Train the estimator, and calibrate its out-of-fold forecasts. A frozen one is only calibrated.

        Args:
            X: Whatever the estimator takes.
            y: The outcomes.
            sample_weight: How much each row counts, in the estimator and in the calibration.
            groups: Labels of related rows, which are never split between training and testing.
            **params: For the estimator's `fit`, or for whatever requests them under metadata routing.

        Returns:
            This estimator, with `estimator_` and `model_` set.
        """
        estimator = self._estimator()
        self._check_arguments(estimator, y)
        outcomes, classes = self._targets(y, estimator)
        weights = None if sample_weight is None else _checked_weights(sample_weight)
        X, outcomes = indexable(X, outcomes)
        check_consistent_length(outcomes, weights, groups)
        for_fit, for_split = self._routed(weights, groups, params)
        positions = context_positions(self.context, X)
        by_name = has_names(X)
        if isinstance(estimator, FrozenEstimator):
            rows = np.arange(len(outcomes))
            values = response(estimator, X, classes, gives_margins(estimator))
            ordered = isinstance(self.cv, TimeSeriesSplit)
        else:
            folds = self._folds(X, outcomes, groups, for_split)
            # First, so that bad input meets the estimator's own checks whole.
            estimator = clone(estimator)
            estimator.fit(X, outcomes, **for_fit)
            respond = partial(response, classes=classes, margins=gives_margins(estimator))
            rows, values = out_of_fold(estimator, X, outcomes, respond, folds, for_fit, self.n_jobs)
            ordered = is_forward_chaining(folds)
        groups = for_split.get("groups", groups)
        unit = margin_unit(values) if classes is not None and gives_margins(estimator) else None
        raw = as_forecast(values, classes, unit)
        self.model_ = calibrate(
            raw,
            outcomes[rows],
            losses=self._losses_of(raw, outcomes, rows),
            context=select_context(X, positions, by_name, rows),
            weights=None if weights is None else weights[rows],
            time=rows if ordered else None,
            groups=None if groups is None else inputs.array_of(groups, "groups")[rows],
            config=self.config,
            registry=self.registry,
        )
        self.estimator_ = estimator
        self._margin_unit = unit
        self._context_places = positions
        self._context_by_name = by_name
        if classes is not None:
            self.classes_ = classes
        return self

    def forecast(self, X: object) -> Forecast:
        """The calibrated forecast of each row. Keep it to ask several things of the same rows.

        Args:
            X: n rows of whatever the estimator takes.

        Example:
            >>> forecast = regressor.forecast(X)
            >>> low, high = forecast.quantiles([0.05, 0.95]).T
        """
        raw = self.raw_forecast(X)
        return self.model_.predict(raw, context=self.context_of(X))

    def context_of(self, X: object) -> dict[str, object] | None:
        """The columns that serve as context, for `model_.predict` and `model_.audit`; None if there are none."""
        check_is_fitted(self, "model_")
        return select_context(X, self._context_places, self._context_by_name)

    def raw_forecast(self, X: object) -> Forecast:
        """The estimator's own forecast, for `model_.predict` with a `prevalence`, or for `model_.audit`."""
        check_is_fitted(self, "model_")
        classes = getattr(self, "classes_", None)
        unit = self._margin_unit
        forecast = as_forecast(response(self.estimator_, X, classes, unit is not None), classes, unit)
        label_rows(forecast, X)
        return forecast

    def expected_loss(self, X: object, loss: Loss) -> Array:
        """The loss promised for each action.

        Args:
            X: n rows of whatever the estimator takes.
            loss: The decision maker's loss.

        Returns:
            An array of shape (n, len(actions)).
        """
        return self.forecast(X).expected_loss(loss)

    def decide(self, X: object, loss: Loss) -> LabelArray:
        """The action of least expected loss.

        Args:
            X: n rows of whatever the estimator takes.
            loss: The decision maker's loss.

        Returns:
            An array of shape (n,).

        Example:
            >>> orders = regressor.decide(X, deccal.loss("newsvendor", under=4, over=1))
        """
        return self.forecast(X).decide(loss)

    @property
    def n_features_in_(self) -> int:
        """The number of features that the estimator was trained on."""
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> LabelArray:
        """Their names, if they had any."""
        return np.asarray(self.estimator_.feature_names_in_)

    def get_metadata_routing(self) -> object:
        """Where the arguments of `fit` go under metadata routing."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        estimator = self._estimator()
        if not isinstance(estimator, FrozenEstimator):
            router.add(estimator=estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
        return router.add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        wrapped = get_tags(self._estimator())
        tags.input_tags = wrapped.input_tags
        tags.non_deterministic = wrapped.non_deterministic
        tags.target_tags.positive_only = wrapped.target_tags.positive_only
        return tags

    def _losses_of(self, raw: Forecast, outcomes: LabelArray, rows: Indices) -> list[Loss]:
        """With any costs of just the `rows` that have a forecast, in their order."""
        if self.losses is None:
            return []
        makers = named_makers(self.losses, read_batch(raw, outcomes[rows]))
        for each in makers:
            each.require_rows(len(outcomes), None)
        return [each.take(rows) for each in makers]

    def _estimator(self) -> BaseEstimator:
        if self.estimator is not None:
            return self.estimator
        default: BaseEstimator = self._default()
        return default.set_fit_request(sample_weight=True) if _is_routing() else default

    def _check_arguments(self, estimator: object, y: object) -> None:
        name = type(self).__name__
        if not hasattr(estimator, "fit") or isinstance(estimator, type):
            raise InputError(f"{name} wraps an estimator, not {estimator!r:.60}. Pass one such as {self._default()}.")
        if y is None:
            raise InputError(f"{name} requires y to be passed, but the target y is None.")

    def _routed(self, weights: Array | None, groups: object, params: _Params) -> tuple[_Params, _Params]:
        """The arguments of the estimator's `fit`, and of the splitter's `split`."""
        estimator = self._estimator()
        frozen = isinstance(estimator, FrozenEstimator)
        if _is_routing():
            given = {"sample_weight": weights, "groups": groups, **params}
            given = {name: value for name, value in given.items() if value is not None}
            routed = process_routing(self, "fit", **given)
            return {} if frozen else routed["estimator"]["fit"], routed["splitter"]["split"]
        for_fit = dict(params)
        if weights is not None and not frozen:
            if has_fit_parameter(estimator, "sample_weight"):
                for_fit["sample_weight"] = weights
            elif not any(name.endswith("__sample_weight") for name in params):
                warn(
                    f"{type(estimator).__name__}.fit takes no sample_weight, so only the calibration is "
                    "weighted. For a pipeline, pass STEP__sample_weight too, or turn on metadata routing.",
                    code="unweighted-estimator",
                )
        # scikit-learn's own splitters warn of groups that they do not use; others may well use them.
        declares = hasattr(self.cv, "get_metadata_routing")
        wanted = not declares or get_routing_for_object(self.cv).consumes("split", ["groups"])
        return for_fit, {"groups": groups} if groups is not None and wanted else {}

    def _folds(self, X: object, y: LabelArray, groups: object, params: _Params) -> list[Fold]:
        """The training and test rows of each fold. A number of folds keeps `groups` whole."""
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        if groups is not None and isinstance(self.cv, Integral | None):
            grouped = StratifiedGroupKFold if is_classifier(self) else GroupKFold
            splitter = grouped(splitter.n_splits)
            params = {"groups": groups}
        rows = np.arange(len(y))  # a fold may come as a mask
        return [(rows[train], rows[test]) for train, test in splitter.split(X, y, **params)]


def _is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def _checked_weights(given: object) -> Array:
    weights = inputs.numbers(given, "sample_weight")
    if weights.ndim != 1 or not (weights >= 0).all() or not weights.any():
        raise InputError("sample_weight must be one weight of zero or more for each row, and not all zero.")
    return weights
