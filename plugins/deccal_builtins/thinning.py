"""Bounding the cost of an estimate that needs only so many rows."""

import math


def thinned(count: int, most: int) -> slice:
    """At most `most` of `count` rows, evenly spaced from the first."""
    return slice(None, None, math.ceil(count / most))
