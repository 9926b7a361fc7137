"""deccal audit."""

import math
from typing import Annotated

from typer import Option

from deccal.assembly.registry import Registry
from deccal.cli.endings import CheckFailed
from deccal.cli.flags import (
    LOSS_HELP,
    ConfigFlags,
    ForecastFlags,
    HistoryFlags,
    Json,
    Page,
    Prevalence,
    ReadFlags,
    Scheduler,
    TablePaths,
)
from deccal.cli.limits import LimitFlags, Total, by_path_of
from deccal.cli.outputs import present, require_writable
from deccal.cli.roles import roles_of
from deccal.cli.settings import config_of, mix_of, require_sound
from deccal.cli.sources import open_source, paths_of
from deccal.core.errors import InputError
from deccal.models.checking import audit_assembly
from deccal.models.model import contents_of, load
from deccal.report.answer import furthest
from deccal.report.terminal import render
from deccal.tables.jobs.audit import audit as run_audit


def audit(
    tables: TablePaths,
    *,
    model_path: Annotated[
        str | None, Option("--model", metavar="MODEL", help="Audit before and after this model's repair.")
    ] = None,
    loss: Annotated[list[str] | None, Option("--loss", metavar="SPEC", help=f"{LOSS_HELP} Repeatable.")] = None,
    as_json: Json = False,
    page: Page = None,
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
    paths = paths_of(tables)
    registry = Registry()
    config = config_of(configuration)
    model = None if model_path is None else load(model_path, registry=registry)
    columns = roles_of(forecast, history, model)
    mix = mix_of(prevalence, model)
    if model is None:
        require_sound(config, columns, registry, patching=False)
    else:
        audit_assembly(contents_of(model), config, registry)
    specs = limits.specs(loss, registry, reading.side_options())
    by_path = by_path_of(total)
    if by_path and model is None:
        raise InputError("Only a model knows how errors add up along a path. Give --model with --total.")
    if page is not None:
        inputs = [*paths, model_path, history.outcomes_from, configuration.config, *(each.file for each in specs)]
        require_writable(page, "report", inputs)
    with open_source(paths, reading, history, scheduler) as source:
        report = run_audit(
            source, columns, specs, model=model, prevalence=mix, by_path=by_path, config=config, registry=registry
        )
    present(report, render, as_json=as_json, page=page)
    if fail_above is not None and report.gap > fail_above:
        raise CheckFailed(f"The gap, {report.gap:.4g}, is above {fail_above:g}.")
    if fail_beyond is not None and report.beyond > fail_beyond:
        worst = furthest(report)
        raise CheckFailed(
            f"The loss {worst.name!r} is clearly off its promise by more than {100 * fail_beyond:g}%: "
            f"{worst.promised:.4g} was promised, and {worst.realised:.4g} realised."
        )
