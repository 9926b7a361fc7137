"""A backtest, from the user's columns to its result."""

from collections.abc import Callable
from typing import Unpack

from attrs import evolve
from numpy.typing import ArrayLike

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.core.errors import InputError
from deccal.core.progress import Progress
from deccal.data.along_paths import PERIODS, read_periods
from deccal.data.batch import Batch
from deccal.data.reading import read_batch, require_forecast, require_roles
from deccal.data.roles import Roles
from deccal.data.rows import InMemory, Rows
from deccal.deciding.losses import Loss
from deccal.evaluation.monitoring.times import style_of
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import check_loss
from deccal.models.backtesting.deciding import AGAINST, Decider, read_against
from deccal.models.backtesting.replay import History
from deccal.models.backtesting.running import Keep, run
from deccal.models.calibrate import assembly_for
from deccal.report.backtest import Backtest


def backtest(
    forecast: Forecast,
    outcomes: object,
    loss: Loss,
    *,
    start: object,
    against: object = None,
    total: ArrayLike | None = None,
    carry_over: bool = False,
    config: ConfigLike = None,
    registry: Registry | None = None,
    progress: Progress | None = None,
    **roles: Unpack[Roles],
) -> Backtest:
    """Replay history with no look ahead: fit, decide, update, decide again. Say what that would have saved or cost.

    Each decision rests only on outcomes up to its row's `origin`, or without one on those of earlier times.

    Args:
        forecast: The raw forecast of n rows.
        outcomes: What happened: (n,) numbers or labels, or (n, d) vectors.
        loss: The one decision maker. With a target and no costs, the sides are compared in service and stock.
        start: The first time that is scored. The model is fitted on what was known by then.
        against: The decision that was really made for each row, (n,). By default the rival adds each series' own past
            errors to the raw forecast, which for a newsvendor is to add their quantile. For classes it acts on the
            raw forecast.
        total: Decide once for each path, for the sum of so many periods: one number, or (n,). The loss's columns and
            `against` are read in the path's first row, and the rival adds past errors of totals.
        carry_over: What is left over is the series' stock in its next period, and unmet demand is lost. Each side has
            its own shelf, which starts empty, and which it counts before each order. `against` is what was ordered.
        config: As for `deccal.calibrate`.
        registry: Likewise.
        progress: Likewise.
        **roles: As for `deccal.calibrate`. `time` is needed. Where an outcome is `censored`, both sides are scored on
            one draw from the calibrated forecast above its value, and the rival takes the value for the outcome.

    Returns:
        Both sides' mean losses, their difference with an interval, and each row's decision.

    Examples:
        >>> import numpy as np
        >>> import deccal
        >>> week = np.arange(50).repeat(4)
        >>> demand = np.random.default_rng(0).poisson(30, 200)
        >>> baker = deccal.loss("newsvendor", under=4, over=1)
        >>> result = deccal.backtest(deccal.Point(np.full(200, 25)), demand, baker, time=week, start=45)
        >>> result.rows
        20
    """
    require_roles(roles, Roles)
    if roles.get("time") is None:
        raise InputError("A backtest replays rows in order, so it needs each row's time.", role="time")
    require_forecast(forecast, {"against": against})
    batch = read_batch(forecast, outcomes, **roles)
    beside = {}
    if against is not None:
        beside[AGAINST] = read_against(against, len(batch))
    if total is not None:
        beside[PERIODS] = read_periods(total, len(batch))
    batch = evolve(batch, beside=beside)
    return backtest_rows(
        InMemory.of([batch]),
        batch,
        loss,
        start=start,
        style=style_of(roles["time"]),
        carry_over=carry_over,
        config=config,
        registry=registry,
        progress=progress,
    )


def backtest_rows(
    rows: Rows[Batch],
    like: Batch,
    loss: Loss,
    *,
    start: object,
    style: str,
    carry_over: bool = False,
    table_rows: int | None = None,
    bind: Callable[[Batch], Loss] | None = None,
    keep: Keep = lambda _, results: [results],
    config: ConfigLike = None,
    registry: Registry | None = None,
    progress: Progress | None = None,
) -> Backtest:
    """As `backtest`, of rows that may be on a cluster.

    Args:
        rows: All rows, with any rival decisions and numbers of periods beside them.
        like: The same rows as one batch, or a sample of them.
        loss: The one decision maker.
        start: The first time that is scored.
        style: How the user writes times.
        carry_over: Whether what is left over is the next period's stock.
        table_rows: The number of `rows`, if `like` is only a sample.
        bind: Makes the loss of a block, if its costs lie beside the rows. `loss` is then that of `like`.
        keep: Is given each block's decisions. What it returns is gathered in the result.
    """
    history = History.of(rows, like, start, style)
    decider = Decider.of(loss, like, history.typical_outcomes(), bind, carry_over)
    if table_rows is None:
        check_loss(like.forecast, decider.loss)
    else:
        decider.loss.require_rows(len(like) if bind else table_rows, None)
    return run(history, decider, assembly_for(like, config, registry), registry or Registry(), keep, progress)
