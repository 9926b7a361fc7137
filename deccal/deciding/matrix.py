"""A table of costs, whose classes are found by label."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
from attrs import frozen

from deccal.core import inputs
from deccal.core.arrays import Array
from deccal.core.domain import Label, LabelArray, label_key
from deccal.core.errors import InputError, listed

_CORNERS = ("action", "actions", "actual", "predicted")  # a first column so named holds labels, even whole numbers
_TITLE = re.compile(r"(?P<action>action|pred|decision|choice)|(?P<outcome>actual|tru[et]|outcome|observed)", re.I)


@frozen(eq=False)
class CostMatrix:
    """A loss function that looks costs up by the outcome's label."""

    actions: tuple[Label, ...]
    classes: tuple[Label, ...]
    costs: Array  # (actions, classes)

    def __call__(self, outcomes: LabelArray) -> Array:
        place = {label_key(label): column for column, label in enumerate(self.classes)}
        codes, keys, labels = inputs.categories(outcomes, "The outcomes")
        unknown = [label for key, label in zip(keys, labels, strict=True) if key not in place]
        if unknown:
            raise InputError(f"The cost matrix has no column for {listed(unknown)}. Add one for each class.")
        return np.asarray(self.costs.T[np.array([place[key] for key in keys], np.intp)[codes]])

    def transposed(self) -> "CostMatrix":
        return CostMatrix(self.classes, self.actions, self.costs.T)

    def facing(self, classes: Sequence[Label]) -> "CostMatrix":
        """This matrix or its transpose, whichever has `classes` as its columns."""
        wanted = sorted(map(label_key, classes))
        for matrix in (self, self.transposed()):
            if sorted(map(label_key, matrix.classes)) == wanted:
                return matrix
        raise InputError(
            f"The cost matrix has columns {listed(self.classes)} and rows {listed(self.actions)}, but the "
            f"forecast's classes are {listed(classes)}. Give it one column for each class, named after it."
        )


def read_matrix(table: object, actions: Sequence[Label] | None, classes: Sequence[Label] | None) -> CostMatrix:
    """Read a table of costs, as `Loss.from_matrix` does.

    Args:
        table: A data frame, `{action: {class: cost}}`, or an (actions, classes) array.
        actions: The rows' labels, or None for the table's own, or else 0, 1, and so on.
        classes: The columns' labels, likewise.

    Example:
        >>> read_matrix([[0, 5], [1, 1]], ["wait", "treat"], ["well", "ill"]).actions
        ('wait', 'treat')
    """
    if isinstance(table, str | os.PathLike):
        raise InputError("Loss.from_matrix takes a table, not its path. Read it first, as with pandas.read_csv.")
    rows, columns, cells = _labelled(table)
    costs = inputs.numbers(cells, "The costs")
    if costs.ndim != 2 or not costs.size or np.isnan(costs).any():
        raise InputError("A cost matrix needs a number for every action and class. Fill in every cell.")
    if classes is not None and columns is not None and list(classes) != list(columns):
        raise InputError("This cost table names its own columns. Leave `classes` out, or pass an array.")
    if actions is not None and rows is not None and list(actions) != list(rows) and set(actions) == set(rows):
        raise InputError("This cost table names its own rows, in another order. Leave `actions` out.")
    row_labels = _axis_labels(actions, rows, costs.shape[0], "row")
    column_labels = _axis_labels(classes, columns, costs.shape[1], "column")
    matrix = CostMatrix(row_labels, column_labels, costs)
    if actions is not None or not hasattr(table, "columns"):
        return matrix
    in_a_column = len(table.columns) > costs.shape[1]
    corner = table.columns[0] if in_a_column else getattr(getattr(table, "index", None), "name", "")
    return oriented(matrix, str(corner or ""), str(getattr(table.columns, "name", None) or ""))


def oriented(matrix: CostMatrix, row_title: str, column_title: str) -> CostMatrix:
    """When the actions are the classes too, the titles of the axes are all that tells them apart."""
    rows, columns = (list(map(label_key, labels)) for labels in (matrix.actions, matrix.classes))
    if set(rows) != set(columns):
        return matrix
    for title, of_rows in ((row_title, True), (column_title, False)):
        word = _TITLE.search(title)
        if word:
            is_action = word.lastgroup == "action"
            return matrix if is_action == of_rows else matrix.transposed()
    square = matrix.costs[:, [columns.index(key) for key in rows]]
    if not np.array_equal(square, square.T):
        raise InputError(
            "The cost table's rows and columns have the same labels, so it could be read either way round. Title "
            "the rows `action`, or `actual` if they are the true classes: in a file's first cell, or as the name "
            "of a frame's index.",
            code="ambiguous-costs",
            role="loss",
        )
    return matrix


def _axis_labels(
    given: Sequence[Label] | None, own: Sequence[Label] | None, count: int, side: str
) -> tuple[Label, ...]:
    """The labels of `count` rows or columns: those given, or else the table's own, or else their numbers."""
    if given is None:
        given = range(count) if own is None else own
    labels = tuple(np.array(given, object))
    if len(set(map(label_key, labels))) != count or len(labels) != count:
        raise InputError(f"The cost matrix has {count} {side}s, named {listed(labels)}. Give each {side} its own name.")
    return labels


def _labelled(table: object) -> tuple[Sequence[Label] | None, Sequence[Label] | None, object]:
    """Row labels, column labels and cells."""
    if isinstance(table, Mapping):
        if not all(isinstance(row, Mapping) for row in table.values()):
            raise InputError("A mapping of costs must be {action: {class: cost}}, so that classes have labels.")
        columns = list(dict.fromkeys(label for row in table.values() for label in row))
        return list(table), columns, [[row.get(label) for label in columns] for row in table.values()]
    if not hasattr(table, "columns"):
        return None, None, table
    columns = list(table.columns)
    cells = inputs.array_of(table, "The costs")
    index = inputs.index_of(table)
    if cells.size and (isinstance(cells[0, 0], str) or str(columns[0]).casefold() in _CORNERS):
        return cells[:, 0].tolist(), columns[1:], cells[:, 1:]
    return None if index is None else cast(list[Label], index.tolist()), columns, cells
