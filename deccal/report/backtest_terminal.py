"""A backtest for a terminal."""

from collections.abc import Iterator

from attrs import frozen
from rich.console import Console, ConsoleOptions, RenderableType
from rich.text import Text

from deccal.report import backtest_words as words
from deccal.report.backtest_findings import BacktestFindings
from deccal.report.terminal import table_of, text_of

_PERIODS, _SERIES = 4, 3


@frozen
class Rendered:
    """For `rich.print`."""

    found: BacktestFindings

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        found, width = self.found, options.max_width
        yield text_of(f"{words.saving(found)} That is {words.verdict(found)}.", "bold")
        yield text_of(words.certainty(found))
        yield Text()
        yield text_of(words.promise(found))
        yield from table_of(words.periods(found, _PERIODS), width)
        yield Text()
        yield from table_of(words.sides(found), width)
        if (series := words.series(found, _SERIES)).rows:
            yield Text()
            yield text_of(f"{words.gainers(found)} Those that did so most:")
            yield from table_of(series, width)
        yield Text()
        yield text_of(words.rows(found), "dim")
