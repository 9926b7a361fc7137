"""The protocol for a kind of outcome, and the name by which forecasts carry one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol, Self, runtime_checkable

from attrs import field, frozen

from deccal.core.arrays import Array, Mask
from deccal.core.errors import PluginError
from deccal.core.support import Support

if TYPE_CHECKING:
    from deccal.core.atoms import Atoms
    from deccal.core.domain import Domain


@frozen
class KindDefaults:
    """What a kind of outcome is fitted and audited with, unless the user says otherwise."""

    config: Mapping[str, object]
    """A layer of config, over deccal's own defaults and under the user's. It must name a feature map."""
    panel: Sequence[str] = ()
    """The loss families that an audit reports on, and a monitor watches, when the user names none."""
    with_context: Mapping[str, object] = field(factory=dict)
    """A further layer, for a fit with context."""


@runtime_checkable
class OutcomeKind(Protocol):
    """What an outcome is. Inside deccal it is always d numbers. A kind has no options."""

    @property
    def name(self) -> str:
        """What registries, traits, `Atoms.kind` and saved models call it, such as "number"."""

    @property
    def plural(self) -> str:
        """What messages call its outcomes, such as "numbers"."""

    @property
    def score_name(self) -> str:
        """What reports call `score`, such as "CRPS"."""

    @property
    def has_size(self) -> bool:
        """Whether outcomes can be added and scaled. If so they get bounds, frames, totals and extrapolation."""

    @property
    def is_vector(self) -> bool:
        """Whether users and loss functions see n outcomes as (n, d). If not they see (n,), and d is 1."""

    def defaults(self) -> KindDefaults:
        """Its default components, and its default panel."""

    def read(self, outcomes: object, domain: "Domain", /) -> Array:
        """The user's outcomes as (n, d), with NaN where one is missing. Raise an `InputError` for a bad one."""

    def score(self, forecast: "Atoms", outcomes: Array, unit: Array, /) -> Array:
        """A proper score of each row, (n,), given (n, d) outcomes. Lower is better, and none is below 0.

        `unit`, (d,), is the range of each dimension's outcomes, for a score that must weigh one against another.
        """

    def possible(self, atoms: "Atoms", support: Support | None, /) -> "Atoms":
        """The forecast as it may be issued, on possible outcomes only. Only outcomes with a size have a `support`."""


Condition = tuple[str, Mask]
"""Words, and the rows of which they hold: (n,)."""
Event = tuple[str, Array, Mask, bool]
"""Words; each row's promised probability, (n,); where it happened, (n,); and whether the words name an outcome."""


@runtime_checkable
class Describes(Protocol):
    """Optional, on a kind: the words in which an audit tells of its witness. Without it, they are those of numbers.

    Thresholds must be chosen on the `searched` rows alone. `names` are those of the dimensions, or of the classes.
    """

    def events(self, atoms: "Atoms", outcomes: Array, searched: slice, names: Sequence[str], /) -> Iterator[Event]:
        """Events whose probability the forecast may have got wrong. There must be at least one."""

    def conditions(
        self, atoms: "Atoms", searched: slice, names: Sequence[str], strengths: Array, /
    ) -> Iterator[Condition]:
        """Sets of rows, by their forecast. `strengths` are the events' errors, in standard errors: (events,)."""


@runtime_checkable
class Unfolds(Protocol):
    """Optional, on a kind whose atoms may each stand for many outcomes, as each label's probability does.

    Starts, trackers, scores and feature maps get the atoms as they are. Losses and draws get their scenarios.
    """

    def scenarios(self, atoms: "Atoms", /) -> "Atoms":
        """The same forecasts on atoms that are outcomes, row by row. If they are so already, `atoms` itself."""

    def scenario_count(self, atoms: int, dimensions: int, /) -> int:
        """The most scenarios that a row of so many atoms gets."""


class KindName(str):
    """A kind's name that also holds the kind, as a member of a `StrEnum` holds its attributes.

    Components pass `forecast.kind` on as a string. A plugin's kind travels with it, with no global table.
    """

    __slots__ = ("kind",)
    kind: OutcomeKind

    def __new__(cls, kind: OutcomeKind) -> Self:
        name = super().__new__(cls, kind.name)
        name.kind = kind
        return name

    def __reduce__(self) -> tuple[type[Self], tuple[OutcomeKind]]:
        return type(self), (self.kind,)


def is_ordered(name: str) -> bool:
    """Whether a `Domain` or `Atoms` with this `kind` is of ordered classes, which share the name "class"."""
    return isinstance(name, KindName) and getattr(name.kind, "is_ordered", False)


def kind_named(name: str) -> OutcomeKind:
    """The kind that a `Domain` or `Atoms` names: one that the name holds, or else a standard one."""
    if isinstance(name, KindName):
        return name.kind
    from deccal.core.kinds import KINDS  # they need Atoms and Domain, which need this function

    if name not in KINDS:
        raise PluginError(f"{name!r} is no standard kind of outcome. Pass on `forecast.kind` itself, not its text.")
    return KINDS[name]
