"""The columns that predict or decide adds to one batch. The same object serves a streamed file and a Dask worker."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

from attrs import evolve, frozen

from deccal.core.arrays import Array
from deccal.core.errors import DeccalWarning
from deccal.core.gathering import handling
from deccal.forecasts.forecast import Forecast
from deccal.models.model import Model
from deccal.tables.along_paths import ByPath
from deccal.tables.applying import Mix, calibrated
from deccal.tables.dataset import Dataset
from deccal.tables.jobs.results import Decisions, Predictions, Results
from deccal.tables.notices import placing

Placing = Callable[[Dataset, Mapping[str, str] | None], AbstractContextManager[None]]
"""`placing`; or on a worker `placing_errors`, since catching warnings is not thread-safe."""


@frozen(eq=False)
class Extension:
    """A model, and what is wanted of it."""

    model: Model
    wanted: Predictions | Decisions
    by_path: ByPath | None = None
    mix: Mix = None

    @property
    def needs_whole_paths(self) -> bool:
        return self.by_path is not None or (isinstance(self.wanted, Predictions) and self.wanted.joins_rows)

    @property
    def needs_whole_budgets(self) -> bool:
        return isinstance(self.wanted, Decisions) and self.wanted.joins_rows

    @property
    def joins_rows(self) -> bool:
        """Whether a row's result depends on other rows, so that the table cannot be cut just anywhere."""
        return self.needs_whole_paths or self.needs_whole_budgets

    def tried_on(self, sample: Dataset, all_points: Callable[[], Array] | None = None) -> "Trial":
        """Settle the levels or actions, so that all batches get the same columns.

        Args:
            sample: Some rows, with whole paths.
            all_points: Gives the typical outcomes of the whole table, (j, d), if a loss takes its actions from them.
        """
        held: list[DeccalWarning] = []
        with handling(held.append):
            data, forecast = self._forecast(sample, placing)
            with placing(data, self.wanted.costs):
                wanted = self.wanted.settled(data, forecast, all_points)
                results = wanted.results(data, forecast)
        return Trial(evolve(self, wanted=wanted), data, results, held)

    def applied(self, data: Dataset, place: Placing = placing) -> tuple[Dataset, Results]:
        """The rows that get results, which under `by_path` are each path's first, and those results.

        The extension must be that of a `Trial`.
        """
        data, forecast = self._forecast(data, place)
        with place(data, self.wanted.costs):
            return data, self.wanted.results(data, forecast)

    def _forecast(self, data: Dataset, place: Placing) -> tuple[Dataset, Forecast]:
        with place(data, self.by_path.columns if self.by_path else None):
            forecast = calibrated(self.model, data, self.mix)
            if self.by_path is None:
                return data, forecast
            return self.by_path.joined(data, forecast)


@frozen(eq=False)
class Trial:
    """A settled extension, and what it made of a sample."""

    extension: Extension
    data: Dataset
    results: Results
    warnings: Sequence[DeccalWarning]
    """Not yet issued: only the source knows whether these rows will be read again."""
