"""The demos' findings, told step by step for a terminal."""

from collections.abc import Iterator

from attrs import evolve
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from deccal.cli.demos import Experience, Findings
from deccal.cli.demos.live import LEFT_OVER, SHORT, Season
from deccal.report import backtest_words
from deccal.report.findings import Findings as Audit
from deccal.report.formats import number, percent

_ROUTES_SHOWN = 3


def of_flights(found: Findings) -> Iterator[RenderableType]:
    report = found.report
    before = found.report.before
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
    table = _table(
        ("A minute\nlate costs", "Forecast"),
        ("Mean\nbuffer", "Late:\npromised", "Late:\nreally", "Cost:\npromised", "Cost:\nreally"),
    )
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


def of_routes(season: Season) -> Iterator[RenderableType]:
    week = season.first_week.sort("forecast", "route", descending=True)
    found = season.backtest
    yield Text(
        f"Each week a planner orders packs of meal vouchers for {len(week)} routes from New York, one for each flight "
        f"that will land late. A pack short costs {SHORT}, and one left over {LEFT_OVER}. The forecast is the mean of "
        "the last four weeks, and the seasons move it. The flights are real; the planner is made up.\n"
    )
    yield _step("1. Fit", f"on the first {season.fit.rows // len(week)} weeks. The routes share one fit.")
    yield _step("2. Decide", f"for the week of {found.first}. Three of the routes:\n")
    table = _table(("Route",), ("Forecast", "Order", "Promised cost", "Late flights"))
    for row in week.gather_every(len(week) // _ROUTES_SHOWN + 1).iter_rows(named=True):
        table.add_row(
            row["route"], f"{row['forecast']:.1f}", f"{row['order']:.0f}", f"{row['promised']:.1f}", str(row["late"])
        )
    yield table
    yield Text()
    yield _step(
        "3. Update", "when the week has closed. " + " ".join(str(evolve(season.first_update, moved=())).splitlines())
    )
    yield _step("4. Monitor", f"as that goes on, until {found.last}.")
    raw = f"Alarm at {season.raw_monitor.time}." if season.raw_monitor.alarm else "No alarm."
    yield Text(f"The raw forecast, which claims to be certain: {raw}\nThe model: {season.monitor.sentence}")
    yield _step("5. What it saved.", "A planner would add each route's own past errors to the forecast.\n")
    table = _table(("Orders from",), ("Cost per route and week",))
    table.add_row("the forecast and past errors", f"{found.against.realised:.2f}")
    table.add_row("deccal, never updated", f"{season.never_updated:.2f}")
    table.add_row("deccal, updated weekly", f"{found.realised:.2f}", style="bold")
    yield table
    yield Text(
        f"\n{backtest_words.saving(found)} That is {backtest_words.verdict(found)}. {backtest_words.certainty(found)} "
        f"{backtest_words.promise(found)}\n"
    )


def _table(labels: tuple[str, ...], figures: tuple[str, ...]) -> Table:
    table = Table(*labels, box=None, pad_edge=False)
    for heading in figures:
        table.add_column(heading, justify="right")
    return table


def _step(name: str, words: str) -> Text:
    return Text.assemble((name, "bold"), " ", words)


def _verdict(audit: Audit) -> str:
    return f"{'miscalibrated' if audit.miscalibrated else 'no fault found'}, gap {number(audit.gap, 2)}."


def _figures(each: Experience) -> list[str]:
    costs = [f"{cost:.1f}" for cost in (each.promised_cost, each.cost)]
    return [f"{each.buffer:.0f} min", percent(each.promised_late), percent(each.late), *costs]
