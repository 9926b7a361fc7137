"""What predict and decide share: a table is read, and written with more columns."""

from collections.abc import Sequence

from deccal.cli import console
from deccal.cli.flags import ApplyFlags, ForecastFlags, ReadFlags
from deccal.cli.roles import require_fitted_with, roles_of
from deccal.cli.settings import mix_of
from deccal.cli.sources import open_source, paths_of
from deccal.models.model import Model
from deccal.tables.along_paths import ByPath
from deccal.tables.jobs.extend import extend
from deccal.tables.jobs.results import Decisions, Predictions


def write_results(
    model: Model,
    tables: Sequence[str],
    wanted: Predictions | Decisions,
    inputs: Sequence[str | None],
    flags: ApplyFlags,
    forecast: ForecastFlags,
    reading: ReadFlags,
    by_path: ByPath | None,
) -> None:
    """`inputs` are the files beside the table that the output must not replace."""
    paths = paths_of(tables)
    columns = roles_of(forecast, model=model)
    mix = mix_of(flags.prevalence, model)
    require_fitted_with(columns, model)
    output = flags.output
    with open_source(paths, reading, scheduler=flags.scheduler, output=output, inputs=inputs, may_print=True) as source:
        written = extend(source, columns, model, wanted, by_path=by_path, prevalence=mix, output=output)
    if output != "-":
        console.say(f"Wrote {written.description} to {output}.")
