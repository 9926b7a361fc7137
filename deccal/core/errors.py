"""Errors and warnings. Each names its cause and remedy, and carries its facts as fields."""

import copy
import difflib
import inspect
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Self, TypedDict, Unpack

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
_DECORATORS = inspect.getfile(contextmanager)  # whose frames may lie between two of deccal's

# Slots that a message leaves for its facts, so that whoever shows it can place them or add them up.
ROW = "\0row\0"  # row 3
ROW_FIRST = "\0Row\0"  # Row 3
ROWS = "\0rows\0"  # 12 rows
COUNT = "\0n\0"  # 12
TOTAL = "\0of\0"
NAMES = "\0names\0"
PLURAL = "\0s\0"
"""An `s`, unless the count is 1."""
BY = "\0by\0"
LOGITS = "\0logits\0"
"""What Python and the command line call by different names."""


class Facts(TypedDict, total=False):
    code: str
    role: str | None
    count: int | None
    total: int | None
    names: tuple[object, ...]


class Notice(Exception):
    """A message and its facts."""

    code: str = ""
    """A few fixed words for what happened, such as `missing-weight`."""
    role: str | None = None
    """The input at fault, by the name of its argument: `forecast`, `outcomes`, `context`, `loss` and so on."""
    row: int | None = None
    """The first position at fault, counted from 0."""
    count: int | None = None
    """How many rows it concerns, of `total`."""
    total: int | None = None
    names: tuple[object, ...] = ()
    """The columns, keys or options that it concerns."""

    def __init__(self, message: object = "", row: int | None = None, **facts: Unpack[Facts]) -> None:
        vars(self).update(facts, template=str(message), row=row)
        self.template: str
        super().__init__(self.worded())

    def worded(self, wording: Mapping[str, str] | None = None) -> str:
        """The message, with its slots filled from `wording`, and else as Python's users should read them."""
        slots = {ROW: f"row {self.row}", ROW_FIRST: f"Row {self.row}", NAMES: listed(self.names), BY: "`by`"}
        slots |= {ROWS: counted(self.count or 0, "row"), COUNT: f"{self.count or 0:,}", TOTAL: f"{self.total or 0:,}"}
        slots[PLURAL] = "" if self.count == 1 else "s"
        message = self.template
        for slot, words in {**slots, LOGITS: "Probabilities.from_logits", **(wording or {})}.items():
            message = message.replace(slot, words)
        return message

    def changed(self, **fields: object) -> Self:
        """A copy with other facts, or another `template`."""
        other = copy.copy(self)
        vars(other).update(fields)
        other.args = (other.worded(),)
        return other


class DeccalError(Notice):
    """The base of every error that deccal raises on purpose."""

    code = "error"


class InputError(DeccalError, ValueError):
    """A forecast, outcome, loss or table is wrong or ambiguous."""

    code = "input"


class ConfigError(DeccalError, ValueError):
    """A config names something unknown, or parts that cannot work together."""

    code = "config"


class PluginError(DeccalError):
    """A plugin is absent, clashes with another, or returned something impossible."""

    code = "plugin"


class ModelFileError(DeccalError, ValueError):
    """A model cannot be saved, or a saved one cannot be opened."""

    code = "model-file"


class DeccalWarning(Notice, UserWarning):
    """The result stands, but there is something to know about it. It has the same fields as an error."""

    code = "warning"


HELD: ContextVar[list[DeccalWarning] | None] = ContextVar("held", default=None)


@contextmanager
def holding() -> Iterator[list[DeccalWarning]]:
    """Keep this thread's warnings in a list, as a worker does for its driver."""
    held = list[DeccalWarning]()
    token = HELD.set(held)
    try:
        yield held
    finally:
        HELD.reset(token)


def warn(message: str | DeccalWarning, row: int | None = None, **facts: Unpack[Facts]) -> None:
    """Warn, pointing at the first caller outside deccal."""
    warning = DeccalWarning(message, row, **facts) if isinstance(message, str) else message
    held = HELD.get()
    if held is not None:
        return held.append(warning)
    level = 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith((_PACKAGE, _DECORATORS)):
        level += 1
        frame = frame.f_back
    return warnings.warn(warning, stacklevel=level)


@contextmanager
def about(role: str, *names: object) -> Iterator[None]:
    """Give a role, and names, to any error that arises within and has none."""
    try:
        yield
    except DeccalError as error:
        error.role = error.role or role
        error.names = error.names or names
        raise


def listed(names: Iterable[object], most: int = 12) -> str:
    """`'a', 'b', 'c' and 4 more`."""
    shown = [repr(name) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more if shown else "none"


def nearest(name: object, known: Iterable[object]) -> str:
    """` Did you mean 'x'?`, or nothing when no known name is near."""
    spellings = {str(each).casefold(): str(each) for each in known}
    near = difflib.get_close_matches(str(name).casefold(), spellings, n=3, cutoff=0.6)
    return f" Did you mean {' or '.join(repr(spellings[each]) for each in near)}?" if near else ""


def counted(count: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
