"""deccal audit."""

import math
from typing import Annotated, Any

from typer import Option

from deccal.assembly.registry import Registry
from deccal.cli import console
from deccal.cli.cluster import needs_cluster
from deccal.cli.endings import CheckFailed
from deccal.cli.flags import (
    LOSS_HELP,
    ConfigFlags,
    ForecastFlags,
    HistoryFlags,
    Json,
    Prevalence,
    ReadFlags,
    Scheduler,
    TablePaths,
)
from deccal.cli.limits import LimitFlags, Total, by_path_of
from deccal.cli.outputs import require_writable
from deccal.cli.reading import paths_of, read_history
from deccal.cli.roles import roles_of
from deccal.cli.settings import config_of, mix_of, require_sound
from deccal.core.errors import InputError
from deccal.evaluation.auditing.audit import audit as audit_forecast
from deccal.models.checking import audit_assembly
from deccal.models.model import contents_of, load
from deccal.report.answer import furthest
from deccal.report.terminal import render
from deccal.tables.bridge import forecast_of, outcomes_of
from deccal.tables.notices import placing, placing_errors


def audit(
    tables: TablePaths,
    *,
    model_path: Annotated[
        str | None, Option("--model", metavar="MODEL", help="Audit before and after this model's repair.")
    ] = None,
    loss: Annotated[list[str] | None, Option("--loss", metavar="SPEC", help=f"{LOSS_HELP} Repeatable.")] = None,
    as_json: Json = False,
    page: Annotated[str | None, Option("--report", metavar="FILE", help="Also write an HTML report.")] = None,
    fail_above: Annotated[
        float | None, Option("--fail-above", metavar="GAP", help="Exit with status 1 if the gap is larger.")
    ] = None,
    fail_beyond: Annotated[
        float | None,
        Option(
            "--fail-beyond",
            metavar="SHARE",
            help="Exit with status 1 if a decision maker's loss is clearly off its promise by more, such as 0.1.",
        ),
    ] = None,
    prevalence: Prevalence = None,
    scheduler: Scheduler = None,
    total: Total = None,
    limits: LimitFlags,
    forecast: ForecastFlags,
    history: HistoryFlags,
    configuration: ConfigFlags,
    reading: ReadFlags,
) -> None:
    """Find whom a forecast misleads most, and by how much."""
    if fail_above is not None and math.isnan(fail_above):
        raise InputError("--fail-above takes a gap, such as 0.01.")
    if fail_beyond is not None and not fail_beyond >= 0:
        raise InputError("--fail-beyond takes a share from 0 up, such as 0.1 for 10%.")
    tables = paths_of(tables)
    registry, config = Registry(), config_of(configuration)
    model = None if model_path is None else load(model_path, registry=registry)
    columns, mix = roles_of(forecast, history, model), mix_of(prevalence, model)
    if model is None:
        require_sound(config, columns, registry, patching=False)
    else:
        audit_assembly(contents_of(model), config, registry)
    specs, by_path = limits.specs(loss, registry, reading.side_options()), by_path_of(total)
    if by_path and model is None:
        raise InputError("Only a model knows how errors add up along a path. Give --model with --total.")
    if page is not None:
        inputs = [*tables, model_path, history.outcomes_from, configuration.config, *(each.file for each in specs)]
        require_writable(page, "report", inputs)
    with console.progress("reading the table") as step:
        options: dict[str, Any] = {"config": config, "registry": registry, "progress": step}
        options |= {} if model is None else {"prevalence": mix}
        if needs_cluster(tables, columns, scheduler, reading.where, history.outcomes_from):
            from deccal import dask

            if limits.joining:
                flag = limits.joining[0]
                raise InputError(f"On a cluster, an audit takes no {flag}. Name the files, as in folder/*.parquet.")
            if any(each.costs for each in specs):
                raise InputError("On a cluster, an audit's --loss cannot take a value from @COLUMN. Give one number.")
            losses = [each.bound(None) for each in specs]
            options |= {"total": by_path.total} if by_path else {}
            report = dask.audit(tables[0], columns, losses, model=model, client=scheduler, **options)
        else:
            data, losses = read_history(tables, columns, history, reading), []
            for each in specs:
                with placing_errors(data, each.costs):
                    losses.append(each.bound(data))
            with placing(data, {column: column for each in specs for column in each.costs.values()}):
                options |= {"total": by_path.periods(data)} if by_path else {}
                run = audit_forecast if model is None else model.audit
                report = run(forecast_of(data), outcomes_of(data), losses, **data.keywords, **options)
    if page is not None:  # first, so that a closed pipe does not lose it
        with console.progress("drawing the report"):
            report.to_html(page)
    if as_json:
        console.write(report.to_json())
    else:
        console.show(render(report))
    if page is not None:
        console.say(f"Wrote the report to {page}.")
    if fail_above is not None and report.gap > fail_above:
        raise CheckFailed(f"The gap, {report.gap:.4g}, is above {fail_above:g}.")
    if fail_beyond is not None and report.beyond > fail_beyond:
        worst = furthest(report)
        raise CheckFailed(
            f"The loss {worst.name!r} is clearly off its promise by more than {100 * fail_beyond:g}%: "
            f"{worst.promised:.4g} was promised, and {worst.realised:.4g} realised."
        )
