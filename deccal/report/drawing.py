"""What the plots share: colours, and text that is drawn as typed."""

from collections.abc import Sequence
from typing import TypedDict

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties

from deccal.report.formats import escaped, visible

GREY = "#b4bcc6"
BLUE = "#2b6cb0"
RED = "#c2410c"
INK = "#4a5563"
SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#333333")  # Okabe and Ito's, mostly


class _Literal(TypedDict):
    parse_math: bool
    usetex: bool


LITERAL: _Literal = {"parse_math": False, "usetex": False}


def label(name: str, most: int = 46) -> str:
    """A name that the fonts can draw, shortened in the middle. What they lack is escaped, not boxed."""
    fonts = [
        font_manager.get_font(font_manager.findfont(FontProperties(family=[family])))
        for family in FontProperties().get_family()
    ]

    def drawable(character: str) -> bool:
        return any(font.get_char_index(ord(character)) for font in fonts)

    text = "".join(each if drawable(each) else escaped(each) for each in visible(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], columns: int) -> None:
    """Above the axes, where it covers nothing."""
    # matplotlib drops a label that starts with an underscore, so the names go in afterwards.
    box = ax.legend(
        [artist for artist, _ in entries],
        ["-"] * len(entries),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        borderaxespad=0.2,
        borderpad=0,
        columnspacing=1,
        handlelength=1.2,
        handletextpad=0.4,
    )
    for text, (_, name) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label(name, 48 // columns), **LITERAL)


def row_name(ax: Axes, row: float, name: str) -> None:
    """Above its row and not beside it, so that a long name leaves a narrow plot its width."""
    text = ax.text(0.005, row, label(name), transform=ax.get_yaxis_transform(), va="bottom", **LITERAL)
    text.set_in_layout(False)


def no_frame(ax: Axes) -> None:
    """Hide the spines and the ticks."""
    ax.spines[:].set_visible(False)
    ax.set(xticks=[], yticks=[])
