"""A report as the dicts and lists of JSON."""

import math
from collections.abc import Mapping
from typing import cast

import attrs
import numpy as np

from deccal.report import sentences
from deccal.report.findings import Findings


def record(report: Findings) -> dict[str, object]:
    """The verdict with its warning, then every field under its own name."""
    return {
        "verdict": report.verdict,
        "miscalibrated": bool(report.miscalibrated),
        "warning": sentences.warning(report),
        "story": sentences.story(report),
        "within": as_json(report.within),
        "beyond": as_json(report.beyond),
        **_fields(report),
    }


def _fields(value: attrs.AttrsInstance) -> dict[str, object]:
    return {name: as_json(each) for name, each in attrs.asdict(value, recurse=False).items()}


def as_json(value: object) -> object:
    """Any of a report's values, in JSON's types. An infinite or undefined number is None."""
    if isinstance(value, Findings):
        return record(value)
    if isinstance(value, Mapping):
        return {str(key): as_json(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return [as_json(each) for each in value]
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, np.generic):
        return value.item()
    return _fields(cast(attrs.AttrsInstance, value)) if attrs.has(type(value)) else value
