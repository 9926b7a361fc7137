"""What the experiments share: figures, tables, and Theorem 3.1's two distributions."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

EPSILON = 0.2
BETA = 10.0  # with R₁ = 1
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#7b3294", "#444444"]


def panels(count):
    plt.switch_backend("agg")
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False})
    figure, axes = plt.subplots(1, count, figsize=(4.8 * count, 3.8), layout="constrained", squeeze=False)
    return figure, axes[0]


def save(figure, name):
    figure.savefig(Path(__file__).parents[2] / "docs" / "figures" / f"{name}.png", dpi=110)


def row(*cells):
    """One line of a Markdown table."""
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def draw(d, n, calibrated, rng):
    """Each row's forecast eᵢ/2, as i, and the sign of its error ±ε·e₁: (n,) twice."""
    places = rng.integers(d, size=n)
    return places, rng.choice([-1, 1], n) if calibrated else rng.choice([-1, 1], d)[places]


def dense(places, signs):
    """Forecasts and outcomes, less the axes on which all are zero. No inner product changes."""
    axes = np.union1d(places, [0])
    forecasts = (places[:, None] == axes) / 2
    return forecasts, forecasts + EPSILON * signs[:, None] * (axes == 0)
