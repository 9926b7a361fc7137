"""Every refusal is a `DeccalError` whose message names the cause and the remedy."""

import difflib
import inspect
import os
import warnings
from collections.abc import Iterable
from pathlib import Path

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


class DeccalError(Exception):
    """The base of every error that deccal raises on purpose."""


class InputError(DeccalError, ValueError):
    """A forecast, outcome, loss or table is wrong or ambiguous.

    `row` is the position at fault, counted from 0, where there is one.
    """

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(message)
        self.row = row


class ConfigError(DeccalError, ValueError):
    """A config names something unknown, or parts that cannot work together."""


class PluginError(DeccalError):
    """A plugin is absent, clashes with another, or returned something impossible."""


class ModelFileError(DeccalError, ValueError):
    """A model cannot be saved, or a saved one cannot be opened."""


class DeccalWarning(UserWarning):
    """The result stands, but there is something to know about it."""

    row: int | None = None


def warn(message: str, row: int | None = None) -> None:
    """Warn, pointing at the first caller outside deccal."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warning = DeccalWarning(message)
    warning.row = row
    warnings.warn(warning, stacklevel=level)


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
