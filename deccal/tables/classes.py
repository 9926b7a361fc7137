"""Classes from column names, and outcomes matched to them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from deccal.core.errors import InputError, listed, nearest
from deccal.tables.cells import canonical_labels, key_cells
from deccal.tables.names import fold, stems
from deccal.tables.spelling import MISSING
from deccal.tables.table import Table, Texts, first

Seen = Sequence[str] | Counter[str]  # the distinct outcomes, in order

_NO_AND_YES = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y"))
FLAGS = {"0": 0.0, "false": 0.0, "no": 0.0, "n": 0.0, "1": 1.0, "true": 1.0, "yes": 1.0, "y": 1.0}
_PROBABILITY_WORDS = ("", "p", "pr", "prob", "proba", "probability", "class")


def _loose(label: str) -> str:
    """A label without regard to case or separators, and with false and true as 0 and 1."""
    folded = fold(label)
    return {"false": "0", "true": "1"}.get(folded, folded)


def matcher(classes: Sequence[str]) -> Callable[[str], str | None]:
    """A function from a label to the class spelled so, or to the only one spelled nearly so."""
    exact = set(classes)
    near: dict[str, str | None] = {}
    for each in classes:
        near[_loose(each)] = None if _loose(each) in near else each
    return lambda label: label if label in exact else near.get(_loose(label))


def distinct_labels(table: Table, column: int) -> Counter[str]:
    """How often each label occurs, in the order in which they first do."""
    return Counter(key_cells(table, column).drop_nulls().to_list())


def name_classes(names: Sequence[str], labels: Seen, table: str) -> list[str]:
    """The class of each column: its name, less the shared words whose removal best fits `labels`."""
    candidates = [canonical_labels(each) for each in stems(names)]
    candidates = [each for each in candidates if len(set(each)) == len(names)]
    if not candidates:
        raise InputError(f"{table}: two of the columns {listed(names)} name the same class. Select one.")

    def labels_matched(classes: list[str]) -> int:
        return len(set(map(matcher(classes), labels)) - {None})

    classes = max(candidates, key=labels_matched)
    # Headers are often re-cased, so the outcomes have the better claim to the spelling.
    match = matcher(classes)
    seen = set(labels)
    spelled = {match(label): label for label in reversed(labels)}
    return [each if each in seen else spelled.get(each, each) for each in classes]


def name_two_classes(name: str, labels: Seen, positive: str | None, table: str) -> list[str]:
    """The two classes of a forecast that has a single column.

    Args:
        name: The column's name, whose ending may name its class.
        labels: The outcomes.
        positive: The class that the user says it forecasts.
        table: What messages call the table.

    Returns:
        The other class, then the one whose probability the column holds.

    Example:
        >>> name_two_classes("p_spam", ["spam", "ham"], None, "mail.csv")
        ['ham', 'spam']
    """
    present = list({_loose(label): label for label in reversed(labels)}.values())
    known = [label for label in present if label.casefold() not in MISSING]
    if len(known) > 2:
        return _likeliest_two(known, Counter(labels), positive)
    spelled = {label.casefold() for label in known}
    usual = next((pair for pair in _NO_AND_YES if known and spelled <= set(pair)), None)
    classes = present if len(known) == 1 else known  # beside one other label, "None" is a class
    if usual:
        classes = [matcher(known)(each) or each for each in usual]
    if len(classes) != 2:
        raise InputError(
            f"{table}: the single column {name!r} can forecast two classes, but the outcomes are "
            f"{listed(sorted(present))}. Give a column for each class."
        )
    if positive is None:
        chosen = _class_in_name(name, classes, is_no_and_yes=usual is not None)
    else:
        chosen = matcher(classes)(canonical_labels([positive])[0])
    if chosen is None:
        raise InputError(
            f"{table}: it is not clear which of {listed(sorted(classes))} column {name!r} forecasts. "
            "Name one of them with --positive."
        )
    return [*(each for each in classes if each != chosen), chosen]


def _likeliest_two(known: Sequence[str], counts: Counter[str], positive: str | None) -> list[str]:
    """Of too many labels, the two that were meant, so that `read_labels` refuses the others by their lines."""
    match = matcher(known)
    for pair in _NO_AND_YES:
        if None not in map(match, pair):
            return [match(each) or each for each in pair]
    wanted = match(positive or "")
    return sorted(known, key=lambda label: (label != wanted, -counts[label]))[:2]


def _class_in_name(name: str, classes: Sequence[str], *, is_no_and_yes: bool) -> str | None:
    """The class that a column's name ends with, or else the yes of no and yes. None if that is in doubt."""
    match = matcher(classes)
    # The longest ending first: p_not_spam is about not_spam, where that is a class.
    for (end,) in reversed(list(stems([name]))):
        chosen = match(end)
        if name.endswith(end) and chosen is not None:
            before = re.split(r"[\W_]+", fold(name.removesuffix(end)).strip("_."))[-1]
            # p_0 is about class 0, but model_0 may be just a model's number.
            is_doubtful = is_no_and_yes and chosen == classes[0] and before not in _PROBABILITY_WORDS
            return None if is_doubtful or before in ("not", "non", "no") else chosen
    return classes[1] if is_no_and_yes else None


def read_labels(table: Table, column: int, classes: Sequence[str]) -> Texts:
    """Each row's class, (n,). NA and its like are missing unless a class has that name."""
    cells = key_cells(table, column)
    match = matcher(classes)
    found: dict[str | None, str | None] = {None: None}
    for label in cells.drop_nulls().unique(maintain_order=True):
        found[label] = match(label)
        if found[label] is None and label.casefold() not in MISSING:
            raise table.refuse(
                column,
                first(cells == pl.Series([label])) or 0,
                f"is none of the forecast's classes, which are {listed(classes)}.{nearest(label, classes)} "
                f"Correct it, leave such rows out with --where '{table.header[column].strip()}!={label}', "
                "or give a column for each class, as in p_cat for cat.",
            )
    return np.array([found[label] for label in cells.to_list()], dtype=object)
