"""A backtest's report, section by section."""

from collections.abc import Iterator
from itertools import pairwise

from deccal.report import backtest_words as words
from deccal.report.backtest_findings import BacktestFindings, Period, Service
from deccal.report.document import Block, Detail, Document, Figure, Paragraph, Plot, Section, Span, Table
from deccal.report.formats import number
from deccal.report.ranking import sign

_PLOTS = "deccal.report.time_plots"
_PLOT_HEIGHT = 2.6
_PERIODS_ON_PAGE = 6
_PERIODS_ON_SCREEN = 4
_SERIES_ON_PAGE = 6  # at each end of the ranking
_SERIES_ON_SCREEN = 3


def backtest_document(backtest: BacktestFindings, *, screen: bool = False) -> Document:
    """The document of a backtest.

    Args:
        backtest: What the backtest found.
        screen: Whether the tables are to be short enough for a terminal.
    """
    title = f"Backtest: {words.verdict(backtest)}"
    periods = _PERIODS_ON_SCREEN if screen else _PERIODS_ON_PAGE
    series = _SERIES_ON_SCREEN if screen else _SERIES_ON_PAGE
    no_hindsight = Span("Each decision used only the outcomes that were known when it was made.", detail=True)
    return Document(
        title=title,
        opening=[
            Detail(Paragraph(title, style="headline")),
            Paragraph(Span(words.saving(backtest), "strong"), f"That is {words.verdict(backtest)}.", style="lead"),
            Paragraph(words.certainty(backtest)),
            Paragraph(words.rows(backtest), no_hindsight, style="footnote"),
        ],
        sections=[
            Section("What would have changed?", [_comparison(backtest)]),
            Section("Was the promise kept?", [_promise(backtest, periods)]),
            Section("Which series gain and lose most?", list(_series(backtest, series))),
        ],
        alarm=sign(backtest.against.change.interval) > 0,
    )


def _comparison(backtest: BacktestFindings) -> Figure:
    ours = _policy_cells(backtest.realised, backtest.service)
    theirs = _policy_cells(backtest.against.realised, backtest.against.service)
    blocks: list[Block] = [
        Detail(Paragraph(f"The rival is {backtest.against.name}.")),
        Table(["Decided by", *ours], [["deccal", *ours.values()], ["The rival", *theirs.values()]]),
    ]
    if backtest.service is not None:
        definitions = ["The service level is the share of rows whose order covered the outcome."]
        if backtest.service.fill_rate is not None:
            definitions.append("The fill rate is the share of all demand that was met.")
        blocks.append(Detail(Paragraph(*definitions, style="note")))
    plot = Plot(f"{_PLOTS}:saving", backtest, _PLOT_HEIGHT, caption="Saved so far")
    return Figure("The saving against the rival, added up over time", [plot], blocks)


def _policy_cells(realised: float, service: Service | None) -> dict[str, str]:
    """One way of deciding, by column heading."""
    cells = {"Loss\nper row": number(realised, 4)}
    if service is not None:
        cells["Service\nlevel"] = f"{service.service_level:.1%}"
        if service.fill_rate is not None:
            cells["Fill\nrate"] = f"{service.fill_rate:.1%}"
        cells["Mean\norder"] = number(service.mean_order, 4)
    return cells


def _promise(backtest: BacktestFindings, most_rows: int) -> Figure:
    count = len(backtest.periods)
    edges = sorted({count * step // most_rows for step in range(most_rows + 1)})
    rows = [_merged_row(backtest.periods[start:stop]) for start, stop in pairwise(edges)]
    table = Table(["Loss per row from", "Promised", "Realised", "Rival", "Change"], rows)
    plot = Plot(f"{_PLOTS}:promise", backtest, _PLOT_HEIGHT, caption="Loss per row")
    description = "Promised and realised loss over time, and the rival's"
    return Figure(description, [plot], [Paragraph(words.promise(backtest)), table])


def _merged_row(periods: tuple[Period, ...]) -> list[str]:
    """The first time and the weighted mean losses of neighbouring periods."""
    weight = sum(each.weight for each in periods)
    promised = sum(each.weight * each.promised for each in periods) / weight
    realised = sum(each.weight * each.realised for each in periods) / weight
    against = sum(each.weight * each.against for each in periods) / weight
    time = periods[0].time
    return [time if isinstance(time, str) else f"{time:.15g}", *_loss_cells(promised, realised, against)]


def _series(backtest: BacktestFindings, most: int) -> Iterator[Block]:
    """The `most` that gained most, and as many that lost most."""
    gained = [each for each in backtest.series if each.total_change < 0]
    lost = [each for each in backtest.series if each.total_change > 0]
    if not gained and not lost:
        return
    caveat = "Losses are per row, and a change below zero is a saving. Among many series, some are far out by chance."
    yield Paragraph(
        f"Of {len(backtest.series):,} series, {len(gained):,} gained and {len(lost):,} lost. Those that did so most:"
    )
    rows = [
        [each.name, *_loss_cells(each.promised, each.realised, each.against), number(each.total_change, signed=True)]
        for each in (*gained[:most], *lost[-most:])
    ]
    yield Table(["Series", "Promised", "Realised", "Rival", "Change", "In all"], rows)
    yield Detail(Paragraph(caveat, style="note"))


def _loss_cells(promised: float, realised: float, against: float) -> list[str]:
    change = f"{(realised - against) / abs(against):+z.1%}" if against else "-"
    return [number(promised), number(realised), number(against), change]
