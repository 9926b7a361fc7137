"""A witness in plain terms: rows like those of one of its actions, and an event that goes wrong there."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

import numpy as np

from deccal.auditing.gap import Probe
from deccal.base.arrays import Array, Mask
from deccal.engine.cases import Cases
from deccal.engine.context import Column
from deccal.report.findings import Story
from deccal.values import inputs
from deccal.values.atoms import Atoms
from deccal.values.distribution import quantiles

_Event = tuple[str, Array, Mask, bool]  # words, promised, happened, and whether it is in the user's units
_ROWS = 5000  # of the searched rows
_DIMENSIONS, _CLASSES, _CATEGORIES, _LIKENESSES = 6, 8, 30, 3
_SHORTLIST = 20
_CLEAR = 4.0  # standard errors


def tell(probe: Probe, searched: Cases, measured: Cases, names: Sequence[str]) -> Story:
    """The searched rows give a shortlist of cases. The one that holds up best on the measured rows is told."""
    searched = searched.take(slice(None, None, -(-len(searched) // _ROWS)))
    cases, old = Cases.join([searched, measured]), slice(len(searched))
    atoms, weights, new = cases.forecast._all_atoms(), cases.weights, slice(len(searched), None)
    events = list(_class_events(cases, atoms) if atoms.kind == "class" else _number_events(cases, atoms, old, names))
    conditions = [("", np.ones(len(cases), bool))]
    overall = _strengths(conditions, events, weights, old)[0]
    conditions += _most_like(_conditions(cases, atoms, old, names, overall), probe.choices(searched)[1], old, new)
    strengths = _strengths(conditions, events, weights, old)
    concrete = strengths * [in_units for *_, in_units in events]
    ranked = np.abs(concrete if np.abs(concrete).max() > _CLEAR else strengths)
    shortlist = zip(*np.unravel_index(np.argsort(-ranked, axis=None)[:_SHORTLIST], ranked.shape), strict=True)

    def holds(condition: int, event: int) -> float:
        again = _strengths([conditions[condition]], [events[event]], weights, new)[0, 0]
        return float(np.sign(strengths[condition, event]) * again)

    condition, event = max(shortlist, key=lambda at: holds(*map(int, at)))
    (where, rows), (what, promised, happened, _) = conditions[condition], events[event]
    mass = (weights * rows)[new]
    frequencies = (float(np.average(each[new], weights=mass)) for each in (promised, happened))
    return Story(where, float(mass.sum() / weights[new].sum()), what, *frequencies)


def _strengths(conditions: Sequence[tuple[str, Mask]], events: Sequence[_Event], weights: Array, part: slice) -> Array:
    """By how many standard errors each event outran its promise, under each condition: (conditions, events)."""
    promised = np.column_stack([said[part] for _, said, _, _ in events])
    happened = np.column_stack([seen[part] for _, _, seen, _ in events])
    inside = np.array([rows[part] for _, rows in conditions]) * weights[part]
    noise = (np.abs(promised * (1 - promised)) + (happened - promised) ** 2) / 2
    return np.asarray(inside @ (happened - promised) / np.sqrt(inside**2 @ noise + weights[part].mean() ** 2))


def _most_like(
    conditions: Iterator[tuple[str, Mask]], choices: Array, old: slice, new: slice
) -> list[tuple[str, Mask]]:
    """For each of the witness's actions, the few conditions that correlate best with taking it."""
    kept = list[tuple[str, Mask]]()
    # A batch at a time, since many context columns make thousands of conditions.
    while batch := list(islice(conditions, 500)):
        kept += [(words, rows) for words, rows in batch if 0 < rows[old].sum() < len(choices) and rows[new].any()]
        inside = np.array([rows[old] for _, rows in kept], np.float32).reshape(len(kept), len(choices))
        shares = inside.mean(axis=1, keepdims=True)
        likeness = inside @ (choices - choices.mean(axis=0)).astype(np.float32) / np.sqrt(shares * (1 - shares))
        kept = [kept[place] for place in np.unique(np.argsort(-likeness, axis=0, kind="stable")[:_LIKENESSES])]
    return kept


def _conditions(
    cases: Cases, atoms: Atoms, old: slice, names: Sequence[str], strengths: Array
) -> Iterator[tuple[str, Mask]]:
    if atoms.kind == "class":
        labels, likeliest = cases.forecast.domain.classes, atoms.weights.argmax(axis=1)
        for place in np.argsort(-np.abs(strengths[: len(labels)]))[:_CLASSES]:
            yield f"the likeliest class is {labels[place]}", likeliest == place
            yield from _ranges(f"the probability of {labels[place]}", atoms.weights[:, place], old)
        yield from _ranges("the highest probability", atoms.weights.max(axis=1), old)
    else:
        for axis, name in enumerate(names[:_DIMENSIONS]):
            low, middle, high = quantiles(atoms.outcomes()[..., axis], atoms.weights, np.array([[0.1, 0.5, 0.9]])).T
            of = f" of {name}" if atoms.kind == "vector" else ""
            yield from _ranges(f"the median forecast{of}", middle, old)
            yield from _ranges(f"the width of the 80% interval{of}", high - low, old)
    for name, values in cases.context.items():
        yield from _context(name, values, old)


def _context(name: str, values: Column, old: slice) -> Iterator[tuple[str, Mask]]:
    codes, keys, _ = inputs.categories(values, name)
    yield f"{name} is missing", codes < 0
    if values.dtype == object or len(keys) <= 4:
        for code in np.argsort(-np.bincount(codes[old] + 1, minlength=len(keys) + 1)[1:])[:_CATEGORIES]:
            yield f"{name} is {keys[code]}", codes == code
            if len(keys) > 2:
                yield f"{name} is not {keys[code]}", codes != code
    else:
        yield from _ranges(name, np.asarray(values, np.float64), old)


def _ranges(subject: str, values: Array, old: slice) -> Iterator[tuple[str, Mask]]:
    marks = _round_marks(values[old], np.arange(1, 10) / 10)
    for mark in marks:
        yield f"{subject} is above {_number(mark)}", values > mark
        yield f"{subject} is at most {_number(mark)}", values <= mark
    for low, high in combinations(marks, 2):
        yield (
            f"{subject} is above {_number(low)} and at most {_number(high)}",
            (values > low) & (values <= high),
        )


def _round_marks(values: Array, levels: Array) -> list[float]:
    """Quantiles, each rounded to as few digits as tell it from its neighbours."""
    values = values[~np.isnan(values)]
    marks = np.unique(np.quantile(values, levels, method="lower")) if len(values) else values
    if len(marks) < 2 or np.ptp(marks) < 1e-9 * np.abs(marks).max():
        return [float(f"{mark:.6g}") for mark in marks[:1]]
    digits = -np.floor(np.log10(np.gradient(marks) / 2)).clip(-300)
    return sorted({round(float(mark), int(each)) + 0.0 for mark, each in zip(marks, digits, strict=True)})


def _number(value: float) -> str:
    return f"{value:,.12g}"


def _class_events(cases: Cases, atoms: Atoms) -> Iterator[_Event]:
    truth = cases.outcomes[:, 0]
    for place, label in enumerate(cases.forecast.domain.classes):
        yield f"the outcome was {label}", atoms.weights[:, place], truth == place, True
    if atoms.weights.shape[1] > 2:
        yield (
            "the likeliest class was right",
            atoms.weights.max(axis=1),
            truth == atoms.weights.argmax(axis=1),
            True,
        )


def _number_events(cases: Cases, atoms: Atoms, old: slice, names: Sequence[str]) -> Iterator[_Event]:
    for axis, name in enumerate(names[:_DIMENSIONS]):
        values, seen = atoms.outcomes()[..., axis], cases.outcomes[:, axis]
        for mark in _round_marks(seen[old], np.r_[0.01, np.arange(1, 20) / 20, 0.99]):
            above = (atoms.weights * (values > mark)).sum(axis=1)
            if np.mean(seen[old] > mark) <= 0.5:  # the rarer side reads better
                yield f"{name} passed {_number(mark)}", above, seen > mark, True
            else:
                yield f"{name} was at most {_number(mark)}", 1 - above, seen <= mark, True
        low, middle, high = quantiles(values, atoms.weights, np.array([[0.1, 0.5, 0.9]])).T[..., None]
        for words, bottom, top in (
            ("passed its median forecast", -np.inf, middle),
            ("passed its forecast's 90% quantile", -np.inf, high),
            ("fell outside its forecast's 80% interval", low, high),
        ):
            promised = (atoms.weights * ((values < bottom) | (values > top))).sum(axis=1)
            yield f"{name} {words}", promised, ((seen[:, None] < bottom) | (seen[:, None] > top))[:, 0], False
