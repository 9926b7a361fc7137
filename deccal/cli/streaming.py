"""A model's forecasts for a table of any size, a batch at a time."""

import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from attrs import evolve, frozen
from numpy.typing import ArrayLike

from deccal.base.arrays import Array
from deccal.base.errors import counted, warn
from deccal.cli import console
from deccal.cli.flags import ReadFlags
from deccal.cli.notices import located, quietly, summing_warnings
from deccal.cli.roles import tell_matches
from deccal.cli.settings import Mix
from deccal.forecasts.forecast import POINT_ROWS, Forecast
from deccal.forecasts.inner import typical_outcomes
from deccal.models.model import Model, contents_of
from deccal.models.prevalence import estimated_mix_in_blocks
from deccal.tables import Columns, Dataset, Source, open_table, stream_forecasts, write_table
from deccal.tables.bridge import forecast_of, predict_keywords_of
from deccal.tables.writer import Extended
from deccal.values.domain import label_key

Results = Mapping[str, ArrayLike]
_FIRST_ROWS = 1000


@frozen
class Stream:
    """An open table and its model. Each pass reads the table anew, and keeps one batch."""

    source: Source
    columns: Columns
    model: Model
    step: Callable[[str], None]
    mix: Mapping[str, float] | None = None

    def batches(self, rows: int | None = None) -> Iterator[tuple[Dataset, Forecast]]:
        labels = [str(label) for label in self.model.classes or ()]
        for data in stream_forecasts(self.source, self.columns, rows, labels):
            with located(data):
                forecast = self.model.predict(forecast_of(data), **predict_keywords_of(data), prevalence=self.mix)
            yield data, forecast

    def first(self) -> tuple[Dataset, Forecast]:
        """A few rows, on which to find out what is wrong before the long passes."""
        with quietly():
            return next(self.batches(_FIRST_ROWS))

    def points(self) -> Array:
        """The typical outcomes that the whole table's forecast would give a loss, were it in memory."""
        self.step("choosing the actions")
        with quietly():
            count = sum(int((~forecast.missing).sum()) for _, forecast in self.batches())
            stride, seen, found = max(1, -(-count // POINT_ROWS)), 0, []
            for _, forecast in self.batches():
                present = np.flatnonzero(~forecast.missing)
                if len(chosen := present[-seen % stride :: stride]) or not count:
                    found.append(typical_outcomes(forecast[chosen]))
                seen += len(present)
        return np.concatenate(found)

    def with_mix(self, mix: Mix) -> "Stream":
        return evolve(self, mix=self._estimated_mix() if mix == "estimate" else mix)

    def write(self, output: str, results: Callable[[Dataset, Forecast], Results], width: int) -> None:
        """Write the table with each batch's `results`, which are about `width` columns."""
        rows = empty = 0

        def parts() -> Iterator[Extended]:
            nonlocal rows, empty
            for data, forecast in self.batches(self.source.batch_rows(width)):
                if not rows:
                    tell_matches(self.columns, data)
                self.step(f"{counted(rows, 'row')} done")
                with located(data):
                    added = results(data, forecast)
                rows += len(forecast)
                *_, last = added.values()  # always numbers, unlike an action
                empty += int(np.isnan(np.asarray(last, np.float64)).sum())
                yield data.table, added

        with summing_warnings(self.source.name, lambda: rows):
            write_table(output, parts())
        if empty:
            warn(
                f"The results are empty in {counted(empty, 'row')} of {rows:,}, where a forecast or a cost is missing."
            )
        if output != "-":
            console.say(f"Wrote {counted(rows, 'row')} to {output}.")

    def _estimated_mix(self) -> dict[str, float]:
        """Each step of the estimate reads all the probabilities, so they wait on disk."""
        self.step("estimating the class mix")
        keys, own = [label_key(label) for label in self.model.classes or ()], contents_of(self.model).mix
        assert own is not None
        with tempfile.TemporaryFile() as spool:
            count = 0
            with quietly():
                for _, forecast in self.batches():
                    places = {label_key(label): place for place, label in enumerate(forecast.classes or ())}
                    np.save(spool, forecast.probabilities()[~forecast.missing][:, [places[key] for key in keys]])
                    count += 1

            def blocks() -> Iterator[Array]:
                spool.seek(0)
                return (np.load(spool) for _ in range(count))

            mix = dict(zip(keys, estimated_mix_in_blocks(blocks, own).tolist(), strict=True))
        largest = sorted(mix, key=mix.__getitem__, reverse=True)[:12]
        shown = ",".join(f"{key}={share:.3g}" for key, share in mix.items() if key in largest)
        console.say(f"Estimated class mix: {shown}{',...' * (len(mix) > len(largest))}")
        return mix


@contextmanager
def streamed(table: str, reading: ReadFlags, columns: Columns, model: Model, output: str) -> Iterator[Stream]:
    fills_the_screen = output == "-" and sys.stdout.isatty()
    with (
        console.progress("reading the table", wanted=not fills_the_screen) as step,
        open_table(table, reading.options()) as source,
    ):
        yield Stream(source, columns, model, step)
