"""Finding columns by name or glob, and what a set of names has in common."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Protocol, Self

from deccal.core.errors import InputError, listed, nearest
from deccal.deciding.breakdown import PARTS
from deccal.deciding.solver import EXPLANATIONS
from deccal.tables.periods import periods_hint

_INDEX = re.compile(r"|unnamed:_\d+|__index_level_\d+__")
# Index columns, tidymodels' predicted label, and what an earlier run added.
_NOT_FOR_GLOBS = re.compile(rf"{_INDEX.pattern}|\.pred_class|calibrated_.*|expected_loss.*|shadow_price.*")
# What `decide --explain` adds. Alone, such a name may be the user's own, as `p_short` is for a class called short.
_EXPLAINED = {*EXPLANATIONS, *PARTS}


def fold(name: str) -> str:
    """A name without regard to case, padding, or the choice of space, hyphen or underscore."""
    plain = unicodedata.normalize("NFKC", name).replace("\u200b", "").strip().removeprefix("# ")
    return re.sub(r"\s+|-", "_", plain.removeprefix("'")).casefold()


def is_index(name: str) -> bool:
    """Whether this is what a data frame's index is called when it is saved without a name."""
    return _INDEX.fullmatch(fold(name)) is not None


def _unnamed(folded: Sequence[str]) -> list[int]:
    """The columns of an index that was saved without a name. They adjoin, so a later blank name is something else."""
    found = [column for column, name in enumerate(folded) if _INDEX.fullmatch(name)]
    return [column for level, column in enumerate(found) if column == found[0] + level or folded[column][:2] == "__"]


class _Headed(Protocol):
    """A `Table` or a `Source`."""

    @property
    def name(self) -> str: ...

    @property
    def header(self) -> Sequence[str]: ...


class Names:
    """A table's header, indexed for look-up.

    An unnamed index is called `index`, or `level_0`, `level_1` and so on if it has several, as pandas would name them.

    Args:
        table: What messages call the table.
        header: The names as they are written.

    Example:
        >>> Names("past.csv", ["Units Sold", "q10", "q90"]).select(["units_sold", "q*"], "--context")
        [0, 1, 2]
    """

    def __init__(self, table: str, header: Sequence[str]) -> None:
        self.table = table
        self.names = [name.strip() for name in header]
        self._folded = [fold(name) for name in header]
        self._columns: dict[str, list[int]] = defaultdict(list)
        for column, name in enumerate(self._folded):
            self._columns[name].append(column)
        self.unnamed = _unnamed(self._folded)
        for level, column in enumerate(self.unnamed):
            name = "index" if len(self.unnamed) == 1 else f"level_{level}"
            if name not in self._columns:
                self.names[column] = name
                self._columns[name].append(column)

    @classmethod
    def of(cls, table: _Headed) -> Self:
        return cls(table.name, table.header)

    def __contains__(self, name: str) -> bool:
        return fold(name) in self._columns

    def __getitem__(self, column: int) -> str:
        return self.names[column]

    def like(self, name: str) -> list[int]:
        """The columns spelled exactly so, or else those that fold to the same."""
        alike = self._columns.get(fold(name), [])
        return [column for column in alike if self.names[column] == name.strip()] or alike

    def find(self, name: str, role: str) -> int:
        """The one column that is `like` this name. Messages say that it was wanted for `role`."""
        found = self.like(name)
        if not found:
            remedy = periods_hint(self.names) or " If those are not the names, add a header row or pass --header-line."
            raise InputError(
                f"{self.table} has no column {name!r} for {role}.{nearest(name, self.names)} "
                f"Its columns are {listed(self.names)}.{remedy}"
            )
        if len(found) > 1:
            raise InputError(
                f"{self.table} has {len(found)} columns named like {name!r} "
                f"(numbers {listed(column + 1 for column in found)}). Rename all but one."
            )
        return found[0]

    def is_glob(self, pattern: str) -> bool:
        """A column's own name is never a glob, whatever signs it has."""
        return pattern not in self and any(sign in pattern for sign in "*?[")

    def select(self, patterns: Sequence[str], role: str, spared: Collection[int] = ()) -> list[int]:
        """The columns of each name or glob in turn. Globs pass over `spared`."""
        found: list[int] = []
        for pattern in patterns:
            found += self._glob(pattern, role, spared) if self.is_glob(pattern) else [self.find(pattern, role)]
        if len(set(found)) < len(found):
            twice = next(column for column in found if found.count(column) > 1)
            raise InputError(f"Column {self[twice]!r} of {self.table} is given twice for {role}. Give it once.")
        return found

    def _glob(self, pattern: str, role: str, spared: Collection[int]) -> list[int]:
        pattern = pattern.strip()
        # Hyphens within brackets are ranges, and must not be folded.
        loose = pattern.casefold() if "[" in pattern else fold(pattern)
        wants_results = loose.startswith(("calibrated", "expected_loss"))
        explained = _EXPLAINED if set(EXPLANATIONS) <= set(self._folded) else ()
        free = [
            column
            for column, name in enumerate(self._folded)
            if column not in spared and name not in explained and (wants_results or not _NOT_FOR_GLOBS.fullmatch(name))
        ]
        exact = {column for column in free if fnmatchcase(self.names[column], pattern)}
        # P* takes p7 along with P1 to P6, but not "pressure".
        shapes = {_shape(self._folded[column]) for column in exact}

        def matches_loosely(name: str) -> bool:
            return fnmatchcase(name, loose) and (not exact or _shape(name) in shapes)

        found = [column for column in free if column in exact or matches_loosely(self._folded[column])]
        if not found:
            raise InputError(
                f"No column of {self.table} matches {pattern!r} for {role}, leaving aside those with "
                f"another role. Its columns are {listed(self.names)}.{periods_hint(self.names)}"
            )
        return [self.find(self.names[column], role) for column in found]


def _shape(name: str) -> str:
    """The same for names that differ only in their numbers."""
    return re.sub(r"[\d.]+", "0", name)


def _breaks(name: str, position: int) -> bool:
    """Whether a word or a number starts or ends here."""
    left = name[position - 1]
    right = name[position]
    if left.isalnum() and right.isalnum():
        return left.isdigit() != right.isdigit() or (left.islower() and right.isupper())
    return True


def _prefix_length(names: Sequence[str]) -> int:
    """How many letters all the names open with alike."""
    by_position = zip(*names, strict=False)
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, by_position)))


def stems(names: Sequence[str]) -> Iterator[list[str]]:
    """The names less each prefix and suffix of whole words that they share, the shortest first.

    Example:
        >>> list(stems(["p_cat", "p_dog"]))
        [['cat', 'dog'], ['_cat', '_dog'], ['p_cat', 'p_dog']]
    """
    lowered = ["".join(letter.lower()[0] for letter in name) for name in names]
    shortest = min(map(len, names))
    prefix = min(_prefix_length(lowered), shortest - 1)
    suffix = min(_prefix_length([name[::-1] for name in lowered]), shortest - 1)
    starts = [0, *(cut for cut in range(1, prefix + 1) if all(_breaks(name, cut) for name in names))]
    ends = [0, *(cut for cut in range(1, suffix + 1) if all(_breaks(name, -cut) for name in names))]
    cuts = [(start, end) for start in starts for end in ends if start + end < shortest]
    for start, end in sorted(cuts, key=sum, reverse=True):
        yield [name[start : len(name) - end] for name in names]


def pair_by_name(names: Sequence[str], partners: Sequence[str]) -> list[int] | None:
    """For each partner, the position of its name: `forecast_a` is `a`'s, and `yhat2` is `y2`'s."""
    if len(names) == len(partners):
        wanted = [[fold(stem) for stem in each] for each in stems(partners)]
        for each in stems(names):
            positions = {fold(stem): position for position, stem in enumerate(each)}
            for order in wanted:
                if len(positions) == len(names) and positions.keys() == set(order):
                    return [positions[stem] for stem in order]
    return None


def distinct(header: Iterable[str]) -> list[str]:
    """The names, with a number after any that repeats."""
    given = list(header)
    names: dict[str, None] = {}
    for name in given:
        candidate = name
        number = 1
        while candidate in names or (number > 1 and candidate in given):
            number += 1
            candidate = f"{name}_{number}"
        names[candidate] = None
    return list(names)
