"""The audit's gap, as a scorer."""

import numpy as np
from attrs import frozen
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core import inputs
from deccal.evaluation.auditing.audit import audit
from deccal.forecasts.forecast import Forecast
from deccal.sklearn.responses import as_forecast, gives_margins, response
from deccal.sklearn.wrapper import Wrapper


@frozen(kw_only=True, eq=False)
class GapScorer:
    """Minus the gap that `deccal.audit` finds, so that greater is better. Pass it as `scoring`.

    It scores any classifier or regressor. A forecast that says little can have a small gap, so
    choose between estimators by a proper score, and use this one beside it.

    Attributes:
        config: The audit's config: a `deccal.Config`, a mapping of the same shape, or the path of a TOML file.
        registry: Where the config's names are looked up; by default, the installed plugins.

    Example:
        >>> cross_validate(estimator, X, y, scoring={"gap": GapScorer(), "log loss": "neg_log_loss"})
    """

    config: ConfigLike = None
    registry: Registry | None = None

    def __call__(self, estimator: object, X: object, y: object, sample_weight: object = None) -> float:
        forecast = _forecast(estimator, X)
        outcomes = inputs.array_of(y, "y")
        weights = None if sample_weight is None else inputs.numbers(sample_weight, "sample_weight")
        return -audit(forecast, outcomes, weights=weights, config=self.config, registry=self.registry).gap

    def get_metadata_routing(self) -> object:
        """Under metadata routing, the scorer always asks for `sample_weight`."""
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """Without routing, a search asks this of each of its scorers."""
        return True


def _forecast(estimator: BaseEstimator, X: object) -> Forecast:
    """Look inside pipelines and searches, whose `predict` would give only a distribution's mean."""
    if isinstance(estimator, Wrapper):
        return estimator.forecast(X)
    if is_classifier(estimator):
        classes = np.asarray(estimator.classes_)
        margins = gives_margins(estimator)
        return as_forecast(response(estimator, X, classes, margins), classes, 1.0 if margins else None)
    if isinstance(estimator, Pipeline):
        return _forecast(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    if hasattr(estimator, "best_estimator_"):
        return _forecast(estimator.best_estimator_, X)
    return as_forecast(response(estimator, X, None, False), None, None)
