"""Recognising a table that has a column for each period, so that its refusal can say what is wrong."""

import re
from collections.abc import Sequence

_FEWEST = 4
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_PERIOD = re.compile(
    "|".join(
        [
            r"(?<![\d.])(19|20)\d\d([-/._ ]?[wqm]?\d\d?){1,2}(?!\d)",  # 2024-01-31, 2024-W05, 202401
            r"(?<!\d)\d\d?([-/.])\d\d?[-/.]\d\d",  # 31/01/2024
            r"(?<!\d)\d\d?[-/](19|20)\d\d(?!\d)",  # 01/2024
            r"(?<![a-z])(w|wk|week|cw|kw|d|day|month|period)[-_. ]?\d+(?![a-z\d])",
            rf"(?<![a-z]){_MONTH}(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?(?![a-z])",
            r"^[1-9]\d*$",  # as a pivot on the week's number or the year names them
        ]
    ),
    re.IGNORECASE,
)


def periods_hint(names: Sequence[str]) -> str:
    """Sentences to add to a refusal if most of these column names are periods, and else nothing.

    Example:
        >>> periods_hint(["sku", "week", "forecast", "sales"])
        ''
    """
    periods = [name for name in names if _PERIOD.search(name)]
    if len(periods) < max(_FEWEST, len(names) / 2):
        return ""
    return (
        f" This looks like a wide table, with a column for each week or other period ({periods[0]!r} to "
        f"{periods[-1]!r}). deccal needs a row for each series and period, with columns for the time, the forecast "
        "and the outcome. Unpivot it first, as with melt in pandas or Unpivot Columns in Excel's Power Query."
    )
