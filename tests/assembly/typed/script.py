"""What a user might write. It must pass `mypy --strict` with no casts, and run."""

from pathlib import Path

import numpy as np
from attrs import frozen
from numpy.typing import NDArray
from scipy import stats

import deccal
from deccal.protocols import Array
from deccal.testing import check_feature_map

rng = np.random.default_rng(0)
said = rng.uniform(5, 10, 100)
demand = said + 2 + rng.standard_normal(100)
orders = np.arange(20.0)


def shortfall(outcomes: NDArray[np.float64], under: NDArray[np.float64]) -> NDArray[np.float64]:
    short = outcomes[:, None] - orders
    return np.maximum(under[:, None] * short, -short)


@frozen
class Bell(deccal.Kernel):
    width: float = 2.0

    def gram(self, a: Array, b: Array) -> Array:
        return np.asarray(np.exp(-((a[:, None] - b) ** 2).sum(axis=2) / self.width**2))


check_feature_map(Bell(), outcomes=demand)
registry = deccal.Registry()
registry.feature_maps.add("bell", Bell)

squared = deccal.Loss(orders, lambda y: (y[:, None] - orders) ** 2)
by_row = deccal.Loss(range(20), shortfall, parameters={"under": rng.uniform(1, 4, 100)}, name="stock")
newsvendor = deccal.loss("newsvendor", under=4, over=1)

forecast = deccal.Parametric(stats.norm(said, 1.0))
config = deccal.Config(feature_map=Bell(width=3, rank=16), auditor={"restarts": 1}, start="local", rounds={"max": 1})
model = deccal.calibrate(forecast, demand, config=config, registry=registry, progress=lambda step: None)
model.save(Path("model"))
calibrated = deccal.load("model", registry=registry).predict(forecast)

promised: float = calibrated.expected_loss(squared).min(axis=1).mean()
left_over: float = np.maximum(calibrated.decide(by_row) - demand, 0).mean()
total: float = calibrated.decide(newsvendor).sum()
covered: float = float((demand <= calibrated.quantiles([0.1, 0.9])[:, 1]).mean())
spread = (calibrated[:10].sample(5, seed=1) - calibrated[:10].mean()[:, None]).std()
chances: NDArray[np.float64] = calibrated[said > 7].cdf(9.0)

settings = {"seed": 1, "feature_map": {"name": "min", "knots": 16}}
report = deccal.audit(deccal.Point(said.tolist()), demand, [squared, newsvendor], config=settings)
low, high = report.interval
if report.miscalibrated and report.p_value < 0.05:
    print(f"{report.gap:.3f} from {low:.3f} to {high:.3f}", model.summary.rounds + 1)

labels = ["ill" if each > 9.5 else "well" for each in demand]
risks = deccal.Probabilities(np.c_[said / 20, 1 - said / 20], classes=["ill", "well"])
clinic = deccal.calibrate(risks, labels, config={"rounds": {"max": 0}})
costs = deccal.Loss.from_matrix({"treat": {"ill": 0, "well": 1}, "wait": {"ill": 9, "well": 0}})
mix = {"ill": 0.1, "well": 0.9}
treated: int = int((clinic.predict(risks, prevalence=mix).decide(costs) == "treat").sum())
shares: NDArray[np.float64] = clinic.predict(risks, prevalence="estimate").probabilities()

try:
    deccal.calibrate(risks, labels, config="absent.toml")
except deccal.DeccalError as error:
    print(error)
