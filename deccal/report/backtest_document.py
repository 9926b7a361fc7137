"""A backtest's report, section by section."""

from collections.abc import Iterator
from itertools import pairwise

from deccal.report import backtest_service_words as service_words
from deccal.report import backtest_words as words
from deccal.report.backtest_findings import BacktestFindings, Measure, Period, Service
from deccal.report.document import Block, Detail, Document, Figure, Paragraph, Plot, Section, Span, Table, labelled
from deccal.report.formats import number, rate
from deccal.report.ranking import sign

_PLOTS = "deccal.report.time_plots"
_PLOT_HEIGHT = 2.6
_PERIODS_ON_PAGE = 6
_PERIODS_ON_SCREEN = 4
_SERIES_ON_PAGE = 6  # at each end of the ranking
_SERIES_ON_SCREEN = 3
_EQUAL_STOCK = "Stock for\nequal service"


def backtest_document(backtest: BacktestFindings, *, screen: bool = False) -> Document:
    """The document of a backtest.

    Args:
        backtest: What the backtest found.
        screen: Whether the tables are to be short enough for a terminal.
    """
    periods = _PERIODS_ON_SCREEN if screen else _PERIODS_ON_PAGE
    series = _SERIES_ON_SCREEN if screen else _SERIES_ON_PAGE
    if backtest.has_costs:
        title = f"Backtest: {words.verdict(backtest)}"
        opening = _in_money(backtest)
        alarm = sign(backtest.against.change.interval) > 0
        sections = [
            Section("Which series gain and lose most?", list(_series(backtest, series))),
            Section("Where did the decisions differ?", list(_actions(backtest))),
            Section("Was the promise kept?", [_promise(backtest, periods)]),
        ]
    else:
        title = f"Backtest: {service_words.verdict(backtest)}"
        opening = _in_service(backtest)
        alarm = service_words.standing(backtest) < 0
        sections = [Section("Which series fall furthest short?", list(_worst_served(backtest, 2 * series)))]
    no_hindsight = Span("Each forecast used only the outcomes that were known when it was made.", detail=True)
    return Document(
        title=title,
        opening=[Detail(Paragraph(title, style="headline")), *opening],
        sections=[
            Section("What would have changed?", [_comparison(backtest)]),
            *sections,
            Section("How was it tested?", [Paragraph(words.method(backtest), no_hindsight, style="footnote")]),
        ],
        alarm=alarm,
    )


def answer(backtest: BacktestFindings) -> str:
    """The first sentence of every form of the report."""
    return words.saving(backtest) if backtest.has_costs else service_words.reached(backtest)


def _in_money(backtest: BacktestFindings) -> list[Block]:
    blocks: list[Block] = [Paragraph(Span(answer(backtest), "strong"), words.reading(backtest), style="lead")]
    advice = words.advice(backtest)
    if backtest.targets:
        blocks.append(Paragraph(service_words.reached(backtest), service_words.stock(backtest)))
    if service_words.standing(backtest) < 0:
        advice = f"deccal gave clearly less service than was asked, so raise the target if you use it. {advice}"
    return [*blocks, *_follow_up(backtest, words.certainty(backtest), words.sources(backtest), advice)]


def _in_service(backtest: BacktestFindings) -> list[Block]:
    return [
        Paragraph(Span(answer(backtest), "strong"), style="lead"),
        Paragraph(service_words.stock(backtest)),
        *_follow_up(
            backtest, service_words.certainty(backtest), service_words.weakest(backtest), service_words.advice(backtest)
        ),
    ]


def _follow_up(backtest: BacktestFindings, certainty: str, where: str, advice: str) -> list[Block]:
    """What a manager asks on hearing the answer."""
    answers = {"How sure:": f"{certainty} {words.evidence(backtest)}", "Where:": where, "What to do:": advice}
    return [labelled(label, text) for label, text in answers.items() if text]


def _comparison(backtest: BacktestFindings) -> Figure:
    equal = backtest.equal_service
    ours = _policy_cells(backtest, backtest.realised, backtest.service)
    theirs = _policy_cells(backtest, backtest.against.realised, backtest.against.service)
    definitions = []
    if backtest.service is not None:
        definitions.append("The service level is the share of decisions that left no demand unmet.")
        if backtest.service.fill_rate is not None:
            definitions.append("The fill rate is the share of all demand that was met.")
    if equal is not None:
        ours[_EQUAL_STOCK] = number(equal.stock, 4)
        theirs[_EQUAL_STOCK] = number(equal.against_stock, 4)
        definitions.append("For equal service, all of a side's stocks are multiplied by one factor, with hindsight.")
    blocks: list[Block] = [
        Detail(Paragraph(f"The rival is {backtest.against.name}.")),
        Table(["Decided by", *ours], [["deccal", *ours.values()], ["The rival", *theirs.values()]]),
        Detail(Paragraph(*definitions, style="note")),
    ]
    if backtest.has_costs:
        plot = Plot(f"{_PLOTS}:saving", backtest, _PLOT_HEIGHT, caption="Saved so far")
        return Figure("The saving against the rival, added up over time", [plot], blocks)
    plots = [
        Plot(f"{_PLOTS}:service", backtest, _PLOT_HEIGHT, {"measure": each.measure}, _caption(each.measure))
        for each in backtest.targets
    ]
    return Figure("The service of both sides over time, and that asked for", plots, blocks)


def _caption(measure: Measure) -> str:
    return service_words.name_of(measure).capitalize()


def _policy_cells(backtest: BacktestFindings, realised: float, service: Service | None) -> dict[str, str]:
    """One way of deciding, by column heading."""
    cells = {"Cost per\ndecision": number(realised, 4)} if backtest.has_costs else {}
    if service is not None:
        cells["Service\nlevel"] = rate(service.service_level)
        if service.fill_rate is not None:
            cells["Fill\nrate"] = rate(service.fill_rate)
        cells["Mean\norder"] = number(service.mean_order, 4)
        if any(each and each.mean_stock != each.mean_order for each in (backtest.service, backtest.against.service)):
            cells["Mean\nstock"] = number(service.mean_stock, 4)
    return cells


def _worst_served(backtest: BacktestFindings, most: int) -> Iterator[Block]:
    """The `most` series that fell furthest short."""
    if len(backtest.series) < 2 or not backtest.targets:
        return
    measure = service_words.tightest(backtest)
    short = service_words.falling_short(backtest.series, measure)
    if not short:
        return
    name = service_words.name_of(measure)
    yield Paragraph(f"Of {len(backtest.series):,} series, {len(short):,} got a lower {name} than was asked.")
    rows = [
        [each.name, f"{each.rows:,}", rate(target.asked), rate(target.reached), rate(target.against)]
        for each, target in short[:most]
    ]
    yield Table(["Series", "Decisions", "Asked", "deccal", "Rival"], rows)
    yield Detail(Paragraph("Even if every order is right, many series fall short by chance.", style="note"))


def _actions(backtest: BacktestFindings) -> Iterator[Block]:
    rows = [[each.name, f"{each.rows:,}", number(each.total_change, signed=True)] for each in backtest.actions]
    if rows:
        yield Detail(Table(["deccal chose", "Decisions", "Change in cost"], rows))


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
    return [words.time_of(periods[0]), *_loss_cells(promised, realised, against)]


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
