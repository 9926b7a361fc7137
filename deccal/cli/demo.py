"""deccal demo."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from typer import Option

from deccal.base.errors import InputError
from deccal.base.files import replacing
from deccal.cli import console
from deccal.cli.outputs import require_writable
from deccal.demo import Experience, Findings, run, tables
from deccal.report.findings import Findings as Audit
from deccal.report.formats import number, percent


def demo(
    *,
    page: Annotated[str, Option("--report", metavar="FILE", help="Where to write the report.")] = "deccal-demo.html",
    folder: Annotated[
        str | None, Option("--data", metavar="DIR", help="Also write the flights there, as past.csv and new.csv.")
    ] = None,
) -> None:
    """See it work on real forecasts of flight delays."""
    require_writable(page, "report", () if folder is None else _write_tables(Path(folder)))
    with console.progress("reading the flights") as step:
        found = run(step)
        step("drawing the report")
        found.report.to_html(page)
    console.show(Group(*_story(found)))
    console.say(f"The full report is in {page}.")
    if folder is None:
        console.say("To try the other commands on these flights, get them with: deccal demo --data .")
    else:
        console.say(f"Next, try: deccal audit {Path(folder, 'past.csv')} --normal mean,sd --outcome delay --group date")


def _write_tables(folder: Path) -> list[str]:
    contents = {folder / name: content for name, content in tables().items()}
    for path, content in contents.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise InputError(f"{path} exists and is not the demo's. Give --data another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        with replacing(path) as file:
            file.write(content)
    return list(map(str, contents))


def _story(found: Findings) -> Iterator[RenderableType]:
    report, before = found.report, found.report.before
    assert before is not None
    yield Text(
        "A model forecasts how late flights from New York will land. A traveller uses it to choose a buffer: "
        "how long after the timetabled landing to arrange a meeting.\n"
    )
    yield _step("1. Audit", f"{found.audit.rows:,} past flights: {_verdict(found.audit)} {found.audit.witness}")
    yield _step("2. Calibrate", "on those flights, with no access to the model.")
    yield _step(
        "3. Decide",
        f"on {report.rows:,} flights from other days. A minute of waiting costs 1, and a minute late costs more:\n",
    )
    table = Table(box=None, pad_edge=False)
    table.add_column("A minute\nlate costs")
    table.add_column("Forecast")
    for heading in ("Mean\nbuffer", "Late:\npromised", "Late:\nreally", "Cost:\npromised", "Cost:\nreally"):
        table.add_column(heading, justify="right")
    for each in found.travellers:
        table.add_row(str(each.lateness), "raw", *_figures(each.before))
        table.add_row("", "calibrated", *_figures(each.after), style="bold")
    yield table
    most = max(found.travellers, key=lambda each: abs(each.before.cost / each.before.promised_cost - 1))
    yield Text(
        f"\nThe traveller for whom a minute late costs {most.lateness} was promised a cost of "
        f"{most.before.promised_cost:.0f} a flight, and paid {most.before.cost:.0f}. After calibration the promise was "
        f"{most.after.promised_cost:.0f}, and they paid {most.after.cost:.0f}.\n"
    )
    yield _step("4. Audit again,", f"on the new flights. Raw: {_verdict(before)} Calibrated: {_verdict(report)}")
    yield Text(
        "The gap measures how far the most misled decision maker's loss is from its promise. "
        f"Calibration removed {1 - max(report.gap, 0) / before.gap:.0%} of it.\n"
    )


def _step(name: str, words: str) -> Text:
    return Text.assemble((name, "bold"), " ", words)


def _verdict(audit: Audit) -> str:
    return f"{'miscalibrated' if audit.miscalibrated else 'no fault found'}, gap {number(audit.gap, 2)}."


def _figures(each: Experience) -> list[str]:
    costs = [f"{cost:.1f}" for cost in (each.promised_cost, each.cost)]
    return [f"{each.buffer:.0f} min", percent(each.promised_late), percent(each.late), *costs]
