"""Holding warnings back, and adding up those that come from several parts of one table."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from deccal.core.arrays import Indices
from deccal.core.errors import NAMES, DeccalWarning, InputError, holding, listed, warn

_MOST_NAMES = 12


@contextmanager
def handling(handle: Callable[[DeccalWarning], object]) -> Iterator[None]:
    """Give deccal's warnings to `handle`, in place of showing them. This is not thread-safe."""
    show = warnings.showwarning
    with warnings.catch_warnings():
        warnings.simplefilter("always", DeccalWarning)
        warnings.showwarning = lambda it, *rest: handle(it) if isinstance(it, DeccalWarning) else show(it, *rest)  # type: ignore[assignment]
        yield


@contextmanager
def among(rows: Indices, role: str | None = None) -> Iterator[None]:
    """An error or a warning about one of these rows names its place in the whole. With a `role`, only those of it."""

    def is_theirs(notice: InputError | DeccalWarning) -> bool:
        return notice.row is not None and role in (None, notice.role)

    try:
        with holding() as held:
            yield
    except InputError as error:
        if not is_theirs(error):
            raise  # with its cause, which may be the user's own code
        raise error.changed(row=int(rows[error.row])) from None
    for each in held:
        warn(each.changed(row=int(rows[each.row])) if is_theirs(each) else each)


class Tally(dict[object, DeccalWarning]):
    """Each warning once, however many batches gave it: the first one's words, with the counts and names of all."""

    def add(self, warning: DeccalWarning) -> None:
        # Within a code the words may differ by their figures, but each context column has its own sentence.
        is_vague = warning.code == DeccalWarning.code or warning.role == "context"
        key = (warning.code, warning.role, warning.template if is_vague else "")
        first = self.setdefault(key, warning)
        if first is not warning:
            names = tuple(dict.fromkeys(first.names + warning.names))[: _MOST_NAMES + 1]
            self[key] = first.changed(count=first.count and first.count + (warning.count or 0), names=names)

    def warn(self, rows: int) -> None:
        for each in self.values():
            names = listed(each.names[:_MOST_NAMES])
            if len(each.names) > _MOST_NAMES:
                names += " and more"
            warn(each.changed(template=each.template.replace(NAMES, names), total=each.total and rows))
