"""A witness in plain terms: rows like those of one of its actions, and an event that goes wrong there."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from deccal.core import inputs
from deccal.core.arrays import Array, at_most
from deccal.core.kinds.numeric import Numbers
from deccal.core.kinds.phrases import ranges
from deccal.core.outcome_kind import Condition, Describes, Event
from deccal.data.batch import Batch
from deccal.data.context import Column
from deccal.evaluation.auditing.gap import Probe
from deccal.forecasts.inner import atoms_of
from deccal.report.findings import Story

_ROWS = 5000  # of the searched rows
_CATEGORIES = 30
_MOST_ALIKE = 3  # conditions kept for each action
_CHUNK = 500
_FEW_VALUES = 4  # a numeric column with no more is taken as categories
_SHORTLIST = 20
_CLEAR = 4.0  # standard errors


def tell(probe: Probe, searched: Batch, measured: Batch, names: Sequence[str]) -> Story:
    """Shortlist conditions and events on the searched rows, and tell the pair that holds up best on the measured."""
    searched = searched.take(at_most(_ROWS, len(searched)))
    batch = Batch.join([searched, measured])
    in_search = slice(len(searched))
    in_test = slice(len(searched), None)
    atoms = atoms_of(batch.forecast)
    weights = batch.weights
    wording = batch.kind if isinstance(batch.kind, Describes) else Numbers()
    names = [str(label) for label in batch.forecast.domain.classes] or names
    events = list(wording.events(atoms, batch.outcomes, in_search, names))
    conditions = [("", np.ones(len(batch), bool))]
    overall = _strengths(conditions, events, weights, in_search)[0]
    by_context = (each for name, values in batch.context.items() for each in _of_context(name, values, in_search))
    offered = chain(wording.conditions(atoms, in_search, names, overall), by_context)
    own = _in_its_own_words(probe, batch, in_search, in_test)
    if own:
        conditions = [own[int(np.abs(_strengths(own, events, weights, in_search)).max(axis=1).argmax())]]
    else:
        conditions += _most_like(offered, probe.choices(searched)[1], in_search, in_test)
    strengths = _strengths(conditions, events, weights, in_search)
    concrete = strengths * [in_units for *_, in_units in events]
    ranked = np.abs(concrete if np.abs(concrete).max() > _CLEAR else strengths)
    shortlist = zip(*np.unravel_index(np.argsort(-ranked, axis=None)[:_SHORTLIST], ranked.shape), strict=True)

    def holds(condition: int, event: int) -> float:
        again = _strengths([conditions[condition]], [events[event]], weights, in_test)[0, 0]
        return float(np.sign(strengths[condition, event]) * again)

    condition, event = max(shortlist, key=lambda at: holds(*map(int, at)))
    where, rows = conditions[condition]
    what, promised, happened, _ = events[event]
    mass = (weights * rows)[in_test]
    frequencies = (float(np.average(each[in_test], weights=mass)) for each in (promised, happened))
    return Story(where, float(mass.sum() / weights[in_test].sum()), what, *frequencies)


def _in_its_own_words(probe: Probe, batch: Batch, in_search: slice, in_test: slice) -> list[Condition]:
    """The rows that the witness itself puts in words."""
    if not probe.witness.words:
        return []
    taken = probe.choices(batch)[1].argmax(axis=1)
    told = ((words, np.isin(taken, actions)) for words, actions in probe.witness.words.items())
    return [(words, rows) for words, rows in told if rows[in_search].any() and rows[in_test].any()]


def _strengths(conditions: Sequence[Condition], events: Sequence[Event], weights: Array, part: slice) -> Array:
    """By how many standard errors each event outran its promise, under each condition: (conditions, events)."""
    promised = np.column_stack([said[part] for _, said, _, _ in events])
    happened = np.column_stack([seen[part] for _, _, seen, _ in events])
    inside = np.array([rows[part] for _, rows in conditions]) * weights[part]
    noise = (np.abs(promised * (1 - promised)) + (happened - promised) ** 2) / 2
    return np.asarray(inside @ (happened - promised) / np.sqrt(inside**2 @ noise + weights[part].mean() ** 2))


def _most_like(conditions: Iterator[Condition], choices: Array, in_search: slice, in_test: slice) -> list[Condition]:
    """For each of the witness's actions, the few conditions that correlate best with taking it."""
    kept = list[Condition]()
    # A chunk at a time, since many context columns make thousands of conditions.
    while chunk := list(islice(conditions, _CHUNK)):
        kept += [
            (words, rows) for words, rows in chunk if 0 < rows[in_search].sum() < len(choices) and rows[in_test].any()
        ]
        inside = np.array([rows[in_search] for _, rows in kept], np.float32).reshape(len(kept), len(choices))
        shares = inside.mean(axis=1, keepdims=True)
        correlations = inside @ (choices - choices.mean(axis=0)).astype(np.float32) / np.sqrt(shares * (1 - shares))
        kept = [kept[place] for place in np.unique(np.argsort(-correlations, axis=0, kind="stable")[:_MOST_ALIKE])]
    return kept


def _of_context(name: str, values: Column, in_search: slice) -> Iterator[Condition]:
    codes, keys, _ = inputs.categories(values, name)
    yield f"{name} is missing", codes < 0
    if values.dtype == object or len(keys) <= _FEW_VALUES:
        for code in np.argsort(-np.bincount(codes[in_search] + 1, minlength=len(keys) + 1)[1:])[:_CATEGORIES]:
            yield f"{name} is {keys[code]}", codes == code
            if len(keys) > 2:
                yield f"{name} is not {keys[code]}", codes != code
    else:
        yield from ranges(name, np.asarray(values, np.float64), in_search)
