"""A model's history: which files hold its rows. The model file has the names, and never the rows."""

from functools import partial
from typing import Self, cast

import numpy as np
from attrs import evolve, field, frozen

from deccal.assembly.config import Keeping
from deccal.core.arrays import Array, Indices
from deccal.core.domain import Domain
from deccal.data.batch import Batch
from deccal.data.rows import Rows
from deccal.forecasts.inner import as_atoms
from deccal.models.history.files import Files
from deccal.models.history.frames import batches_of
from deccal.models.history.index import Index
from deccal.models.history.ledger import Ledger

_SLACK = 0.1  # of the bound, which is freed at once so that not every update must rewrite a file


@frozen(eq=False)
class Part:
    """The rows of a fit, or of one update."""

    files: tuple[str, ...]
    rows: int
    first_row: int
    """Every row has a number, from this one up."""
    first: float
    last: float
    """Of its rows' times."""
    replaces: Indices
    """(k, 2): the numbers of the earlier rows that it corrects, and of its own rows that do so."""
    changes_from: float
    """The earliest time of its own rows, and of those."""
    is_update: bool


@frozen(eq=False)
class History:
    lineage: str
    """Shared by a fit and all models that are updated from it, and the beginning of their files' names."""
    is_identified: bool
    """Whether series, time and origin tell rows apart."""
    ledger: Ledger
    since: float = -np.inf
    """It has all rows that are later than this."""
    parts: tuple[Part, ...] = ()
    next_row: int = 0
    updates: int = 0
    files: Files = field(factory=Files)

    @property
    def names(self) -> list[str]:
        return [name for part in self.parts for name in part.files]

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    def covered_since(self) -> float:
        """All rows that are later than this are at hand. It is later than `since` if files are missing."""
        missing = [part.last for part in self.parts if not all(map(self.files.has, part.files))]
        return max([self.since, *missing])

    def with_rows(
        self,
        rows: Rows[Batch],
        time: Array,
        numbers: Indices,
        keeping: Keeping,
        corrections: tuple[Index, Indices] | None = None,
    ) -> Self:
        """With a part for `rows`, whose times and positions in their table these are.

        An update's `corrections` are the earlier rows that it replaces, and the position of the row that does each.
        """
        total = np.cumsum(np.unique(time, return_counts=True)[1][::-1])[::-1]
        too_old = np.unique(time)[total > keeping.rows]
        since = max([self.since, *too_old[-1:].tolist()])
        is_kept = time > since
        if not is_kept.any():
            return evolve(self, since=since)
        rows = rows.update(partial(_numbered, self.next_row, since))
        count = int(is_kept.sum())
        files, names = self.files.with_rows(rows, f"{self.lineage}-{self.updates:06}")
        first = float(time[is_kept].min())
        replaces = np.zeros((0, 2), np.intp)
        changes_from = first
        if corrections is not None:
            replaced, replacing = corrections
            replaces = np.column_stack([replaced.row, self.next_row + replacing])
            changes_from = float(replaced.time.min(initial=first))
        part = Part(
            names,
            count,
            self.next_row,
            first,
            float(time.max()),
            replaces,
            changes_from,
            is_update=corrections is not None,
        )
        return evolve(
            self,
            since=since,
            parts=(*self.parts, part),
            next_row=self.next_row + int(numbers.max()) + 1,
            updates=self.updates + 1,
            files=files,
        )

    def read(self, domain: Domain, dated: bool, after: float, until: float = np.inf) -> Batch | None:
        """The rows in force between those times, in the order in which they came. None if there are none.

        They have every role, with missing values where it was not given.
        """
        import polars as pl

        after = max(after, self.since)
        parts = [part for part in self.parts if part.last > after and part.first <= until]
        if not parts:
            return None
        replaced = np.concatenate([part.replaces[:, 0] for part in self.parts])
        is_wanted = pl.col("time_number").is_between(after, until, closed="right")
        frames = (self.files.frame(name).filter(is_wanted) for part in parts for name in part.files)
        frame = pl.concat(frames).filter(~pl.col("row").is_in(replaced.tolist()))
        batches = list(batches_of(frame, domain, dated))
        if not batches:
            return None
        whole = batches[0] if len(batches) == 1 else Batch.join(batches, as_atoms)
        return whole.take(np.argsort(whole.row, kind="stable"))

    def places_in_fit(self, rows: Indices) -> Indices:
        """For a row of the first fit, or one that corrects such a row, its number then. For the others, one more."""
        if not self.parts or self.parts[0].is_update:
            return np.zeros(len(rows), np.intp)
        beyond = self.parts[1].first_row if len(self.parts) > 1 else self.next_row
        first = dict[int, int]()
        for earlier, later in np.concatenate([part.replaces for part in self.parts]).tolist():
            first[later] = first.get(earlier, earlier)
        places = rows.copy()
        corrects = np.isin(rows, list(first))
        places[corrects] = [first[row] for row in rows[corrects].tolist()]
        return places.clip(max=beyond)

    def batch_of(self, rows: Indices) -> Indices:
        """The number of the part that holds each of these rows."""
        return np.searchsorted([part.first_row for part in self.parts], rows, side="right") - 1

    def without_last(self) -> Self:
        return evolve(self, parts=self.parts[:-1])

    def bounded(self, keeping: Keeping) -> Self:
        """Without its oldest periods, if it has more rows than it may keep."""
        if self.rows <= keeping.rows:
            return self
        since = self.covered_since()
        at_hand = [part for part in self.parts if part.last > since]
        times = [self.files.frame(name)["time_number"].to_numpy() for part in at_hand for name in part.files]
        latest = np.sort(np.concatenate([np.zeros(0), *times]))[::-1]
        room = int((1 - _SLACK) * keeping.rows)
        if len(latest) > room:
            since = max(since, float(latest[room]))
        trimmed = evolve(self, since=since, parts=())
        for part in self.parts:
            if part.first > since:
                trimmed = evolve(trimmed, parts=(*trimmed.parts, part))
            elif part.last > since:
                trimmed = trimmed._with_rest_of(part)
        expired = set(self.names) - set(trimmed.names)
        unsaved = {name: each for name, each in trimmed.files.unsaved.items() if name not in expired}
        return evolve(trimmed, files=evolve(trimmed.files, unsaved=unsaved, expired=self.files.expired | expired))

    def _with_rest_of(self, part: Part) -> Self:
        """Its rows after `since`. One file is read at a time, and only those that lose some rows are made anew."""
        files = self.files
        names = []
        rows = 0
        first = part.last
        for name in part.files:
            frame = files.frame(name)
            rest = frame.filter(frame["time_number"] > self.since)
            if rest.is_empty():
                continue
            if len(rest) < len(frame):
                files, name = files.with_frame(rest, name.rpartition("-")[0])
            names.append(name)
            rows += len(rest)
            first = min(first, cast(float, rest["time_number"].min()))
        part = evolve(part, files=tuple(names), rows=rows, first=first)
        return evolve(self, parts=(*self.parts, part), files=files)


def _numbered(first: int, since: float, batch: Batch) -> Batch:
    batch = batch.take(cast(Array, batch.time) > since)
    return evolve(batch, row=first + batch.row)
