"""One level of false alarms for all of an audit's tests: of the whole, across the series, and of each value of `by`."""

import numpy as np
from attrs import evolve

from deccal.report.findings import Story
from deccal.report.report import Report


def with_corrected_p_values(pooled: Report, by: dict[str, Report]) -> Report:
    """Correct the p-values for their number. The whole is miscalibrated if any part is."""
    reports = [pooled, *by.values()]
    p_values = [each.p_value for each in reports]
    check = pooled.series
    if check is None or check.p_value is None:
        first, *rest = holm(p_values)
    else:
        first, *rest, across = holm([*p_values, check.p_value])
        check = evolve(check, p_value=across)
        pooled = evolve(pooled, series=check)
        if check.found and across < first:  # the verdict rests on the series, so the story is of the worst
            worst = check.worst[0]
            story = Story(
                f"the series is {worst.name}", worst.rows / pooled.rows, worst.event, worst.promised, worst.happened
            )
            pooled = evolve(pooled, witness=story)
        first = min(first, across)
    befores = [each.before for each in reports if each.before is not None]
    before = with_corrected_p_values(befores[0], dict(zip(by, befores[1:], strict=True))) if befores else None
    parts = {
        key: evolve(each, p_value=p_value, before=before and before.by[key])
        for (key, each), p_value in zip(by.items(), rest, strict=True)
    }
    line = pooled.bottom_line
    if line is not None and check is None:
        found = {key for key, each in parts.items() if each.miscalibrated}
        line = evolve(line, series=tuple(evolve(each, stands_out=each.name in found) for each in line.series))
    return evolve(pooled, p_value=min([first, *rest]), by=parts, before=before, bottom_line=line)


def holm(p_values: list[float]) -> list[float]:
    """Holm's (1979) correction, which bounds the chance of any false alarm whatever the dependence.

    Of m p-values in rising order, the ith becomes min(1, max over j ≤ i of (m − j + 1) pⱼ).
    """
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return [float(each) for each in corrected.clip(max=1)]
