"""A report as text, tables and plots, with nothing of how they are drawn.

A page shows all of a document. A terminal has one screen, so it leaves out headings, plots and what is marked as
detail. All strings are plain text, which the renderers escape.

Example:
    >>> table = Table(["Shop", "Loss"], [["north", "1.5"]])
    >>> document = Document("Losses", [Paragraph("All is well.")], [Section("By shop", [table])])
"""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

from attrs import field, frozen

PAGE_ROWS = 200
"""The most rows that a page gives one table."""
DETAILS = "Details, for analysts"
_LONG_TABLE_ROWS = 12

SpanStyle = Literal["plain", "strong", "alarm", "emphasis"]
ParagraphStyle = Literal["body", "headline", "subheading", "lead", "note", "footnote"]
Block: TypeAlias = "Paragraph | Table | Figure | Group | Detail"


@frozen
class Span:
    """Some words of a paragraph. Those that are `detail` are left out of a terminal."""

    text: str
    style: SpanStyle = "plain"
    detail: bool = False


@frozen(init=False)
class Paragraph:
    """Spans, with a space between each two. Empty ones are dropped, and an empty paragraph is not shown.

    A terminal runs a `headline` into the paragraph after it, and gathers each `footnote` at the end.
    """

    spans: tuple[Span, ...]
    style: ParagraphStyle

    def __init__(self, *parts: str | Span, style: ParagraphStyle = "body") -> None:
        spans = (Span(part) if isinstance(part, str) else part for part in parts)
        self.__attrs_init__(tuple(span for span in spans if span.text), style)


@frozen
class Table:
    """Cells of text, with names in the first column. A line break in a heading is a good place to fold it."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


@frozen
class Plot:
    """The call `function(subject, ax, **options)`, which is made only if a page is drawn."""

    function: str
    """As `module:name`, so that building a document does not import matplotlib."""
    subject: object
    height: float
    """In inches, for a width of 4."""
    options: Mapping[str, object] = field(factory=dict)
    caption: str = ""
    text: str = ""
    """Goes between the caption and the picture."""


@frozen
class Figure:
    """Plots, with blocks that go beside a single plot or above several."""

    description: str
    """For those who cannot see the plots."""
    plots: Sequence[Plot]
    blocks: Sequence[Block]


@frozen
class Group:
    """Blocks that a page can fold away under a title. A terminal shows them with no title."""

    title: str
    blocks: Sequence[Block]
    folded: bool = False


@frozen(init=False)
class Detail:
    """Blocks that only a page has room for."""

    blocks: tuple[Block, ...]

    def __init__(self, *blocks: Block) -> None:
        self.__attrs_init__(blocks)


@frozen
class Section:
    """Blocks under a heading, which may be empty. A section with no blocks is not shown."""

    heading: str
    blocks: Sequence[Block]


@frozen
class Document:
    """A whole report."""

    title: str
    """For a browser's tab."""
    opening: Sequence[Block]
    """The answer, which a page sets in a box. It may be empty."""
    sections: Sequence[Section]
    alarm: bool = False
    """Whether the answer is bad news."""
    details: Sequence[Section] = ()
    """What follows a first screen for a manager, under a rule."""


def labelled(label: str, *parts: str) -> Paragraph:
    """An answer on a first screen, after its label, such as `How sure:`."""
    return Paragraph(Span(label, "strong"), *parts)


def folded_table(title: str, table: Table, *after: Block, folded: bool = False) -> Group:
    """A table under a title that counts its rows. A long one starts folded, so that it does not bury what follows."""
    return Group(f"{title} ({len(table.rows)})", [table, *after], folded or len(table.rows) > _LONG_TABLE_ROWS)
