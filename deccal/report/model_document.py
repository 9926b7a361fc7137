"""A model's report: what its fit chose and gained."""

from collections.abc import Mapping, Sequence

from deccal.core.errors import counted
from deccal.core.summary import Promise, PromiseRecord, Summary
from deccal.report import sentences
from deccal.report.audit_tables import cut_note
from deccal.report.document import PAGE_ROWS, Block, Document, Figure, Paragraph, Plot, Section, Table, folded_table
from deccal.report.formats import number, percent

_PLOT_HEIGHT = 2.3
_NO_GAIN = "-"
_CAPTIONS = {"score": "Score (lower is better)", "gap": "Gap that each round set out to mend"}


def model_document(
    summary: Summary, summaries: Mapping[str, Summary], screen_rows: int | None = None, *, domain: str = ""
) -> Document:
    """The document of a model.

    Args:
        summary: The pooled fit.
        summaries: The fit of each value of `by`.
        screen_rows: How many rows of tables a terminal has room for. None for a page.
        domain: What the model forecasts, for the heading.
    """
    title = f"deccal.Model for {domain}"
    refitted = any(each.changed for each in summaries.values())
    promises = _promises(summary.promises, screen_rows or PAGE_ROWS)
    sections = [Section("What did the fit choose?", [fit_figure(summary, refitted)])]
    if summaries:
        table = _fits_table(summaries, screen_rows or PAGE_ROWS)
        group = folded_table("Series with a fit of their own, beside the pooled fit above", table)
        sections.append(Section("", [group]))
    if screen_rows is not None:
        return Document(title, [], [Section("", [*promises, *sections[0].blocks]), *sections[1:]])
    opening = _opening(title, summary, refitted)
    return Document(title, opening, [Section("Are its promises kept?", promises)], details=sections)


def _opening(title: str, summary: Summary, refitted: bool) -> list[Block]:
    """A page's first screen, which uses none of deccal's own terms."""
    lead = [f"The model learnt from {counted(summary.rows, 'row')}."]
    if not summary.changed:
        headline = "Only some series are corrected" if refitted else "The forecast is left as it was given"
    elif summary.start and _gain(summary) != _NO_GAIN:
        headline = f"The corrected forecast is {_gain(summary)}"
        lead.insert(0, "That is by its mean error, on rows that were held out of the fit.")
    else:
        headline = "The forecast is corrected"
    return [Paragraph(title, style="note"), Paragraph(headline, style="headline"), Paragraph(*lead, style="lead")]


def fit_figure(summary: Summary, refitted: bool) -> Figure:
    """A fit in words, with plots of its rounds if it had any. `refitted` is as for `sentences.fit`."""
    plots = []
    if summary.history:
        plots = [
            Plot("deccal.report.plots:rounds", summary, _PLOT_HEIGHT, {"figure": figure}, caption)
            for figure, caption in _CAPTIONS.items()
        ]
    return Figure("The rounds of the fit", plots, [Paragraph(line) for line in sentences.fit(summary, refitted)])


def _promises(records: Sequence[PromiseRecord], most: int) -> list[Block]:
    """If there are too many to show, broken promises go first."""
    if not records:
        return []
    shown = records if len(records) <= most else sorted(records, key=lambda each: not each.after.is_broken)[:most]
    rows = [[each.name, *_cells(each.before), *_cells(each.after)] for each in shown]
    headings = ["Decision maker", "Promised\nbefore", "Realised\nbefore", "Promised\nafter", "Realised\nafter"]
    notes = cut_note(len(rows), len(records), "first")
    lead = Paragraph("Promised and realised loss for each row, on held-out rows, with 95% intervals:")
    return [lead, Table(headings, rows, notes)]


def _cells(promise: Promise | None) -> list[str]:
    if promise is None:
        return ["-", "-"]
    return [
        number(promise.promised),
        f"{number(promise.realised)} ± {number(promise.interval[1] - promise.realised, 2)}",
    ]


def _fits_table(summaries: Mapping[str, Summary], most: int) -> Table:
    rows = [
        [key, f"{each.rows:,}", each.start or "left as given", str(each.rounds), _gain(each)]
        for key, each in list(summaries.items())[:most]
    ]
    headings = ["Series", "Rows", "Start", "Rounds", "Held-out\nscore"]
    return Table(headings, rows, cut_note(len(rows), len(summaries), "first"))


def _gain(summary: Summary) -> str:
    """Such as `12% better`, or a dash if there is nothing to compare."""
    if not summary.changed or not summary.raw_score or summary.score is None:
        return _NO_GAIN
    share = (summary.raw_score - summary.score) / abs(summary.raw_score)
    return f"{percent(abs(share))} {'better' if share >= 0 else 'worse'}"
