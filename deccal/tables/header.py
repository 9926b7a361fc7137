"""Finding the row of column names beneath titles and notes."""

import operator
import re
from collections.abc import Sequence
from itertools import takewhile

SAMPLE_ROWS = 200

_MOST_LEVELS = 3
_DATUM = re.compile(r"\s*[-+]?[.,]?\d[\d.,:/ eETZ+-]*")


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """The position of the header among a table's first rows, or None if they are all blank."""
    filled = [{column for column, cell in enumerate(row) if cell.strip()} for row in rows]
    written = [position for position, columns in enumerate(filled) if columns]
    if not written:
        return None
    # The median keeps one overlong row from making the header look like a title.
    width = sorted(len(rows[position]) for position in written)[len(written) // 2]
    used = {column for columns in filled for column in columns if column < width}

    def has_data(position: int) -> bool:
        return any(_DATUM.fullmatch(cell) for cell in rows[position])

    # An index column is often left without a name.
    full = [position for position in written if used - {min(used, default=0)} <= filled[position]]
    if len(used) == 1 and len(written) > 2 and written[1] > written[0] + 1 and not has_data(written[1]):
        return written[1]
    plain = [position for position in full if not rows[position][0].startswith("# ")]
    if plain and not has_data(plain[0]):
        return plain[0]
    # The first full row holds numbers: it is data under a header with gaps, or its names are levels.
    last = plain[0] if plain else written[-1]
    half_full = (position for position in written if position <= last and 2 * len(filled[position]) > len(used))
    after_index = (  # which may have several columns
        position
        for position in written
        if position <= last and filled[position] == {column for column in used if column >= min(filled[position])}
    )
    return min([*half_full, *after_index, *plain[:1]], default=written[0])


def header_at(rows: Sequence[Sequence[str]], position: int) -> tuple[list[str], int]:
    """The column names that begin in this row, and the last row that they take up.

    pandas writes names of several levels, such as those of sktime's quantiles, in a row for each level, with
    nothing above the index. They are joined, as in `sales_0.1`. A further row may name the index.
    """
    top = list(rows[position])
    index = len(list(takewhile(operator.not_, top)))  # how many columns it has
    names = top[index:]
    if not index or not all(names) or len(set(names)) == len(names):
        return top, position

    def is_level(row: Sequence[str]) -> bool:
        return len(row) == len(top) and not any(row[:index]) and all(row[index:])

    levels = list(takewhile(is_level, rows[position : position + _MOST_LEVELS]))
    last = position + len(levels) - 1
    joined = ["_".join(parts) for parts in zip(*(row[index:] for row in levels), strict=True)]
    following = rows[last + 1] if last + 1 < len(rows) else ()
    if len(levels) < 2 or not any(following[:index]):  # or else those rows were data, beside an empty column
        return top, position
    if not any(following[index:]) and not any(map(_DATUM.fullmatch, following)):
        return [*following[:index], *joined], last + 1
    return [*top[:index], *joined], last
