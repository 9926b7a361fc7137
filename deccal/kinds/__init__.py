"""What differs between numbers, vectors and classes? One object for each kind of outcome holds it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from deccal.base.arrays import Array
from deccal.kinds.classes import Classes
from deccal.kinds.numeric import Numbers, Vectors
from deccal.kinds.phrases import Condition, Event
from deccal.values.atoms import Atoms
from deccal.values.domain import Domain, Kind
from deccal.values.support import Support


class OutcomeKind(Protocol):
    plural: str
    score_name: str
    has_size: bool
    """Whether outcomes can be large or small, so that they have a mean, a spread and bounds."""

    def read(self, outcomes: object, domain: Domain) -> Array:
        """The user's outcomes as (n, d), with NaN where missing. Classes become codes."""

    def score(self, forecast: Atoms, outcomes: Array, unit: Array) -> Array:
        """Each row's proper score, (n,); lower is better. Each dimension of a vector counts in its `unit`, (d,)."""

    def possible(self, atoms: Atoms, support: Support | None) -> Atoms:
        """The forecast with no outcome that cannot happen, and no class ruled out."""

    def events(self, atoms: Atoms, outcomes: Array, old: slice, names: Sequence[str]) -> Iterator[Event]:
        """Outcomes that a story may tell of. `old` rows choose the marks, and `names` are of dimensions or classes."""

    def conditions(self, atoms: Atoms, old: slice, names: Sequence[str], strengths: Array) -> Iterator[Condition]:
        """Rows that a story may tell of, by their forecast. `strengths` says how wrong each event went."""


KINDS: Mapping[Kind, OutcomeKind] = {"number": Numbers(), "vector": Vectors(), "class": Classes()}
