"""What a job may ask of a table, wherever its rows are."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from attrs import frozen

from deccal.core.files import PathLike
from deccal.core.progress import Progress
from deccal.data.batch import Batch
from deccal.data.context import Context
from deccal.data.rows import Rows
from deccal.report.backtest_findings import RowResults
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset
from deccal.tables.jobs.extension import Extension, Trial

ExtraColumns = Callable[[Dataset], Context]
"""Reads further columns that must stay with their rows, such as costs. It may run on a worker."""


def _ignore(_: str) -> None:
    """Say nothing."""


@frozen
class Listener:
    """Where a job reports on itself."""

    step: Progress = _ignore
    """Told of each step of the work."""
    note: Callable[[str], None] = _ignore
    """Told of what was inferred, such as the columns that a glob matched."""


SILENT = Listener()


@frozen(eq=False)
class Written:
    """A table that a job has made."""

    description: str
    """Completes "Wrote ...", as in "1,200 rows"."""
    frame: object = None
    """The table as a lazy data frame, if the source has such a thing."""


class DecisionWriter(Protocol):
    """Takes each row's decision in a backtest."""

    def keep(self, batch: Batch, results: RowResults, /) -> Sequence[RowResults]:
        """Called where the rows are. What it returns is gathered for `finish`."""

    def finish(self, gathered: RowResults, /) -> Written | None:
        """Write what is left to write. None if no output was asked for."""


class Past(Protocol):
    """Forecasts with their outcomes."""

    @property
    def sample(self) -> Dataset:
        """The rows on which columns, classes and losses are settled. A local source gives all rows."""

    @property
    def like(self) -> Batch:
        """The sample as a batch."""

    @property
    def size(self) -> int:
        """The number of rows in the whole table."""

    def rows(self, extra: ExtraColumns | None = None, *, for_sorting: bool = False) -> Rows[Batch]:
        """All rows. Those `for_sorting` need not be cut into blocks, since the sort will do that."""

    def placing(self, costs: Mapping[str, str] | None = None) -> AbstractContextManager[None]:
        """Within it, an error or a warning about one of `rows` names its place in the table.

        `costs` are the columns of a loss's options, by option.
        """

    def placing_sample(self, costs: Mapping[str, str] | None = None) -> AbstractContextManager[None]:
        """As `placing`, for rows of the `sample`."""

    def decision_writer(self, output: PathLike | None) -> DecisionWriter:
        """Where a backtest's decisions go."""


class Forecasts(Protocol):
    """Forecasts without outcomes, which are to get new columns."""

    @property
    def size(self) -> int | None:
        """The number of rows, if they have been counted."""

    def sample(self, extension: Extension) -> Dataset:
        """Rows on which to try `extension`. Any paths among them are whole."""

    @property
    def scan(self) -> Callable[[], Iterator[Dataset]] | None:
        """Starts a pass over all rows, a batch at a time. None if they cannot come to this process."""

    def extended(self, trial: Trial, output: PathLike | None) -> Written:
        """Add to every row what the `trial` added to the sample."""


class TableSource(Protocol):
    """An open table, in local files or on a cluster."""

    @property
    def name(self) -> str:
        """What a message calls it."""

    @property
    def header(self) -> Sequence[str]:
        """The names of its columns."""

    @property
    def is_local(self) -> bool:
        """Whether this process can see all rows at once, as a budget in an audit needs."""

    @property
    def listener(self) -> Listener:
        """Who is told of the work on it."""

    def past(self, columns: Columns, ignored: Collection[str] = ()) -> Past:
        """Read forecasts and outcomes. The `ignored` roles, by keyword, are left out of the batches."""

    def forecasts(self, columns: Columns, classes: Sequence[str]) -> Forecasts:
        """Prepare to read forecasts alone. `classes` are those to expect, where `columns` has not settled them."""
