"""Experiment 4: a forecast whose mean is repaired still misleads decision makers with nonlinear losses."""

import warnings

import numpy as np
from common import COLOURS, panels, row, save

import deccal

TASTES = np.array([[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]])
AGENTS = {
    "Linear": deccal.Loss(range(3), lambda y: -y @ TASTES.T),
    "Cobb-Douglas": deccal.Loss(range(3), lambda y: -np.exp(y @ TASTES.T)),
    "Newsvendor, 4:1": deccal.loss("newsvendor", under=4, over=1, actions=np.linspace(-1, 1, 41).tolist()),
}


def in_disc(shape, rng):
    angle = rng.uniform(0, 2 * np.pi, shape)
    return np.sqrt(rng.uniform(size=shape))[..., None] * np.stack([np.cos(angle), np.sin(angle)], axis=-1)


def draw(n, rng):
    """Members (n, 10, 2) and outcomes (n, 2) in the unit ball. The members are low, with a third of the spread."""
    signal = 0.3 * in_disc(n, rng)
    return signal[:, None] - 0.12 + 0.23 * in_disc((n, 10), rng), signal + 0.7 * in_disc(n, rng)


def misestimate(forecast, outcomes, loss):
    """Realised minus promised loss at the best response, and the half-width of its 95% interval."""
    promised = forecast.expected_loss(loss)
    errors = (loss.function(outcomes) - promised)[np.arange(len(outcomes)), promised.argmin(axis=1)]
    return errors.mean(), 1.96 * errors.std() / np.sqrt(len(errors))


def main():
    rng = np.random.default_rng(0)
    (members, outcomes) = draw(10_000, rng)
    (new, new_outcomes) = draw(20_000, rng)
    raw = deccal.Samples(new)

    def calibrated(kernel):
        config = {"feature_map": kernel, "start": "as-given", "outcome": {"infer": False}, "rounds": {"max": 25}}
        model = deccal.calibrate(deccal.Samples(members), outcomes, config=config)
        print(kernel["name"], model.summary.rounds, "rounds")
        return model.predict(raw)

    shift = calibrated({"name": "linear", "scaled": False}).mean() - raw.mean()
    forecasts = {
        "as given": raw,
        "mean repaired": deccal.Samples(new + shift[:, None]),
        "exponential kernel": calibrated({"name": "exponential", "scaled": False}),
        "energy kernel": calibrated({"name": "energy"}),
    }
    warnings.simplefilter("always", deccal.DeccalWarning)
    found = np.array([[misestimate(f, new_outcomes, loss) for loss in AGENTS.values()] for f in forecasts.values()])
    row("forecast", *AGENTS)
    for name, own in zip(forecasts, found, strict=True):
        row(name, *(f"{mean:+.4f} ± {margin:.4f}" for mean, margin in own))

    figure, axes = panels(3)
    for axis, agent, (means, margins) in zip(axes, AGENTS, found.transpose(1, 2, 0), strict=True):
        axis.barh(list(forecasts), means, xerr=margins, color=[COLOURS[place] for place in (3, 1, 0, 2)])
        axis.axvline(0, color=COLOURS[4], linewidth=0.8)
        axis.set(title=agent, xlabel="realised − promised loss")
        axis.invert_yaxis()
        axis.locator_params(axis="x", nbins=5)
    save(figure, "nonlinear")


if __name__ == "__main__":
    main()
