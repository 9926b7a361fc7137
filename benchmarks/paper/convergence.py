"""Experiment 3: the true gap against rounds and against rows, for both algorithms and the defaults."""

import warnings

import numpy as np
from attrs import evolve
from common import BETA, COLOURS, panels, row, save
from scipy.stats import norm

import deccal
from deccal import theory
from deccal_builtins.auditors.gradient import Gradient
from deccal_builtins.decision_rules.quantal import Quantal
from deccal_builtins.loss_families.ball import Ball

EPSILON = 0.02
METHODS = {
    "Algorithm 1": {"preset": "paper", "feature_map": {"knots": 64}, "rounds": {"epsilon": EPSILON}},
    "Algorithm 2": {"preset": "zhao", "feature_map": {"knots": 64}, "rounds": {"epsilon": EPSILON}},
    "defaults": {"rounds": {}},
    "defaults, no start": {"start": "as-given", "rounds": {}},
}
ROUNDS = [0, 1, 3, 10, 30]
ROWS = [100, 300, 1000, 3000]
SEEDS = [0, 1]
YARDSTICKS = {"the paper's rules, βR₁ = 10": Gradient(scaled=False), "sharp rules": Gradient()}


def forecast_of(signal):
    return deccal.Parametric(norm(signal, 0.4))


def truth_of(signal):
    return norm(signal + 0.4 + 0.5 * np.sin(2 * signal), 0.8 + 0.3 * np.tanh(signal))


def draw(n, seed):
    rng = np.random.default_rng(seed)
    signal = rng.uniform(-2, 2, n)
    return forecast_of(signal), truth_of(signal).rvs(random_state=rng)


def judge():
    """Gaps against E[φ(y) | x] on a grid of x, so that no outcome's noise enters them."""
    signal = np.linspace(-2, 2, 500)
    space = theory.fit_space(*draw(20_000, 99))
    unused = np.zeros(len(signal))
    truth = theory.coordinates(space, deccal.Parametric(truth_of(signal)), unused).predicted

    def gaps(model):
        forecast = model.predict(forecast_of(signal))
        sample = evolve(theory.coordinates(space, forecast, unused), observed=truth)
        found = (
            auditor.search(sample, space, Ball(), Quantal(BETA), np.random.default_rng(0))
            for auditor in YARDSTICKS.values()
        )
        return [*(witness.gap for witness in found), model.summary.rounds]

    return gaps


def main():
    warnings.simplefilter("ignore", deccal.DeccalWarning)
    gaps = judge()

    def run(config, n, seed, **rounds):
        return gaps(deccal.calibrate(*draw(n, seed), config=config | {"rounds": config["rounds"] | rounds}))

    figure, (first, *others) = panels(3)
    row("method", *(f"≤ {most} rounds" for most in ROUNDS), *(f"{n} rows: paper's, sharp, rounds" for n in ROWS))
    for (name, config), colour in zip(METHODS.items(), COLOURS, strict=False):
        by_rounds = np.array([run(config, 1000, 0, max=most) for most in ROUNDS])
        by_rows = np.array([[run(config, n, seed) for seed in SEEDS] for n in ROWS]).mean(axis=1)
        row(name, *by_rounds[:, 0], *(f"{paper:.3f}, {sharp:.3f}, {count:.0f}" for paper, sharp, count in by_rows))
        first.plot(ROUNDS, by_rounds[:, 0], "o-", color=colour, label=name)
        for axis, column in zip(others, by_rows.T, strict=False):
            axis.plot(ROWS, column, "o-", color=colour)
    first.set_xscale("symlog", linthresh=1, linscale=0.4)
    first.set_xticks(ROUNDS, map(str, ROUNDS))
    first.set(title=f"1,000 rows; {next(iter(YARDSTICKS))}", xlabel="rounds allowed")
    for axis, title in zip(others, YARDSTICKS, strict=True):
        axis.set(title=f"Run to the end; {title}", xlabel="rows", xscale="log")
    for axis in (first, *others):
        axis.axhline(EPSILON, color=COLOURS[4], linestyle=":", label="ε of the presets")
        axis.set(ylabel="true gap", yscale="log", ylim=(0.005, 0.3))
    figure.legend(*first.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    save(figure, "convergence")


if __name__ == "__main__":
    main()
