"""Fitting a list of stages."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, cast

from attrs import evolve

from deccal.assembly.assemble import Assembly, Configured
from deccal.core.arrays import State
from deccal.core.errors import ConfigError, PluginError, listed
from deccal.core.summary import REASONS, Stop, Summary
from deccal.data.batch import Batch
from deccal.data.rows import count
from deccal.engine.rounds import checked_state
from deccal.models.stages.by import ByStage
from deccal.models.stages.censoring.stage import CensoringStage
from deccal.models.stages.coding import CodingStage
from deccal.models.stages.extrapolation import ExtrapolationStage
from deccal.models.stages.gate import GateStage
from deccal.models.stages.horizons import HorizonsStage
from deccal.models.stages.paths.stage import PathsStage
from deccal.models.stages.promises.stage import PromisesStage
from deccal.models.stages.rounds.stage import RoundsStage
from deccal.models.stages.screen import ScreenStage
from deccal.models.stages.series.stage import SeriesStage
from deccal.models.stages.start.stage import StartStage
from deccal.models.stages.support import SupportStage
from deccal.models.stages.tails.stage import TailsStage
from deccal.models.stages.tracking.stage import TrackingStage
from deccal.protocols import Fit, Stage, Task
from deccal.protocols.stage import Step

STANDARD: Mapping[str, Stage] = {
    "start": StartStage(),
    "series": SeriesStage(),
    "rounds": RoundsStage(),
    "paths": PathsStage(),
    "horizons": HorizonsStage(),
    "extrapolation": ExtrapolationStage(),
    "gate": GateStage(),
    "tails": TailsStage(),
    "promises": PromisesStage(),
    "support": SupportStage(),
    "coding": CodingStage(),
    "screen": ScreenStage(),
    "by": ByStage(),
    "censoring": CensoringStage(),
    "tracking": TrackingStage(),
}
"""They need no plugin, so they are in no registry. Their order is in `assembly/defaults.toml`."""
_STAGE_OF_ROLE = {"by": "by", "censored": "censoring"}  # without which the role would be misread


def fit_stages(task: Task) -> Fit:
    """Fit the stages of the `Assembly` that the task has noted."""
    assembly = task.need(Assembly)
    require_stages_for(task.sample, assembly)
    return _fit(blank_steps(assembly), task)


def blank_steps(assembly: Assembly) -> tuple[Step, ...]:
    """The config's stages, with no states."""
    steps = tuple(map(_blank_step, assembly.stages))
    names = [step.name for step in steps]
    if len(set(names)) < len(names):
        raise ConfigError(f"Each stage may come only once, and stages is {listed(names, 20)}.")
    return steps


def require_stages_for(batch: Batch, assembly: Assembly) -> None:
    for role, stage in _STAGE_OF_ROLE.items():
        if getattr(batch, role) is not None and stage not in assembly.stages:
            raise ConfigError(f"The role `{role}` needs the stage {stage!r}. Add it to stages, or leave the role out.")


def state_class_of(stage: Stage) -> Any:
    return getattr(stage, "state_class", State)


def _blank_step(stage: str | Configured) -> Step:
    if isinstance(stage, str):
        return Step(stage, STANDARD[stage], None)
    return Step(stage.name, cast(Stage, stage.component), None)


def _fit(steps: Sequence[Step], task: Task) -> Fit:
    if not steps:
        stop: Stop = "too-few-rows"  # until a start says otherwise
        score_name = task.sample.kind.score_name
        return Fit(Summary(rows=count(task.rows), stop=stop, reason=REASONS[stop], score_name=score_name))
    *earlier, last = steps
    found = last.stage.fit(task, partial(_fit, earlier))
    owner = f"stage {last.name!r}"
    if not (isinstance(found, tuple) and len(found) == 2 and isinstance(found[0], Fit)):
        raise PluginError(f"The {owner} must return what `inner` gave it and its own state, from fit.")
    fit, state = found
    if state is not None and state_class_of(last.stage) is State:
        state = checked_state(state, owner, "fit")
    return evolve(fit, steps=(*fit.steps, evolve(last, state=state)))
