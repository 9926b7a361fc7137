"""A model's report: what its fit chose and gained."""

from collections.abc import Mapping

from deccal.core.summary import Summary
from deccal.report import sentences
from deccal.report.audit_tables import cut_note
from deccal.report.document import PAGE_ROWS, Document, Figure, Paragraph, Plot, Section, Table, folded_table
from deccal.report.formats import percent

_PLOT_HEIGHT = 2.3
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
    sections = [Section(title, [fit_figure(summary, refitted)])]
    if summaries:
        table = _fits_table(summaries, screen_rows or PAGE_ROWS)
        group = folded_table("Series with a fit of their own, beside the pooled fit above", table)
        sections.append(Section("", [group]))
    return Document(title, [], sections)


def fit_figure(summary: Summary, refitted: bool) -> Figure:
    """A fit in words, with plots of its rounds if it had any. `refitted` is as for `sentences.fit`."""
    plots = []
    if summary.history:
        plots = [
            Plot("deccal.report.plots:rounds", summary, _PLOT_HEIGHT, {"figure": figure}, caption)
            for figure, caption in _CAPTIONS.items()
        ]
    return Figure("The rounds of the fit", plots, [Paragraph(line) for line in sentences.fit(summary, refitted)])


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
        return "-"
    share = (summary.raw_score - summary.score) / abs(summary.raw_score)
    return f"{percent(abs(share))} {'better' if share >= 0 else 'worse'}"
