"""The core's warnings and errors in the command line's terms: lines of a file, and each said once."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import numpy as np
from attrs import define, field

from deccal.base import limits
from deccal.base.errors import DeccalWarning, InputError, counted, listed, warn
from deccal.cli import console
from deccal.tables import Dataset

_QUOTED = r"""(?<!\w)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ROW = re.compile(rf"{_QUOTED}|\b(?P<word>[Rr]ow) (?P<row>\d+)\b")  # a quoted 'row 3' is the user's own text
_COUNT = re.compile(r"(?P<count>\d[\d,]*) (?P<noun>row|forecast)s?\b(?P<of> of \d(?:,?\d)*)?")
_LIST = re.compile(rf": (?P<names>(?:(?:{_QUOTED}|None)(?:, )?)+)(?P<more> and [\d,]+ more)?\.$")
_MOST_NAMES = 12


@contextmanager
def _catching(handle: Callable[[Warning | str], None]) -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("always", DeccalWarning)
        warnings.showwarning = lambda message, *_, **__: handle(message)
        yield


def showing_warnings() -> AbstractContextManager[None]:
    said: set[str] = set()

    def show(warning: Warning | str) -> None:
        if str(warning) not in said:
            said.add(str(warning))
            console.say(_with_flags(str(warning)), "Warning", "bold yellow")

    return _catching(show)


def quietly() -> AbstractContextManager[None]:
    """For a look ahead at rows that will be read again."""
    return _catching(lambda _: None)


@contextmanager
def located(data: Dataset, costs: Sequence[str] = ()) -> Iterator[None]:
    """Within this, the core's positions in `data` become places in its file. `costs` are the losses' columns."""
    table, outer = data.table, warnings.showwarning

    def pass_on(warning: Warning | str) -> None:
        if isinstance(warning, DeccalWarning) and warning.row is not None:
            placed = _ROW.sub(lambda m: table.line(int(m["row"])) if m["row"] else m[0], str(warning))
            warning = DeccalWarning(f"{table.name}: {placed.replace(' in line ', ' on line ')}")
        outer(warning, DeccalWarning, "", 0)

    try:
        with _catching(pass_on):
            yield
    except InputError as error:
        message = _with_flags(str(error))
        if error.row is None or error.row >= len(table):
            raise InputError(message) from error
        names = _columns_at_fault(data, costs, message, error.row)
        columns = f", column{'s' * (len(names) > 1)} {listed(names, 4)}" if names else ""
        message = _ROW.sub(lambda m: {"Row": "This row", "row": "this row"}.get(m["word"], m[0]), message)
        raise InputError(f"{table.place(error.row)}{columns}: {message}") from error


def _with_flags(message: str) -> str:
    return message.replace("`by`", "--by").replace("Probabilities.from_logits, or --logits", "--logits")


def _columns_at_fault(data: Dataset, costs: Sequence[str], message: str, row: int) -> Sequence[str]:
    """Empty where the message names its own column, as for context."""
    subject = re.sub(_QUOTED, "", message.partition(". ")[0]).casefold()
    if "context" in subject:
        return ()
    if "loss" in subject:
        return [name for name in dict.fromkeys(costs) if not np.isfinite(data.parameter(name)[row])]
    if "outcome" in subject:
        return data.columns.outcome
    if "weight" in subject and data.columns.weight is not None:
        return [data.columns.weight]
    huge = np.abs(data.values[row]).ravel() >= limits.MAGNITUDE
    return [name for name, is_huge in zip(data.names, huge, strict=False) if is_huge] or data.names


@define
class _Repeated:
    """One warning, as several batches gave it. The first one's wording stands, with the counts of all."""

    first: str
    count: int = 0
    names: dict[str, None] = field(factory=dict)
    has_more: bool = False

    def add(self, message: str) -> None:
        if found := _COUNT.search(message):
            self.count += int(found["count"].replace(",", ""))
        if found := _LIST.search(message):
            names = self.names | dict.fromkeys(re.findall(rf"{_QUOTED}|None", found["names"]))
            self.has_more |= bool(found["more"]) or len(names) > _MOST_NAMES
            self.names = dict.fromkeys(list(names)[:_MOST_NAMES])

    def worded(self, rows: int) -> str:
        message = _COUNT.sub(lambda m: counted(self.count, m["noun"]) + f" of {rows:,}" * bool(m["of"]), self.first, 1)
        return _LIST.sub(lambda _: f": {', '.join(self.names)}{' and more' * self.has_more}.", message)


@contextmanager
def summing_warnings(file: str, rows: Callable[[], int]) -> Iterator[None]:
    """Hold back the warnings of a file's batches, and give each once at the end. `rows()` is the file's size."""
    held: dict[tuple[str, str], _Repeated] = {}

    def hold(warning: Warning | str) -> None:
        message = str(warning).removeprefix(f"{file}: ")
        # What is left without counts, figures, bracketed ranges and lists tells one warning from another.
        kind = re.sub(r"\([^)]*\)|-?\d[\d,.e+-]*", "", _LIST.sub("", _COUNT.sub("", message, 1)))
        held.setdefault((str(warning).removesuffix(message), kind), _Repeated(message)).add(message)

    with _catching(hold):
        yield
    for (place, _), each in held.items():
        warn(place + each.worded(rows()))
