"""An audit's report, section by section."""

from collections.abc import Iterator

from attrs import evolve

from deccal.core.errors import listed
from deccal.report import answer, audit_screen, audit_tables, sentences
from deccal.report.document import (
    PAGE_ROWS,
    Block,
    Detail,
    Document,
    Figure,
    Group,
    Paragraph,
    Plot,
    Section,
    Span,
    SpanStyle,
    Table,
    folded_table,
)
from deccal.report.findings import Findings
from deccal.report.formats import number
from deccal.report.model_document import fit_figure
from deccal.report.ranking import listed_losses

_PLOTS = "deccal.report.plots"
_PLOTTED_LOSSES = 6
_PLOTTED_PARTS = 12
_SERIES_ON_PAGE = 10
_SERIES_ON_SCREEN = 5
_FEWEST_LOSSES = 2
_MOST_LEVELS = 23  # what a forecast hub asks for
_LEVELS_PER_LINE = 4


def audit_document(report: Findings, screen_rows: int | None = None) -> Document:
    """The document of an audit.

    Args:
        report: What the audit found.
        screen_rows: How many rows of tables a terminal has room for in the details. None for a page.
    """
    rows = screen_rows or PAGE_ROWS
    levels = min(_MOST_LEVELS, _LEVELS_PER_LINE * rows)
    series = list(_series(report, min(rows, _SERIES_ON_SCREEN) if screen_rows else _SERIES_ON_PAGE))
    labels = list(_labels(report, min(rows, _SERIES_ON_SCREEN) if screen_rows else rows))
    loss_rows = rows
    if screen_rows:  # the series come first, and the losses get the room that is left
        loss_rows -= len(report.by) + sum(len(block.rows) for block in (*labels, *series) if isinstance(block, Table))

    found_fault = any(side.miscalibrated for side in _sides(report))
    sections = {
        "Do the promises hold?": _promises(report),
        "Who is misled?": _verdict(report),
        "How large is the worst fault?": _gap(report, levels),
        "Did calibrating help?": _before_and_after(report, levels),
        "Which labels mislead?": labels,
        "Do faults differ by series?": series,
        "Which series are off?": _parts(report, rows, wide=screen_rows is None),
        "What was promised, and what did it cost?": _losses(report, loss_rows),
        "Where does the forecast go wrong?" if found_fault else "Where did the search look?": _witness(report),
        "Do its probabilities hold?": _reliability(report, rows),
        "How was the model fitted?": _fit(report),
    }
    return Document(
        title=f"Forecast audit: {sentences.lowered(audit_screen.headline(report))}",
        opening=audit_screen.opening(report),
        sections=audit_screen.sections(report),
        alarm=audit_screen.is_bad_news(report),
        details=[Section(heading, list(blocks)) for heading, blocks in sections.items()],
    )


def _promises(report: Findings) -> Iterator[Block]:
    style: SpanStyle = "alarm" if answer.standing(report) == "fail" else "strong"
    yield Paragraph(Span(f"{answer.headline(report)}.", style), answer.promises(report))
    yield Paragraph(answer.saving(report))


def _verdict(report: Findings) -> Iterator[Block]:
    yield Paragraph(_labelled_verdict("Verdict", report), sentences.meaning(report))
    if report.miscalibrated:
        yield Paragraph(Span(sentences.story(report), "strong"))
    if not report.ratios:
        return
    text = [
        Paragraph(
            f"The loss of someone {report.ratios_of}, at every ratio of two costs that add up to 1. "
            "Where the dashed line leaves the band, the promise is clearly off."
        )
    ]
    if _from_quantiles(report):
        caveat = "A promise from quantiles rests on deccal's filling, and can be off though they are true."
        text.append(Paragraph(caveat, style="note"))
    yield Detail(Figure("Promised and realised loss at every cost ratio", _plots(report, "ratios", 2.7), text))


def _gap(report: Findings, levels: int) -> Iterator[Block]:
    yield Paragraph(sentences.gap(report), sentences.warning(report), answer.ceiling(report))
    yield Paragraph(sentences.bound(report))
    if report.coverage:
        yield Paragraph(sentences.coverage(report, levels))
    score = sentences.score(report) if report.before is None else ""
    yield Paragraph(sentences.rows(report), score, sentences.unit(report), style="footnote")


def _before_and_after(report: Findings, levels: int) -> Iterator[Block]:
    before = report.before
    if before is None:
        return
    power = "" if before.miscalibrated else f" (detectable gap {sentences.detectable(before)})"
    yield Paragraph(
        _labelled_verdict("Before calibration", before, power),
        sentences.gap(before),
        Span("" if before.miscalibrated else sentences.warning(before), detail=True),
        Span(sentences.bound(before), detail=True),
    )
    if before.coverage and before.coverage != report.coverage:
        yield Paragraph(sentences.coverage(before, levels))
    yield Detail(Paragraph(_labelled_verdict("After calibration", report), sentences.gap(report)))
    if before.coverage and not report.coverage:
        yield Detail(Paragraph(sentences.unit(before), "So the two gaps do not compare."))
    yield Paragraph(Span("Accuracy.", "strong", detail=True), sentences.score(report))


def _labels(report: Findings, rows: int) -> Iterator[Block]:
    if not report.labels:
        return
    found = [each for each in report.labels if each.misleads]
    text = [f"Labels that mislead: {len(found) or 'none'} found among {len(report.labels):,}."]
    if report.before is not None:
        earlier = [each.name for each in report.before.labels if each.misleads]
        text.append(f"Before calibration: {listed(earlier, _SERIES_ON_SCREEN) if earlier else 'none found'}.")
    yield Paragraph(*text)
    if found:
        yield audit_tables.labels(found, rows)


def _series(report: Findings, rows: int) -> Iterator[Block]:
    if report.series is None:
        return
    yield Paragraph(sentences.series(report.series))
    if report.series.found:
        yield audit_tables.series(report.series, rows)
        caveat = "The test is of all series together. Picking the worst overstates their figures."
        yield Detail(Paragraph(caveat, style="note"))


def _parts(report: Findings, rows: int, *, wide: bool) -> Iterator[Block]:
    if not report.by:
        return
    plotted = min(len(report.by), _PLOTTED_PARTS)
    plot = Plot(f"{_PLOTS}:by", report, 0.8 + 0.45 * plotted, {"most": plotted})
    text = Paragraph(
        "Each series has an audit of its own. All gaps are in one unit, and the p-values are corrected for their "
        "number. The intervals are not, so one may miss zero where nothing was found.",
        "Only the worst series are drawn." if plotted < len(report.by) else "",
    )
    yield Detail(Figure("The gap of each series", [plot], [text]))
    yield folded_table("All series", audit_tables.parts(report, rows, wide=wide))


def _losses(report: Findings, rows: int) -> Iterator[Block]:
    if not report.losses:
        return
    if rows < min(len(report.losses), _FEWEST_LOSSES):
        yield Paragraph("The decision makers' losses are in the HTML report and the JSON.", style="note")
        return
    yield Detail(_losses_figure(report))
    table = audit_tables.losses(report, rows)
    glossary = Paragraph(
        Span("Difference", "strong"),
        "is realised minus promised.",
        Span("Best constant", "strong"),
        "is the loss of the best single action for all rows, in hindsight: the forecast should beat it.",
        Span("Type regret", "strong"),
        "is what following another decision maker, or that constant, would have saved.",
        style="note",
    )
    if report.before is None:
        yield folded_table("All decision makers", table, Detail(glossary))
    else:
        yield folded_table("Before and after", audit_tables.changes(report, report.before, rows))
        yield Detail(folded_table("After calibration, in detail", table, glossary, folded=True))
    yield Detail(Group("By action", list(_actions(report, rows)), folded=True))


def _losses_figure(report: Findings) -> Figure:
    plotted = min(len(report.losses), _PLOTTED_LOSSES)
    text = [
        Paragraph(
            "Each decision maker takes the action that the forecast says is best, and is promised a loss for it. "
            "The bars set that promise against the loss per row that they really got."
        ),
        Paragraph(
            "Each has their own scale. The loss is clearly off when the black line, a 95% band for all at once, "
            "misses the end of the grey bar. That check is apart from the verdict.",
            "Only the most misled are drawn." if plotted < len(report.losses) else "",
            style="note",
        ),
    ]
    plots = _plots(report, "losses", 0.35 + 0.62 * plotted, most=plotted)
    return Figure("Promised and realised loss of each decision maker", plots, text)


def _actions(report: Findings, most_losses: int) -> Iterator[Block]:
    for index in listed_losses(report, most_losses):
        loss = report.losses[index]
        yield Paragraph(loss.name, style="subheading")
        yield Paragraph(
            f"The best constant action is {loss.best_constant_action}, with a loss of {number(loss.best_constant)}.",
            style="note",
        )
        yield audit_tables.actions(loss)


def _witness(report: Findings) -> Iterator[Block]:
    pairs = zip(_plots(report, "witness", 0.95), _sides(report), strict=True)
    plots = [evolve(plot, text=sentences.story(side)) for plot, side in pairs]
    text = Paragraph(
        "The audit searches some rows for the decision maker who is misled most, the",
        Span("witness,", "emphasis"),
        "and checks on the others. Here is one simple case like the witness's.",
    )
    yield Detail(Figure("How often the event was forecast, and how often it happened", plots, [text]))


def _reliability(report: Findings, rows: int) -> Iterator[Block]:
    height = 2.5
    if report.is_by_class:
        height = 3.3
        text = (
            "Reliability: what is given 30% should happen 30% of the time, on the dashed line. "
            "Larger dots have more rows, and small ones stray by chance."
        )
    elif _from_quantiles(report):
        text = (
            "Reliability: between two quantiles, the share of outcomes should be level with the dashed line. "
            "Ends above it mean that the forecast is too narrow, and ends below it that it is too wide."
        )
    else:
        text = (
            "Reliability (PIT): outcomes should fall evenly across their forecasts, level with the dashed line. "
            "High ends mean that the forecast is too narrow, a hump that it is too wide, and a slope that it is biased."
        )
    yield Detail(Figure("Reliability of the forecast", _plots(report, "reliability", height), [Paragraph(text)]))

    note = Paragraph("A true quantile's level lies between the two shares, up to chance.", style="note")
    suffixes = [""] if report.before is None else [" before calibration", " after calibration"]
    for side, suffix in zip(_sides(report), suffixes, strict=True):
        if side.coverage:
            yield Detail(folded_table(f"Coverage of each level{suffix}", audit_tables.coverage(side, rows), note))


def _fit(report: Findings) -> Iterator[Block]:
    if report.fit is None:
        return
    # If the score moved though the pooled fit changes nothing, some series' own fit did.
    refitted = bool(report.by) and report.before is not None and report.before.score != report.score
    yield Detail(fit_figure(report.fit, refitted))


def _labelled_verdict(label: str, report: Findings, remark: str = "") -> Span:
    # Never green: finding nothing is no pass.
    return Span(f"{label}: {report.verdict}{remark}.", "alarm" if report.miscalibrated else "strong")


def _plots(report: Findings, name: str, height: float, **options: object) -> list[Plot]:
    """One plot, or with a model one before calibration and one after."""
    function = f"{_PLOTS}:{name}"
    if report.before is None:
        return [Plot(function, report, height, options)]
    return [
        Plot(function, report, height, {**options, "before": True}, "Before calibration"),
        Plot(function, report, height, options, "After calibration"),
    ]


def _sides(report: Findings) -> list[Findings]:
    """The findings before calibration, if a model was audited, and after."""
    return [report] if report.before is None else [report.before, report]


def _from_quantiles(report: Findings) -> bool:
    return any(side.coverage for side in _sides(report))
