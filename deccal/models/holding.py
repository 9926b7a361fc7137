"""Whether a fit's kernel can hold a loss. If it cannot, the expected losses are not that loss's."""

import numpy as np
from attrs import evolve

from deccal.base.errors import warn
from deccal.engine.fitted import Fitted, expanded, possible
from deccal.forecasts.deciding import expected
from deccal.forecasts.forecast import Mixture
from deccal.values.atoms import Atoms
from deccal.values.losses import Loss

_TOLERANCE = 0.05


def warn_unless_held(fit: Fitted, raw: Atoms, loss: Loss) -> None:
    """Pass calibration outcomes through the embedding, in the frames of a few forecasts, and compare."""
    assert fit.started is not None and fit.probes is not None
    space, frame = fit.engine.space, fit.started.framed(raw)
    count = len(fit.probes)
    rows = np.arange(count) % len(frame)
    exact = evolve(frame.take(rows), values=fit.probes[:, None], weights=np.ones((count, 1)))
    through = expanded(space, exact, space.embed(fit.probes))

    def losses(atoms: Atoms, rows: slice | np.ndarray[tuple[int, ...], np.dtype[np.intp]]) -> np.ndarray:
        return expected(Mixture(fit.domain, possible(atoms, fit.support)), loss.take(rows))

    truth = losses(exact, rows)
    errors = np.abs(losses(through, rows) - truth)
    # Errors count where decisions are made: at each forecast's best action.
    promised = losses(frame, slice(None))
    best = promised.argmin(axis=1)
    at_best = truth[np.arange(count), best[rows]]
    size = (at_best - truth.min()).mean()
    error = errors[np.arange(count), best[rows]].mean()
    if error > _TOLERANCE * size + 1e-9 * np.abs(truth).max():
        first = evolve(exact.take(slice(1)), values=space.anchors[None], support=fit.support).outcomes()[0]
        parameters = {name: values.flat[0] for name, values in loss.parameters.items()}
        norm = np.linalg.norm(space.linearise(loss.table(fit.domain, first, parameters))[:, :-1], axis=1).max()
        warn(
            f"The {space.owner} cannot hold the loss {loss.name!r}: with norm λ = {norm:.3g} it is off by up to "
            f"ε = {errors.max():.3g}, and at the best action by {error / max(size, 1e-300):.0%} on average. "
            "Expected losses may be as far out. Calibrate with the default feature map, or one that suits the loss."
        )
