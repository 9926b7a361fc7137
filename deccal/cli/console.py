"""Results go to standard output; notes, warnings, errors and progress go to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column
from rich.text import Text

from deccal.report.formats import visible
from deccal.tables.jobs.protocols import Listener

# One console, so that a message is printed above a running progress bar and not through it.
_MESSAGES = Console(stderr=True, markup=False, emoji=False, highlight=False)


def show(result: RenderableType) -> None:
    Console(markup=False, emoji=False, highlight=False).print(result)


def write(result: str) -> None:
    """Unwrapped and unstyled, for programs to read."""
    print(result, flush=True)


def text(words: str, style: str = "") -> Text:
    """Words that may hold anything a user typed."""
    return Text(visible(words), style)


def say(message: str, label: str = "", style: str = "") -> None:
    """One line, however long, so that a log can be searched for it."""
    _MESSAGES.print(Text.assemble((f"{label}: " if label else "", style), text(message)), soft_wrap=True)


@contextmanager
def progress(first_step: str, *, wanted: bool = True) -> Iterator[Callable[[str], None]]:
    """Yield a function that names the current step. The bar shows on a terminal only, and leaves no trace."""
    if not (wanted and sys.stderr is not None and sys.stderr.isatty()):
        yield lambda _: None
        return
    words = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=52))
    columns = (BarColumn(bar_width=16), TimeElapsedColumn(), words)
    with Progress(*columns, console=_MESSAGES, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(visible(first_step), total=None)
        yield lambda step: bar.update(task, description=visible(step))


@contextmanager
def listening(*, wanted: bool = True) -> Iterator[Listener]:
    """Shows a job's steps in a progress bar, if that is `wanted`, and prints its notes."""
    with progress("reading the table", wanted=wanted) as step:
        yield Listener(step, say)
