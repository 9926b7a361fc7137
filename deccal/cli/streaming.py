"""A model's results for a table of any size: a batch at a time, or on a cluster."""

import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from attrs import evolve, frozen

from deccal.cli import console
from deccal.cli.cluster import needs_cluster, require_folder
from deccal.cli.flags import ApplyFlags, ForecastFlags, ReadFlags
from deccal.cli.outputs import require_writable
from deccal.cli.reading import opened, paths_of, tell_matches
from deccal.cli.roles import require_fitted_with, roles_of
from deccal.cli.settings import mix_of
from deccal.core.arrays import Array
from deccal.core.domain import label_key
from deccal.core.errors import ROWS, TOTAL, DeccalWarning, counted
from deccal.core.gathering import Tally, handling
from deccal.forecasts.forecast import POINT_ROWS, Forecast
from deccal.forecasts.inner import typical_outcomes
from deccal.models.model import Model, contents_of
from deccal.models.prevalence import estimated_mix_in_blocks
from deccal.tables.along_paths import ByPath, keys_of_paths
from deccal.tables.applying import Decisions, Mix, Predictions, calibrated
from deccal.tables.columns import Columns
from deccal.tables.dataset import Dataset, extract_forecasts, refuse_totals, stream_forecasts
from deccal.tables.notices import placing
from deccal.tables.source import Source
from deccal.tables.writer import Extended, require_table_name, write_table

_FIRST_ROWS = 1000
_EMPTY = f"The results are empty in {ROWS} of {TOTAL}, where a forecast or a cost is missing."


def write_results(
    model: Model,
    tables: Sequence[str],
    wanted: Predictions | Decisions,
    inputs: Sequence[str | None],
    flags: ApplyFlags,
    forecast: ForecastFlags,
    reading: ReadFlags,
    by_path: ByPath | None = None,
) -> None:
    """`inputs` are the files beside the table that the output must not replace."""
    tables = paths_of(tables)
    columns, mix, output = roles_of(forecast, model=model), mix_of(flags.prevalence, model), flags.output
    require_fitted_with(columns, model)
    if needs_cluster(tables, columns, flags.scheduler, reading.where):
        from deccal.dask.extending import extended

        require_folder(output)
        with console.progress("working on the cluster"):
            extended(model, tables[0], columns, lambda _: wanted, mix, output, flags.scheduler, by_path)
        console.say(f"Wrote Parquet files to {output}.")
        return
    if output != "-":
        require_writable(output, "table", [*tables, *inputs])
        require_table_name(output)
    with (
        console.progress("reading the table", wanted=not (output == "-" and sys.stdout.isatty())) as step,
        opened(tables, reading) as (source,),
    ):
        stream = Stream(source, columns, model, step)
        if not (is_whole := by_path is not None or wanted.joins_rows):
            with handling(lambda _: None):  # these rows are read again, and warned of then
                data, some = next(stream.batches(_FIRST_ROWS))
                with placing(data, wanted.costs):
                    wanted = wanted.settled(data, some, stream.points)
                    width = len(wanted.results(data, some))
            tell_matches(columns, data)
        stream = evolve(stream, mix=stream.estimated_mix() if isinstance(mix, str) else mix)
        _write(output, stream.whole(wanted, by_path) if is_whole else stream.parts(wanted, width))


def _write(output: str, parts: Iterable[Extended]) -> None:
    tally = Tally()

    def counting() -> Iterator[Extended]:
        for table, added in parts:
            *_, last = added.values()  # always numbers, unlike an action
            if empty := int(np.isnan(np.asarray(last, np.float64)).sum()):
                tally.add(DeccalWarning(_EMPTY, code="empty-results", count=empty, total=len(table)))
            yield table, added

    with handling(tally.add):
        rows = write_table(output, counting())
    tally.warn(rows)
    if output != "-":
        console.say(f"Wrote {counted(rows, 'row')} to {output}.")


@frozen
class Stream:
    """An open table and its model. Each pass reads the table anew, and keeps one batch."""

    source: Source
    columns: Columns
    model: Model
    step: Callable[[str], None]
    mix: Mix = None

    def batches(self, rows: int | None = None) -> Iterator[tuple[Dataset, Forecast]]:
        for data in stream_forecasts(self.source, self.columns, rows, list(map(str, self.model.classes or ()))):
            with placing(data):
                forecast = calibrated(self.model, data, self.mix)
            yield data, forecast

    def points(self) -> Array:
        """The typical outcomes that the whole table's forecast would give a loss, were it in memory."""
        self.step("choosing the actions")
        count = sum(int((~forecast.missing).sum()) for _, forecast in self.batches())
        stride, seen, found = max(1, -(-count // POINT_ROWS)), 0, []
        for _, forecast in self.batches():
            present = np.flatnonzero(~forecast.missing)
            if len(chosen := present[-seen % stride :: stride]) or not count:
                found.append(typical_outcomes(forecast[chosen]))
            seen += len(present)
        return np.concatenate(found)

    def parts(self, wanted: Predictions | Decisions, width: int) -> Iterator[Extended]:
        """Each batch with its results, which are `width` columns."""
        rows = 0
        for data, forecast in self.batches(self.source.batch_rows(width)):
            self.step(f"{counted(rows, 'row')} done")
            with placing(data, wanted.costs):
                added = wanted.results(data, forecast)
            rows += len(forecast)
            yield data.table, added

    def whole(self, wanted: Predictions | Decisions, by_path: ByPath | None) -> Iterator[Extended]:
        """The table as one part, for results that hang on several rows."""
        data = extract_forecasts(self.source.read(), self.columns, list(map(str, self.model.classes or ())))
        refuse_totals(data.sums(), data.table)
        tell_matches(self.columns, data)
        self.step(f"working on {counted(len(data.table), 'row')}")
        with placing(data, by_path.columns if by_path else None):
            forecast = calibrated(self.model, data, self.mix)
            data, forecast = by_path.joined(data, forecast) if by_path else (data, forecast)
        with placing(data, wanted.costs):
            added = wanted.settled(data, forecast).results(data, forecast)
        yield keys_of_paths(data) if by_path else data.table, added

    def estimated_mix(self) -> dict[str, float]:
        """Each step of the estimate reads all the probabilities, so they wait on disk."""
        self.step("estimating the class mix")
        keys, own = [label_key(label) for label in self.model.classes or ()], contents_of(self.model).mix
        assert own is not None
        with tempfile.TemporaryFile() as spool:
            count = 0
            with handling(lambda _: None):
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
