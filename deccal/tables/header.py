"""Finding the row of column names beneath titles and notes."""

import re
from collections.abc import Sequence

SAMPLE_ROWS = 200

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
    return min([*half_full, *plain[:1]], default=written[0])
