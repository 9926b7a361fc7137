"""Fitting the model of label sets, by penalised likelihood."""

from collections.abc import Mapping
from itertools import accumulate

import numpy as np
from attrs import frozen

from deccal.protocols import Array, State
from deccal_builtins.label_sets.cores import Cores, are_inside, cores_of
from deccal_builtins.label_sets.model import KNOTS, SUMMARIES, features_of, logits_of, softplus

_NOISE = np.array([-1.5, 0.0])  # where each level's b begins
_FEWEST_CASES = 10  # of a label, and of its absence. Weights on features that rest on fewer would show those rows
_STEPS = 60
_TOLERANCE = 1e-5  # of the penalised log loss, in one step
_BLOCK_CELLS = 2**18
_FARTHEST = 5.0  # standard deviations, for a feature
_RIDGES = {
    "line": 1.0,  # through the logits, which all labels share
    "curve": 6.0,  # and its bend at each knot
    "shifts": 10.0,  # of each label
    "slopes": 40.0,
    "shared": 30.0,  # what a summary or a covariate says of all labels alike
    "covariates": 300.0,  # and the most for what a covariate says of one
    "baseline": 0.1,  # what each label of a core takes off its log weight
    "baselines": 3.0,
    "cores": 3.0,  # each component's own log weight
    "by count": 1.0,  # and what its counts say of that
    "noise": 1.0,
    "gates": 10.0,  # what the summaries say of each level
}

Parameters = Mapping[str, Array]


@frozen(eq=False)
class _Block:
    """Some parameters: their penalty, and roughly the curvature of the log loss in each."""

    ridge: Array | float
    curvature: Array


def fit(probabilities: Array, covariates: Array, outcomes: Array, weights: Array, ridge: float) -> State:
    """The state that `mixture` takes.

    Args:
        probabilities: (n, L), as forecast.
        covariates: (n, c).
        outcomes: (n, L) zeros and ones.
        weights: (n,), with a mean of 1.
        ridge: The penalty on what the other labels' forecasts say of it.
    """
    from scipy.optimize import minimize

    problem = _Problem(probabilities, covariates, outcomes, weights, ridge)
    blocks = problem.blocks()
    ridges = np.concatenate([np.broadcast_to(each.ridge, each.curvature.shape).ravel() for each in blocks.values()])
    is_free = np.isfinite(ridges)
    ridges = ridges[is_free]
    # The search is in units of each parameter's standard error, which saves most of its steps.
    units = (np.concatenate([each.curvature.ravel() for each in blocks.values()])[is_free] + ridges) ** -0.5
    ends = list(accumulate(each.curvature.size for each in blocks.values()))

    def parameters(point: Array) -> Parameters:
        flat = np.zeros(len(is_free))
        flat[is_free] = point * units
        parts = zip(blocks.items(), np.split(flat, ends[:-1]), strict=True)
        return {name: part.reshape(block.curvature.shape) for (name, block), part in parts}

    def objective(point: Array) -> tuple[float, Array]:
        loss, slopes = problem.loss(parameters(point))
        pull = ridges * point * units
        flat = np.concatenate([slopes[name].ravel() for name in blocks])[is_free]
        return loss + float(pull @ (point * units)) / 2, (flat + pull) * units

    found = minimize(
        objective,
        np.zeros(len(units)),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _STEPS, "maxfun": 2 * _STEPS, "ftol": _TOLERANCE},
    )
    return problem.state(parameters(found.x))


class _Problem:
    """The rows, ready for the log loss. All parameters are 0 where the search begins. Arrays have rows last."""

    def __init__(self, probabilities: Array, covariates: Array, outcomes: Array, weights: Array, ridge: float) -> None:
        from scipy.sparse import csr_array

        logits = logits_of(probabilities)
        features = features_of(logits, covariates)
        self.centres = np.average(features, axis=0, weights=weights)
        spreads = np.sqrt(np.average((features - self.centres) ** 2, axis=0, weights=weights))
        self.spreads = np.maximum(spreads, 0.3)  # a feature that hardly varies must not be magnified
        self.leading = SUMMARIES + covariates.shape[1]
        self.ridge = ridge
        standardised = ((features - self.centres) / self.spreads).clip(-_FARTHEST, _FARTHEST)
        self.features = _rows_last(standardised if np.isfinite(ridge) else standardised[:, : self.leading])
        self.logits = _rows_last(logits)
        self.means = np.average(logits, axis=0, weights=weights)
        self.middle = float(np.average(logits, weights=weights[:, None] * outcomes + 1e-9))
        place = np.interp(logits.T, KNOTS, np.arange(len(KNOTS)))
        self.cells = np.ascontiguousarray(np.minimum(place.astype(np.intp), len(KNOTS) - 2))
        self.shares = np.ascontiguousarray(place - self.cells, np.float32)
        self.outcomes = _rows_last(outcomes)
        self.weights = weights
        self.cores = cores_of(outcomes, weights)
        self.sets = csr_array(self.cores.sets.astype(np.float32))
        self.inside = csr_array(are_inside(self.cores.sets, outcomes).T)
        self.sizes = outcomes.sum(axis=1)
        self.rates = (weights @ outcomes + 0.5) / (weights.sum() + 1)
        self.design, self.prior = _prior(self.cores, self.rates, logits, weights)

    def blocks(self) -> dict[str, _Block]:
        total = self.weights.sum()
        variances = self.rates * (1 - self.rates)
        by_label = total * variances
        whole = by_label.sum()
        cases = self.outcomes.sum(axis=1)
        is_known = np.minimum(cases, len(self.weights) - cases) >= _FEWEST_CASES
        by_feature = np.full(len(self.features), self.ridge)
        by_feature[SUMMARIES : self.leading] = min(self.ridge, _RIDGES["covariates"])
        at_knots = np.bincount(self.cells.ravel(), self.outcomes.ravel() / 2, len(KNOTS))
        levels = len(_NOISE) + 1
        by_core = np.tile(self.cores.exactly / levels + 1, (levels, 1))
        return {
            "line": _Block(_RIDGES["line"], np.array([whole, 2 * whole])),
            "curve": _Block(_RIDGES["curve"], np.asarray(at_knots, np.float64)),
            "shifts": _Block(_RIDGES["shifts"], by_label),
            "slopes": _Block(np.where(is_known, _RIDGES["slopes"], np.inf), 4 * by_label),
            "shared": _Block(_RIDGES["shared"], np.full(self.leading, whole)),
            "effects": _Block(
                np.where(is_known[:, None], by_feature, np.inf), np.outer(2 * by_label, np.ones(len(by_feature)))
            ),
            "baseline": _Block(_RIDGES["baseline"], np.array([whole / 2])),
            "baselines": _Block(_RIDGES["baselines"], by_label / 2),
            "cores": _Block(_RIDGES["cores"], by_core),
            "by count": _Block(_RIDGES["by count"], by_core @ self.design**2),
            "noise": _Block(_RIDGES["noise"], np.full(len(_NOISE), whole / levels)),
            "gates": _Block(_RIDGES["gates"], np.full((levels, SUMMARIES), total / 2 / levels)),
        }

    def _log_weights(self, at: Parameters) -> Array:
        """θ: (V, K)."""
        baselines = self.sets @ (at["baseline"] + at["baselines"])
        return np.asarray(self.prior + at["cores"] + at["by count"] @ self.design.T - baselines)

    def _linear(self, at: Parameters) -> tuple[Array, Array, Array, Array]:
        """The curve at the knots; and each label's slope on its logit, its shift, and its weights on the features."""
        curve = KNOTS + at["curve"] + at["line"][0] + at["line"][1] * (KNOTS - self.middle)
        effects = at["effects"].copy()
        effects[:, : self.leading] += at["shared"]
        return curve, at["slopes"], at["shifts"] - at["slopes"] * self.means, effects

    def loss(self, at: Parameters) -> tuple[float, Parameters]:
        """The weighted sum of −log P(y), and its slopes."""
        curve, slopes, shifts, effects = (each.astype(np.float32) for each in self._linear(at))
        repaired = curve[self.cells] + np.diff(curve)[self.cells] * self.shares
        repaired += slopes[:, None] * self.logits + shifts[:, None] + effects @ self.features
        log_weights = self._log_weights(at)
        noise = _NOISE + at["noise"]
        gates = at["gates"] @ self.features[:SUMMARIES]
        expected = _expected(self, repaired, log_weights, noise, gates)
        observed = _observed(self, repaired, log_weights, noise, gates)
        errors = (expected.labels - observed.labels) * self.weights.astype(np.float32)
        by_core = expected.cores - observed.cores
        by_label = errors.sum(axis=1, dtype=np.float64)
        upper = np.bincount(self.cells.ravel(), (errors * self.shares).ravel(), len(KNOTS))
        by_knot = np.bincount(self.cells.ravel(), errors.ravel(), len(KNOTS)) - upper + np.roll(upper, 1)
        by_feature = errors @ self.features.T
        baselines = -(by_core.sum(axis=0) @ self.cores.sets)
        return float(self.weights @ (expected.log_mass - observed.log_mass)), {
            "line": np.array([by_knot.sum(), by_knot @ (KNOTS - self.middle)]),
            "curve": by_knot,
            "shifts": by_label,
            "slopes": np.vecdot(errors, self.logits) - by_label * self.means,
            "shared": by_feature[:, : self.leading].sum(axis=0),
            "effects": by_feature,
            "baseline": baselines.sum(keepdims=True),
            "baselines": baselines,
            "cores": by_core,
            "by count": by_core @ self.design,
            "noise": expected.others - observed.others,
            "gates": (expected.levels - observed.levels) * self.weights @ self.features[:SUMMARIES].T,
        }

    def state(self, at: Parameters) -> State:
        """For features as they come, and not standardised."""
        curve, slopes, shifts, effects = self._linear(at)
        effects = effects / self.spreads[: len(self.features)]
        gates = at["gates"] / self.spreads[:SUMMARIES]
        return {
            "lowest": self.centres - _FARTHEST * self.spreads,
            "highest": self.centres + _FARTHEST * self.spreads,
            "curve": curve,
            "slopes": slopes,
            "shifts": shifts - effects @ self.centres[: len(self.features)],
            "effects": effects.T,
            "cores": self.cores.sets.astype(np.uint8),
            "log weights": self._log_weights(at) - (gates @ self.centres[:SUMMARIES])[:, None],
            "noise": _NOISE + at["noise"],
            "gates": gates,
        }


def _rows_last(table: Array) -> Array:
    """In single precision, which halves the time."""
    return np.ascontiguousarray(table.T, np.float32)


def _prior(cores: Cores, rates: Array, logits: Array, weights: Array) -> tuple[Array, Array]:
    """What a core's weight may depend on, (K, 4); and θ for a forecast that is true of each label, (V, K)."""
    sizes = cores.sets.sum(axis=1)
    design = np.column_stack([np.ones(len(sizes)), np.log1p(cores.exactly), np.log1p(cores.within), sizes == 0])
    design[:, 1:3] -= np.average(design[:, 1:3], axis=0, weights=cores.exactly + 1)
    rest = max(weights.sum() - cores.exactly.sum(), 1.0)
    spread = (cores.within + 1) / (cores.within + 1).sum()
    masses = np.array([cores.exactly + 0.1, rest * spread / 2, rest * (spread / 10 + (sizes == 0)) / 2])
    free = [np.average(softplus(logits + each).sum(axis=1), weights=weights) for each in _NOISE]
    return design, np.log(masses) - cores.sets @ np.log(rates / (1 - rates)) - np.r_[0, free][:, None]


@frozen(eq=False)
class _Moments:
    """The log of a sum over label sets and components, and its slopes."""

    log_mass: Array  # (n,)
    labels: Array  # (L, n)
    levels: Array  # (V, n)
    cores: Array  # (V, K), summed over the weighted rows
    others: Array  # (V − 1,): the labels beside the core, likewise


def _observed(problem: _Problem, repaired: Array, log_weights: Array, noise: Array, gates: Array) -> _Moments:
    """Over the components that could have given each row's outcome."""
    inside = problem.inside
    row = np.repeat(np.arange(inside.shape[0]), np.diff(inside.indptr))
    extra = problem.sizes[row] - problem.cores.sets.sum(axis=1)[inside.indices]
    scores = log_weights[:, inside.indices] + gates[:, row]
    scores[0, extra > 0] = -np.inf
    scores[1:] += noise[:, None] * extra
    firsts = inside.indptr[:-1]  # every row has the empty core
    top = np.maximum.reduceat(scores.max(axis=0), firsts)
    shares = np.exp(scores - top[row])
    levels = np.add.reduceat(shares, firsts, axis=1)
    total = levels.sum(axis=0)
    shares *= (problem.weights / total)[row]
    cores = np.array([np.bincount(inside.indices, each, log_weights.shape[1]) for each in shares], np.float64)
    log_mass = top + np.log(total) + (problem.outcomes * repaired).sum(axis=0, dtype=np.float64)
    return _Moments(log_mass, problem.outcomes, levels / total, cores, shares[1:] @ extra)


def _expected(problem: _Problem, repaired: Array, log_weights: Array, noise: Array, gates: Array) -> _Moments:
    """Over all components and all outcomes, a block of rows at a time."""
    count = repaired.shape[1]
    log_mass = np.empty(count)
    labels = np.empty_like(repaired)
    levels = np.empty(gates.shape)
    cores = np.zeros(log_weights.shape)
    others = np.zeros(len(noise))
    size = max(1, _BLOCK_CELLS // log_weights.size)
    for first in range(0, count, size):
        rows = slice(first, first + size)
        logits = np.ascontiguousarray(repaired[:, rows])
        weights = problem.weights[rows].astype(np.float32)
        frees = [np.zeros_like(logits), *(softplus(logits + float(each)) for each in noise)]
        shares = np.array([problem.sets @ (logits - free) for free in frees])
        shares += log_weights.astype(np.float32)[..., None]
        shares += (np.array([free.sum(axis=0) for free in frees]) + gates[:, rows]).astype(np.float32)[:, None]
        top = shares.max(axis=(0, 1))
        shares -= top
        np.exp(np.maximum(shares, -40, out=shares), out=shares)  # smaller numbers are slow, and count for nothing
        by_level = shares.sum(axis=1)
        total = by_level.sum(axis=0)
        log_mass[rows] = top + np.log(total, dtype=np.float64)
        levels[:, rows] = by_level / total
        cores += shares @ (weights / total)
        in_core = [problem.sets.T @ each for each in shares]
        beside = [(mass - own) * -np.expm1(-free) for mass, own, free in zip(by_level, in_core, frees, strict=True)]
        labels[:, rows] = (sum(in_core) + sum(beside[1:])) / total
        others += [each.sum(axis=0) @ (weights / total) for each in beside[1:]]
    return _Moments(log_mass, labels, levels, cores, others)
