"""A witness in plain terms: rows like those of one of its actions, and an event that goes wrong there."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from deccal.core import inputs
from deccal.core.arrays import Array
from deccal.core.kinds.numeric import Numbers
from deccal.core.kinds.phrases import ranges
from deccal.core.outcome_kind import Condition, Describes, Event
from deccal.data.batch import Batch
from deccal.data.context import Column
from deccal.evaluation.auditing.gap import Probe
from deccal.forecasts.inner import atoms_of
from deccal.report.findings import Story

_ROWS = 5000  # of the searched rows
_CATEGORIES, _LIKENESSES = 30, 3
_SHORTLIST = 20
_CLEAR = 4.0  # standard errors


def tell(probe: Probe, searched: Batch, measured: Batch, names: Sequence[str]) -> Story:
    """The searched rows give a shortlist of cases. The one that holds up best on the measured rows is told."""
    searched = searched.take(slice(None, None, -(-len(searched) // _ROWS)))
    cases, old = Batch.join([searched, measured]), slice(len(searched))
    atoms, weights, new = atoms_of(cases.forecast), cases.weights, slice(len(searched), None)
    kind = cases.kind if isinstance(cases.kind, Describes) else Numbers()
    names = [str(label) for label in cases.forecast.domain.classes] or names
    events = list(kind.events(atoms, cases.outcomes, old, names))
    conditions = [("", np.ones(len(cases), bool))]
    overall = _strengths(conditions, events, weights, old)[0]
    by_context = (each for name, values in cases.context.items() for each in _context(name, values, old))
    offered = chain(kind.conditions(atoms, old, names, overall), by_context)
    if own := _own(probe, cases, old, new):
        conditions = [own[int(np.abs(_strengths(own, events, weights, old)).max(axis=1).argmax())]]
    else:
        conditions += _most_like(offered, probe.choices(searched)[1], old, new)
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


def _own(probe: Probe, cases: Batch, old: slice, new: slice) -> list[Condition]:
    """The rows that the witness itself puts in words."""
    if not probe.witness.words:
        return []
    taken = probe.choices(cases)[1].argmax(axis=1)
    told = ((words, np.isin(taken, actions)) for words, actions in probe.witness.words.items())
    return [(words, rows) for words, rows in told if rows[old].any() and rows[new].any()]


def _strengths(conditions: Sequence[Condition], events: Sequence[Event], weights: Array, part: slice) -> Array:
    """By how many standard errors each event outran its promise, under each condition: (conditions, events)."""
    promised = np.column_stack([said[part] for _, said, _, _ in events])
    happened = np.column_stack([seen[part] for _, _, seen, _ in events])
    inside = np.array([rows[part] for _, rows in conditions]) * weights[part]
    noise = (np.abs(promised * (1 - promised)) + (happened - promised) ** 2) / 2
    return np.asarray(inside @ (happened - promised) / np.sqrt(inside**2 @ noise + weights[part].mean() ** 2))


def _most_like(conditions: Iterator[Condition], choices: Array, old: slice, new: slice) -> list[Condition]:
    """For each of the witness's actions, the few conditions that correlate best with taking it."""
    kept = list[Condition]()
    # A batch at a time, since many context columns make thousands of conditions.
    while batch := list(islice(conditions, 500)):
        kept += [(words, rows) for words, rows in batch if 0 < rows[old].sum() < len(choices) and rows[new].any()]
        inside = np.array([rows[old] for _, rows in kept], np.float32).reshape(len(kept), len(choices))
        shares = inside.mean(axis=1, keepdims=True)
        likeness = inside @ (choices - choices.mean(axis=0)).astype(np.float32) / np.sqrt(shares * (1 - shares))
        kept = [kept[place] for place in np.unique(np.argsort(-likeness, axis=0, kind="stable")[:_LIKENESSES])]
    return kept


def _context(name: str, values: Column, old: slice) -> Iterator[Condition]:
    codes, keys, _ = inputs.categories(values, name)
    yield f"{name} is missing", codes < 0
    if values.dtype == object or len(keys) <= 4:
        for code in np.argsort(-np.bincount(codes[old] + 1, minlength=len(keys) + 1)[1:])[:_CATEGORIES]:
            yield f"{name} is {keys[code]}", codes == code
            if len(keys) > 2:
                yield f"{name} is not {keys[code]}", codes != code
    else:
        yield from ranges(name, np.asarray(values, np.float64), old)
