"""Reports and fits as rich renderables that fit one screen."""

import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from attrs import frozen
from rich.cells import cell_len, chop_cells
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.table import Table
from rich.text import Text

from deccal.report import answer, grids, sentences
from deccal.report.findings import Findings
from deccal.report.formats import visible
from deccal.report.grids import Grid
from deccal.report.summary import Summary

__all__ = ["render", "render_summary"]

_WIDTH, _HEIGHT = 80, 24
_MOST_ROWS, _FEWEST_ROWS = 16, 2
_NARROWEST_NAME = 12
_WORST_SERIES = 5
_MOST_LEVELS, _LEVELS_A_ROW = 23, 4  # a forecast hub asks for 23


def render(report: Findings) -> RenderableType:
    """A report, for `rich.print`. Long tables are cut to their worst rows, and say so."""
    return _Screen(lambda most, width: Group(*_report(report, most, width)))


def render_summary(summary: Summary, summaries: Mapping[str, Summary] | None = None) -> RenderableType:
    """A model's `summary` and `summaries`, for `rich.print`."""

    def draw(most: int, width: int) -> Group:
        table = [Text(), *table_of(grids.fits(summaries, most), width)] if summaries else []
        refitted = any(each.changed for each in (summaries or {}).values())
        return Group(*map(text_of, sentences.fit(summary, refitted)), *table)

    return _Screen(draw)


def plain(report: Findings) -> str:
    return as_text(render(report))


def as_text(rendered: RenderableType) -> str:
    """Without colour and whatever the terminal."""
    console = Console(file=io.StringIO(), width=_WIDTH, force_jupyter=False, legacy_windows=False)
    lines = console.render_lines(rendered, pad=False)
    return "\n".join("".join(each.text for each in line).rstrip() for line in lines)


@frozen
class _Screen:
    """Shows as many table rows as fit. That depends on how the words wrap, so it tries."""

    draw: Callable[[int, int], Group]  # given the most rows, and the width

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Group]:
        for most in range(_MOST_ROWS, _FEWEST_ROWS - 1, -1):
            drawn = self.draw(most, options.max_width)
            if len(console.render_lines(drawn, options.update(height=None), pad=False)) <= _HEIGHT:
                break
        yield drawn


def _report(report: Findings, most: int, width: int) -> Iterator[RenderableType]:
    levels = min(_MOST_LEVELS, _LEVELS_A_ROW * most)
    style = "bold red" if answer.standing(report) == "fail" else "bold"
    yield Text.assemble((f"{answer.headline(report)}.", style), " ", visible(answer.promises(report)))
    if saved := answer.saving(report):
        yield text_of(saved)
    yield Text()
    yield Text.assemble("Verdict: ", _verdict(report), ". ", sentences.meaning(report))
    if report.miscalibrated:
        yield text_of(sentences.story(report), "bold")
    yield text_of(f"{sentences.gap(report)} {sentences.warning(report)} {answer.ceiling(report)}")
    if report.bound is not None:
        yield text_of(sentences.bound(report))
    if report.coverage:
        yield text_of(sentences.coverage(report, levels))
    if (before := report.before) is not None:
        missable = "" if before.miscalibrated else f" (detectable gap {sentences.detectable(before)})"
        yield Text.assemble("Before calibration: ", _verdict(before), f"{missable}. ", sentences.gap(before))
        if before.coverage and before.coverage != report.coverage:
            yield text_of(sentences.coverage(before, levels))
        yield text_of(sentences.score(report))
    listed = len(report.by)
    if report.series is not None:
        yield Text()
        yield text_of(sentences.series(report.series))
        if report.series.found:
            yield from table_of(worst := grids.series(report.series, min(most, _WORST_SERIES)), width)
            listed += len(worst.rows)
    if report.by:
        yield Text()
        yield from table_of(grids.parts(report, most), width)
    # The series come first; the losses of all rows get the room that is left.
    if report.losses and (room := most - listed) >= min(len(report.losses), _FEWEST_ROWS):
        yield Text()
        grid = grids.losses(report, room) if before is None else grids.changes(report, before, room)
        yield from table_of(grid, width)
    elif report.losses:
        yield text_of("The decision makers' losses are in the HTML report and the JSON.", "dim")
    yield Text()
    score = [sentences.score(report)] if before is None else []
    yield text_of(" ".join([sentences.rows(report), *score, sentences.unit(report)]), "dim")


def _verdict(report: Findings) -> Text:
    # Never green: finding nothing is no pass.
    return Text(report.verdict, "bold red" if report.miscalibrated else "bold")


def text_of(words: str, style: str = "") -> Text:
    """A `Text` is never read as markup or emoji codes."""
    return Text(visible(words), style)


def table_of(grid: Grid, width: int) -> Iterator[RenderableType]:
    rows = [[visible(cell) for cell in row] for row in grid.rows]
    names, *others = (
        max(cell_len(line) for cell in column for line in cell.split("\n"))
        for column in zip(grid.headings, *rows, strict=True)
    )
    space = 2 if names + sum(others) + 2 * len(others) <= width else 1
    room = width - sum(others) - space * len(others)
    if room < min(names, _NARROWEST_NAME):
        # Squeezed columns would cut numbers in two.
        headings = [each.replace("\n", " ").lower() for each in grid.headings[1:]]
        for name, *cells in rows:
            figures = "; ".join(" ".join(pair) for pair in zip(headings, cells, strict=True))
            yield Text.assemble((name, "bold"), f": {figures}")
    else:
        table = Table(box=None, padding=(0, 0, 0, space), pad_edge=False)
        stem = _stem([row[0] for row in rows]) if names > room else ""
        first = grid.headings[0] + (f"\n{stem}" if stem else "")
        table.add_column(Text(first), overflow="fold", width=min(names, room))
        for heading in grid.headings[1:]:
            table.add_column(Text(heading), justify="right", no_wrap=True)
        for name, *cells in rows:
            table.add_row(Text(_folded(name.removeprefix(stem), room)), *map(Text, cells))
        yield table
    if grid.notes:
        yield text_of(" ".join(grid.notes), "dim")


def _stem(names: Sequence[str]) -> str:
    """The `family:` that all the names begin with, which a narrow table says once."""
    stem = names[0][: names[0].find(":") + 1]
    return stem if len(names) > 1 and all(each.startswith(stem) for each in names) else ""


def _folded(name: str, width: int) -> str:
    """Break a long name after its punctuation, since a loss's name has no spaces."""
    lines = [""]
    for word in re.split(r"(?<=[ ,:/])", name):
        for piece in chop_cells(word, width - 1) if cell_len(word) > width else [word]:
            if lines[-1] and cell_len(lines[-1] + piece) > width:
                lines.append(" " if cell_len(piece) < width else "")
            lines[-1] += piece
    return "\n".join(lines)
