"""A model's rows, kept while they are so few that more would make a better fit. A tracker cannot mend a poor one."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices
from deccal.core.atoms import Atoms
from deccal.core.domain import Domain
from deccal.data.batch import Batch
from deccal.data.keys import Keys
from deccal.data.roles import ROLES
from deccal.forecasts.inner import atoms_of
from deccal.forecasts.piece import Mixture

_ROWS = 4000
_CELLS = 1_000_000
_GROWTH = 1.5  # of the rows, between one fit and the next


@frozen(eq=False)
class Kept:
    fitted_rows: int
    arrays: Mapping[str, Array]
    labels: Mapping[str, tuple[str | None, ...]]
    """The distinct keys of each column whose array holds codes."""

    @classmethod
    def of(cls, batch: Batch, fitted_rows: int) -> Self | None:
        """None if there is no room for them."""
        if len(batch) > _ROWS:
            return None
        atoms = atoms_of(batch.forecast)
        columns = {name: getattr(batch, name) for name in ("outcomes", *ROLES) if getattr(batch, name) is not None}
        columns |= {"values": atoms.values, "masses": atoms.weights}
        columns |= {f"context {name}": values for name, values in batch.context.items()}
        coded = {name: _coded(values) for name, values in columns.items() if values.dtype == object}
        columns |= {name: codes for name, (codes, _) in coded.items()}
        if sum(each.size for each in columns.values()) > _CELLS:
            return None
        return cls(fitted_rows, columns, {name: labels for name, (_, labels) in coded.items()})

    def batch(self, domain: Domain) -> Batch:
        columns: dict[str, np.ndarray] = {**self.arrays}
        columns |= {name: np.array(labels, object)[columns[name]] for name, labels in self.labels.items()}
        atoms = Atoms.plain(domain.kind, columns.pop("values"), columns.pop("masses"))
        context = {
            name.removeprefix("context "): columns.pop(name) for name in self.arrays if name.startswith("context ")
        }
        return Batch(Mixture(domain, atoms), row=np.arange(len(atoms)), context=context, **columns)  # type: ignore[arg-type]

    def refits_after(self, counts: Indices) -> int:
        """How many of some new times are learnt when the last refit that they bring falls due; 0 if none does.

        `counts` are their rows. The answer is what updates for one time after another would give.
        """
        kept = self
        found = 0
        rows = len(self.arrays["outcomes"])
        width = sum(each.size for each in self.arrays.values()) / rows
        for learnt, total in enumerate((rows + np.cumsum(counts)).tolist(), 1):
            if kept.is_due(total):
                kept = evolve(kept, fitted_rows=total)
                found = learnt
            if total > min(_ROWS, _CELLS / width):
                break
        return found

    def is_due(self, rows: int) -> bool:
        """Whether so many rows call for a new fit: they have grown enough, or will not be kept any longer."""
        return bool(rows >= _GROWTH * self.fitted_rows or rows > max(_ROWS, _GROWTH**0.5 * self.fitted_rows))


def _coded(keys: Keys) -> tuple[Indices, tuple[str | None, ...]]:
    places = dict[str | None, int]()
    return np.array([places.setdefault(key, len(places)) for key in keys.tolist()], np.intp), tuple(places)
