"""Opening what earlier releases stored.

The first release's pickles name its classes, and later ones hold the model file's bytes. Each class that has since
moved gets a blank stand-in under its old name, so that plain `pickle.load` finds it.
"""

import sys
from importlib import import_module
from types import ModuleType, SimpleNamespace

import numpy as np
from attrs import evolve

from deccal.models.contents import Contents
from deccal.models.fitting.extrapolation import Extrapolation
from deccal.models.fitting.fitted import Fitted
from deccal.models.tracking.breaches import COUNTS

_MOVED = {
    "deccal.assembly.assemble": ["Part"],
    "deccal.values": [],
    "deccal.values.domain": ["Domain"],
    "deccal.values.support": ["Support"],
    "deccal.engine.context": ["Categorical", "Extra", "Numeric"],
    "deccal.engine.fitted": ["Fitted", "Started"],
    "deccal.engine.summary": ["RoundRecord", "Summary", "Trial"],
}


class _StandIn(SimpleNamespace):
    """Takes whatever fields the pickle holds."""

    peers = ()  # no start had any


def provide_old_names() -> None:
    for name, classes in _MOVED.items():
        try:
            module = import_module(name)
        except ModuleNotFoundError:
            module = sys.modules[name] = ModuleType(name)
        vars(module).update(dict.fromkeys(classes, _StandIn))


def upgraded(contents: Contents, version: int) -> Contents:
    """From what a model of that format's `version` held."""
    if version >= 3:
        return contents
    by = contents.by and {key: _with_extrapolation(each) for key, each in contents.by.items()}
    contents = evolve(contents, pooled=_with_extrapolation(contents.pooled), by=by)
    if (live := contents.live) is None:
        return contents
    breaches = np.zeros((len(live.track.series), contents.pooled.domain.dimensions * COUNTS))
    return evolve(contents, live=evolve(live, track=evolve(live.track, breaches=breaches)))


def _with_extrapolation(fit: Fitted) -> Fitted:
    """Such a fit knew the range of all its forecasts, but not of each series'."""
    if fit.reach is None or fit.assembly.rounds.stop == "gap":
        return fit
    error = fit.summary.raw_score if fit.domain.kind == "number" else None
    return evolve(fit, extrapolation=Extrapolation.from_reach(fit.reach, error or 0.0))
