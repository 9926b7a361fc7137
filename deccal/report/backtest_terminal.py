"""A backtest for a terminal."""

import io
from collections.abc import Iterator

from attrs import frozen
from rich.console import Console, ConsoleOptions, RenderableType
from rich.text import Text

from deccal.report import backtest_words as words
from deccal.report.backtest_findings import BacktestFindings
from deccal.report.terminal import _WIDTH, _table, _text

_PERIODS, _SERIES = 4, 3


@frozen
class Rendered:
    """For `rich.print`."""

    found: BacktestFindings

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        found, width = self.found, options.max_width
        yield _text(f"{words.saving(found)} That is {words.verdict(found)}.", "bold")
        yield _text(words.certainty(found))
        yield Text()
        yield _text(words.promise(found))
        yield from _table(words.periods(found, _PERIODS), width)
        yield Text()
        yield from _table(words.sides(found), width)
        if (series := words.series(found, _SERIES)).rows:
            yield Text()
            yield _text(f"{words.gainers(found)} Those that did so most:")
            yield from _table(series, width)
        yield Text()
        yield _text(words.rows(found), "dim")


def plain(found: BacktestFindings) -> str:
    """Without colour and whatever the terminal."""
    console = Console(file=io.StringIO(), width=_WIDTH, force_jupyter=False, legacy_windows=False)
    lines = console.render_lines(Rendered(found), pad=False)
    return "\n".join("".join(each.text for each in line).rstrip() for line in lines)
