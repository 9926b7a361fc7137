"""deccal decide."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike
from typer import Option

from deccal.assembly.registry import Registry
from deccal.base.arrays import Array
from deccal.base.errors import InputError, listed
from deccal.cli.cluster import Scheduler, cluster_for
from deccal.cli.flags import LOSS_HELP, ForecastFlags, ModelPath, Prevalence, ReadFlags, TableOutput, TablePath
from deccal.cli.losses import LossSpec, parse_loss
from deccal.cli.notices import located, quietly
from deccal.cli.outputs import require_table_output
from deccal.cli.roles import roles_of
from deccal.cli.settings import mix_of
from deccal.cli.streaming import Results, streamed
from deccal.deciding.losses import Loss, OpenLoss
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import typical_outcomes
from deccal.models.model import load
from deccal.tables import Dataset
from deccal.values.domain import Domain


def decide(
    model_path: ModelPath,
    table: TablePath,
    *,
    loss: Annotated[list[str], Option("--loss", metavar="SPEC", help=LOSS_HELP, show_default=False)],
    output: TableOutput = "-",
    all_actions: Annotated[bool, Option("--all-actions", help="Also add every action's expected loss.")] = False,
    prevalence: Prevalence = None,
    scheduler: Scheduler = None,
    forecast: ForecastFlags,
    reading: ReadFlags,
) -> None:
    """Add each row's best action and its expected loss to a table.

    The model remembers its columns. Name them only if they differ, or if it was made in Python.
    """
    if len(loss) > 1:
        raise InputError(f"A decision needs one --loss, not {len(loss)}. Run decide once for each.")
    registry = Registry()
    spec, model = parse_loss(loss[0], registry, reading.side_options()), load(model_path, registry=registry)
    columns, mix = roles_of(forecast, model=model), mix_of(prevalence, model)
    if cluster := cluster_for(table, scheduler):

        def settle(data: Dataset, some: Forecast) -> tuple[Callable[[Dataset, Forecast], Results], Loss]:
            settled = decider_of(spec, all_actions, data, some, lambda: typical_outcomes(some))
            return settled.results, settled.loss

        cluster.write(model, columns, mix, output, settle)
        return
    require_table_output(output, [model_path, table, spec.file])
    with streamed(table, reading, columns, model, output) as stream:
        decider = decider_of(spec, all_actions, *stream.first(), stream.points)
        stream.with_mix(mix).write(output, decider.results, 2 + all_actions * len(decider.loss.actions))


@frozen(eq=False)
class Decider:
    """One decision maker for all of a table's batches."""

    spec: LossSpec
    loss: Loss  # as settled on the first rows
    points: Array  # the typical outcomes from which a family takes its actions
    all_actions: bool

    def results(self, data: Dataset, forecast: Forecast) -> Results:
        loss = _only(self.spec, data, forecast.domain, self.points) if self.spec.columns else self.loss
        if loss.continuum is None and loss.actions != self.loss.actions:
            raise InputError(f"The actions of the loss {loss.name!r} change with its columns. Give it fixed actions.")
        actions, promised = forecast.decisions(loss)
        results: dict[str, ArrayLike] = {"action": _whole_if_possible(actions, loss), "expected_loss": promised}
        if self.all_actions:
            names = (f"expected_loss_{int(each) if _is_whole(each) else each}" for each in loss.actions)
            results.update(zip(names, forecast.expected_loss(loss).T, strict=True))
        return results


def decider_of(
    spec: LossSpec, all_actions: bool, data: Dataset, forecast: Forecast, all_points: Callable[[], Array]
) -> Decider:
    """Settle the loss on a table's first rows. `all_points` is asked only if the actions may hang on the rest."""
    with quietly(), located(data):
        points = typical_outcomes(forecast)
        loss = _only(spec, data, forecast.domain, points)
    if loss.continuum is not None and all_actions:
        raise InputError(
            f"With the loss {loss.name!r} any number is an action, so --all-actions has no list to write. "
            "Add one to --loss, as in actions=0:300:12."
        )
    if loss.continuum is None and not forecast.classes and isinstance(spec.bound(data), OpenLoss):
        points = all_points()
        loss = _only(spec, data, forecast.domain, points)
    return Decider(spec, loss, points, all_actions)


def _only(spec: LossSpec, data: Dataset, domain: Domain, points: Array) -> Loss:
    given = spec.bound(data)
    members = given.members(domain, lambda: points)
    if len(members) != 1:
        raise InputError(
            f"--loss {given.name} stands for {len(members)} decision makers "
            f"({listed((each.name for each in members), 3)}), and a decision needs one. "
            f"Set its options, which `deccal plugins {given.name}` lists."
        )
    if not spec.columns and (lists := [key for key, each in members[0].parameters.items() if each.ndim]):
        raise InputError(
            f"The loss {given.name!r} has a list of values for {lists[0]!r}. "
            f"Give one number, or a column of the table as {lists[0]}=@COLUMN."
        )
    return members[0]


def _is_whole(action: object) -> bool:
    return isinstance(action, float) and action.is_integer() and abs(action) < 2**53


def _whole_if_possible(actions: np.ndarray, loss: Loss) -> ArrayLike:
    if actions.dtype.kind != "f":
        return actions
    absent = np.isnan(actions)
    possible = actions[~absent].tolist() if loss.continuum else np.asarray(loss.actions, np.float64).tolist()
    if not all(map(_is_whole, possible)):
        return actions
    return np.where(absent, np.array(None), np.nan_to_num(actions).astype(np.int64).astype(object))
