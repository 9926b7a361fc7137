from collections.abc import Sequence

import numpy as np
from attrs import frozen

from deccal.protocols import Atoms, Batch, Fit, Inner, State, Task, Trait


@frozen
class CapBySeries:
    """No forecast goes above a multiple of the most that its series has had. A new series has no cap."""

    times: float = 1.0

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number"})

    def fit(self, task: Task, inner: Inner, /) -> tuple[Fit, State | None]:
        def of_block(batch: Batch) -> State:
            return _largest([{"series": batch.tracked.astype(np.float64), "most": batch.outcomes[:, 0]}])

        return inner(task), task.rows.fold(of_block, _largest)

    def apply(self, state: State, raw: Atoms, batch: Batch, inner: Fit, /) -> Atoms:
        series = batch.tracked.astype(np.float64)
        place = np.searchsorted(state["series"], series).clip(max=len(state["series"]) - 1)
        caps = np.where(state["series"][place] == series, self.times * state["most"][place], np.inf)
        forecast = inner.predict(raw, batch)
        capped = np.minimum(forecast.outcomes(), caps[:, None, None])
        return Atoms.plain(forecast.kind, capped, forecast.weights)


def _largest(parts: Sequence[State]) -> State:
    series, place = np.unique(np.concatenate([each["series"] for each in parts]), return_inverse=True)
    most = np.full(len(series), -np.inf)
    np.maximum.at(most, place, np.concatenate([each["most"] for each in parts]))
    return {"series": series, "most": most}
