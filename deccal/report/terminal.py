"""The terminal renderer: any document as a rich renderable, cut to fit the screen."""

import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import rich.table
from attrs import evolve, frozen
from rich.cells import cell_len, chop_cells
from rich.console import Console, ConsoleOptions, RenderableType
from rich.rule import Rule
from rich.text import Text

from deccal.core.summary import Summary
from deccal.report.audit_document import audit_document
from deccal.report.backtest_document import backtest_document
from deccal.report.backtest_findings import BacktestFindings
from deccal.report.document import DETAILS, Block, Detail, Document, Paragraph, Table
from deccal.report.findings import Findings
from deccal.report.formats import visible
from deccal.report.model_document import model_document

__all__ = ["render", "render_summary"]

_SCREEN_WIDTH = 80
_SCREEN_HEIGHT = 24
_MOST_ROWS = 16
_FEWEST_ROWS = 2
_NARROWEST_NAME = 12
_SPAN_STYLES = {"plain": "", "strong": "bold", "alarm": "bold red", "emphasis": "italic"}
_PARAGRAPH_STYLES = {"subheading": "bold", "note": "dim", "footnote": "dim"}


def render(report: Findings) -> RenderableType:
    """An audit's report, for `rich.print`. Long tables are cut to their worst rows, and say so.

    Args:
        report: What `deccal.audit` or `model.audit` returned.

    Example:
        >>> rich.print(render(deccal.audit(forecast, outcomes)))
    """
    return _OneScreen(partial(audit_document, report))


def render_summary(summary: Summary, summaries: Mapping[str, Summary] | None = None) -> RenderableType:
    """A model's fit, for `rich.print`.

    Args:
        summary: The pooled fit.
        summaries: The fit of each value of `by`, if there are any.

    Example:
        >>> rich.print(render_summary(model.summary, model.summaries))
    """
    return _OneScreen(partial(model_document, summary, summaries or {}))


def render_backtest(backtest: BacktestFindings) -> RenderableType:
    """A backtest, for `rich.print`."""
    return Rendered(backtest_document(backtest, screen=True))


def as_text(renderable: RenderableType) -> str:
    """Without colour, and the same whatever the terminal."""
    console = Console(file=io.StringIO(), width=_SCREEN_WIDTH, force_jupyter=False, legacy_windows=False)
    lines = console.render_lines(renderable, pad=False)
    return "\n".join("".join(segment.text for segment in line).rstrip() for line in lines)


@frozen
class Rendered:
    """A document without its headings, plots and details, for `rich.print`."""

    document: Document

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        for index, blocks in enumerate(_passages(self.document)):
            if index:
                yield Text()
            yield from _passage(blocks, options.max_width, self.document.alarm)
        if self.document.details:
            yield Text()
            yield Rule(Text(DETAILS), characters="-", style="dim", align="left")
            yield Rendered(_details_of(self.document))


@frozen
class _OneScreen:
    """Shows as many rows of tables as fit. That depends on how the words wrap, so it tries each number.

    Details that follow a first screen have a screen of their own.
    """

    build: Callable[[int], Document]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        for rows in range(_MOST_ROWS, _FEWEST_ROWS - 1, -1):
            document = self.build(rows)
            last = Rendered(_details_of(document) if document.details else document)
            if len(console.render_lines(last, options.update(height=None), pad=False)) <= _SCREEN_HEIGHT:
                break
        yield Rendered(document)


def _details_of(document: Document) -> Document:
    return Document(document.title, (), document.details)


def _passages(document: Document) -> list[list[Paragraph | Table]]:
    """What is shown, in the runs that blank lines separate: the opening, the body, and the footnotes.

    Lines are scarce, so within the body only a section with a table begins a new run.
    """
    passages = [list(_shown(document.opening)), []]
    for section in document.sections:
        blocks = list(_shown(section.blocks))
        if any(isinstance(block, Table) for block in blocks):
            passages.append(blocks)
        else:
            passages[-1].extend(blocks)
    footnotes = [block for blocks in passages for block in blocks if _is_footnote(block)]
    passages = [[block for block in blocks if not _is_footnote(block)] for blocks in passages]
    return [blocks for blocks in (*passages, footnotes) if blocks]


def _is_footnote(block: Paragraph | Table) -> bool:
    return isinstance(block, Paragraph) and block.style == "footnote"


def _shown(blocks: Sequence[Block]) -> Iterator[Paragraph | Table]:
    for block in blocks:
        if isinstance(block, Paragraph):
            spans = [span for span in block.spans if not span.detail]
            if spans:
                yield Paragraph(*spans, style=block.style)
        elif isinstance(block, Table):
            yield block
        elif not isinstance(block, Detail):
            yield from _shown(block.blocks)


def _passage(blocks: Sequence[Paragraph | Table], width: int, alarm: bool) -> Iterator[RenderableType]:
    headline = None  # held back, to be run into the next paragraph
    for block in blocks:
        if isinstance(block, Table):
            yield from _table(block, width)
        elif block.style == "headline":
            headline = Text(f"{_text(block).plain}.", "bold red" if alarm else "bold")
        else:
            yield _text(block) if headline is None else Text.assemble(headline, " ", _text(block))
            headline = None


def _text(paragraph: Paragraph) -> Text:
    """A `Text` is never read as markup or emoji codes."""
    spans = [Text(visible(span.text), _SPAN_STYLES[span.style]) for span in paragraph.spans]
    return Text(" ", _PARAGRAPH_STYLES.get(paragraph.style, "")).join(spans)


def _table(table: Table, width: int) -> Iterator[RenderableType]:
    table = evolve(table, rows=[[visible(cell) for cell in row] for row in table.rows])
    name_width, *widths = (
        max(cell_len(line) for cell in column for line in cell.split("\n"))
        for column in zip(table.headings, *table.rows, strict=True)
    )
    padding = 2 if name_width + sum(widths) + 2 * len(widths) <= width else 1
    room = width - sum(widths) - padding * len(widths)
    if room < min(name_width, _NARROWEST_NAME):  # squeezed columns would cut numbers in two
        yield from _as_lines(table)
    else:
        yield _as_columns(table, name_width, room, padding)
    if table.notes:
        yield _text(Paragraph(*table.notes, style="note"))


def _as_lines(table: Table) -> Iterator[Text]:
    headings = [heading.replace("\n", " ").lower() for heading in table.headings[1:]]
    for name, *cells in table.rows:
        figures = "; ".join(f"{heading} {cell}" for heading, cell in zip(headings, cells, strict=True))
        yield Text.assemble((name, "bold"), f": {figures}")


def _as_columns(table: Table, name_width: int, room: int, padding: int) -> rich.table.Table:
    """`room` is the width that the other columns leave for the names."""
    prefix = _common_prefix([row[0] for row in table.rows]) if name_width > room else ""
    first_heading = f"{table.headings[0]}\n{prefix}" if prefix else table.headings[0]
    columns = rich.table.Table(box=None, padding=(0, 0, 0, padding), pad_edge=False)
    columns.add_column(Text(first_heading), overflow="fold", width=min(name_width, room))
    for heading in table.headings[1:]:
        columns.add_column(Text(heading), justify="right", no_wrap=True)
    for name, *cells in table.rows:
        columns.add_row(Text(_wrapped(name.removeprefix(prefix), room)), *map(Text, cells))
    return columns


def _common_prefix(names: Sequence[str]) -> str:
    """The `family:` that all the names begin with, which a narrow table says once."""
    prefix = names[0][: names[0].find(":") + 1]
    return prefix if len(names) > 1 and all(name.startswith(prefix) for name in names) else ""


def _wrapped(name: str, width: int) -> str:
    """Break a long name after its punctuation. rich breaks only at spaces, and a loss's name has none."""
    lines = [""]
    for word in re.split(r"(?<=[ ,:/])", name):
        pieces = chop_cells(word, width - 1) if cell_len(word) > width else [word]
        for piece in pieces:
            if lines[-1] and cell_len(lines[-1] + piece) > width:
                lines.append(" " if cell_len(piece) < width else "")
            lines[-1] += piece
    return "\n".join(lines)
