"""Promised against realised loss on held-out rows, for a fit's summary."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from deccal.core.arrays import Array
from deccal.core.errors import InputError
from deccal.core.summary import Promise, PromiseRecord
from deccal.data.batch import Batch
from deccal.deciding.actions import best
from deccal.deciding.limits import Limits
from deccal.deciding.losses import Loss
from deccal.deciding.realised import realised
from deccal.evaluation.evidence.uncertainty import estimate
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import outlooks


def promise_records(losses: Sequence[Loss], batch: Batch, calibrated: Forecast) -> tuple[PromiseRecord, ...]:
    """The losses line up with the `batch`, whose own forecast is the raw one."""
    records = []
    for loss in map(_row_by_row, losses):
        known = ~loss.missing(len(batch))
        if not known.any():
            continue
        loss = loss.take(known)
        after = _promise(loss, evolve(batch, forecast=calibrated).take(known))
        try:
            before = after if calibrated is batch.forecast else _promise(loss, batch.take(known))
        except InputError:  # the raw forecast allows outcomes that cannot come, and the loss is not defined there
            before = None
        records.append(PromiseRecord(loss.name, before, after))
    return tuple(records)


def _row_by_row(loss: Loss) -> Loss:
    """A limit that rows share has no meaning for a few that were held out."""
    if not loss.limits.joins_rows:
        return loss
    return evolve(loss, limits=Limits(), name=loss.name.replace(str(loss.limits), ""))


def _promise(loss: Loss, batch: Batch) -> Promise:
    decisions: Array = np.empty((len(batch), 2))
    for rows, outlook in outlooks(batch.forecast):
        decisions[rows] = best(outlook, loss.take(rows))
    actions, promised = decisions.T
    gap = estimate(batch, realised(batch.forecast.domain, loss, batch.outcomes, actions) - promised)
    mean = float(np.average(promised, weights=batch.weights))
    low, high = gap.interval
    return Promise(mean, mean + gap.value, (mean + low, mean + high))
