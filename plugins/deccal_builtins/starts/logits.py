"""Temperature scaling with a floor, then matrix scaling with a ridge."""

import numpy as np

from deccal.protocols import Array, Indices, State, at_most, effective_weights, softmax

_LEAST = 1e-12
_SHALLOW = 3.0  # log odds within which a probability's depth is much like its log
_MATRIX_CLASSES = 200  # beyond this, only the diagonal is fitted
_CELLS = 300_000  # four parameters need no more
_FEWEST_ROWS = 2000


def fit(probabilities: Array, labels: Indices, weights: Array, ridge: float) -> State:
    """Fit both steps on log loss.

    First z = τ · log(p + floor) + γ · p − δ · log(1 − log p / 3), centred. Then the logits are z (I + D + W) + b,
    with D diagonal, and a ridge on b, D and W. See Guo, Pleiss, Sun and Weinberger (2017), "On calibration of modern
    neural networks".

    Args:
        probabilities: (n, K).
        labels: The classes that happened, as codes, (n,).
        weights: (n,).
        ridge: The penalty on the second step, which `inf` leaves out.
    """
    some = at_most(max(_FEWEST_ROWS, _CELLS // probabilities.shape[1]), len(labels))
    state = {"temperature": _fit_temperature(np.maximum(probabilities[some], 0), labels[some], weights[some])}
    if np.isfinite(ridge):
        effective = effective_weights(weights)
        state |= _fit_matrix(_features(state, probabilities), labels, effective, ridge)
    return state


def apply(state: State, probabilities: Array) -> Array:
    """The repaired probabilities, none of which is 0: (n, K) twice."""
    scaled = softmax(_adjusted(_features(state, probabilities), state)) + _LEAST
    return np.asarray(scaled / scaled.sum(axis=1, keepdims=True))


def _features(state: State, probabilities: Array) -> Array:
    sharpness, floor = np.exp(state["temperature"][:2])
    bend = state["temperature"][2]
    logits = sharpness * np.log(np.maximum(probabilities, 0) + floor) + bend * probabilities
    for depth in state["temperature"][3:]:  # which format 1 lacks
        logits += depth * _depths(probabilities)
    return np.asarray(logits - logits.sum(axis=1, keepdims=True) / logits.shape[1])


def _depths(probabilities: Array) -> Array:
    """Tells 1e-20 from 1e-200, as a floor cannot, while it gives neither much weight."""
    return np.asarray(-np.log1p(-np.log(np.minimum(np.maximum(probabilities, 1e-300), 1)) / _SHALLOW))


def _adjusted(features: Array, state: State) -> Array:
    if "bias" not in state:
        return features
    adjusted = features * (1 + state["diagonal"]) + state["bias"]
    return np.asarray(adjusted + features @ state["matrix"] if state["matrix"].size else adjusted)


def _loss_and_slopes(logits: Array, labels: Indices, weights: Array) -> tuple[float, Array]:
    """The weighted sum of log losses, and its gradient in the logits."""
    rows = np.arange(len(labels))
    logits = logits - logits.max(axis=1, keepdims=True)
    slopes = np.exp(np.maximum(logits, -40))
    totals = slopes.sum(axis=1)
    slopes *= (weights / totals)[:, None]
    slopes[rows, labels] -= weights
    return float(np.sum(weights * (np.log(totals) - logits[rows, labels]), dtype=np.float64)), slopes


def _fit_temperature(probabilities: Array, labels: Indices, weights: Array) -> Array:
    """The logs of τ and of the floor, γ and δ."""
    from scipy.optimize import minimize

    depths = _depths(probabilities)

    def objective(logs: Array) -> tuple[float, Array]:
        sharpness, floor = np.exp(logs[:2])
        bend, depth = logs[2:]
        lifted = probabilities + floor
        logits = sharpness * np.log(lifted)
        loss, slopes = _loss_and_slopes(logits + bend * probabilities + depth * depths, labels, weights)
        by_floor = sharpness * np.vdot(slopes, floor / lifted)
        # A weak penalty towards τ = 1 and γ = δ = 0 keeps a forecast with no mistakes yet from becoming certain.
        gradient = np.array(
            [
                np.vdot(slopes, logits) + logs[0],
                by_floor,
                np.vdot(slopes, probabilities) + 4 * bend,
                np.vdot(slopes, depths) + depth,
            ]
        )
        return (loss + logs[0] ** 2 / 2 + 2 * bend**2 + depth**2 / 2) / len(labels), gradient / len(labels)

    top = np.log(1 / probabilities.shape[1])
    starts = [((0, top - 4, 0, 0), (-30, top + 1))]
    if ((probabilities > 0) & (probabilities < _LEAST)).mean() > 0.01:  # huge logits, whose order a floor would erase
        starts.append(((-2, -600, 0, 0), (-600, -600)))
    found = [
        minimize(objective, start, jac=True, method="L-BFGS-B", bounds=[(-6, 4), floors, (-20, 20), (0, 20)], tol=1e-6)
        for start, floors in starts
    ]
    return np.asarray(min(found, key=lambda each: each.fun).x)


def _fit_matrix(features: Array, labels: Indices, weights: Array, ridge: float) -> State:
    """Off the diagonal the ridge is K times heavier, since there are K times as many entries."""
    from scipy.optimize import minimize

    count = features.shape[1]
    width = count if count <= _MATRIX_CLASSES else 0
    features = features.astype(np.float32)
    weights = weights.astype(np.float32)
    size = float(np.mean(features**2)) + 1e-12
    penalty = ridge * np.r_[np.full(count, 5.0), np.full(count, 10 * size), np.full(count * width, 10 * size * count)]
    # Steps are taken in units of each parameter's own curvature.
    variance = softmax(features)
    variance *= (1 - variance) * weights[:, None]
    curvature = np.r_[
        variance.sum(axis=0), (variance * features**2).sum(axis=0), ((features**2).T @ variance[:, :width]).ravel()
    ]
    units = 1 / np.sqrt(curvature + penalty)

    def unpacked(flat: Array) -> State:
        return {
            "bias": flat[:count],
            "diagonal": flat[count : 2 * count],
            "matrix": flat[2 * count :].reshape(count, width),
        }

    def objective(steps: Array) -> tuple[float, Array]:
        flat = steps * units
        loss, slopes = _loss_and_slopes(_adjusted(features, unpacked(flat.astype(np.float32))), labels, weights)
        gradient = np.r_[
            slopes.sum(axis=0), np.einsum("nk,nk->k", slopes, features), (features.T @ slopes[:, :width]).ravel()
        ]
        return loss + float(penalty @ flat**2) / 2, (gradient + penalty * flat) * units

    found = minimize(objective, np.zeros(len(units)), jac=True, method="L-BFGS-B", tol=1e-5, options={"maxiter": 60})
    return unpacked(found.x * units)
