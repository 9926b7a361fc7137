"""Averaged starts that are made one still give their mixture."""

import numpy as np
import pytest
from attrs import evolve

import deccal
from deccal.assembly.assemble import assemble
from deccal.models.stages.start.started import Started, learn
from deccal.protocols import Atoms, Covariates


@pytest.mark.parametrize(("frames", "apart"), [("ratio ratio ratio", 1), ("ratio shift ratio", 2)])
def test_fits_in_one_frame_cost_no_more_atoms_than_one(rng, frames, apart):
    means, rows = rng.gamma(8, 10, (500, 1)), Covariates(np.full(500, -1), {}, {})
    raw, outcomes = Atoms.plain("number", means[:, None], np.ones((500, 1))), rng.gamma(means / 4, 5)
    fits = []
    for frame, knots in zip(frames.split(), (5, 1, 12), strict=True):
        config = {"start": {"name": "local", "frame": frame, "knots": knots}}
        (part,) = assemble(config, "number", deccal.Registry()).starts
        fits.append(Started(part, learn(part, raw, outcomes, np.ones(500), rows), True, True))

    def shortages(atoms):
        return np.einsum("nk,nkj->nj", atoms.weights, np.maximum(atoms.outcomes() - [0, 60, 100, 160], 0))

    alone, together = [each.apply(raw, rows) for each in fits], evolve(fits[0], peers=tuple(fits[1:])).apply(raw, rows)
    assert shortages(together) == pytest.approx(np.mean([shortages(each) for each in alone], axis=0), abs=1e-10)
    assert together.weights.shape[1] == sum(each.weights.shape[1] for each in alone[:apart])
