"""Outcomes that are any number of some labels."""

from collections.abc import Iterator, Sequence

import numpy as np

from deccal.protocols import Array, Atoms, Condition, Domain, Event, KindDefaults, Support
from deccal_builtins.label_sets import reading, scenarios
from deccal_builtins.label_sets.cores import common_pairs, usual_sizes
from deccal_builtins.label_sets.moments import brier_scores, size_chances

_SCORED_CELLS = 2**19
_DESCRIBED_LABELS = 8
_DESCRIBED_PAIRS = 10
_MARKS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9)


class LabelSets:
    """A set of labels, such as a document's topics. Inside deccal it is a 0 or a 1 for each label."""

    name = "label-set"
    plural = "label sets"
    score_name = "joint Brier score"
    has_size = False
    is_vector = True

    def defaults(self) -> KindDefaults:
        config = {"feature_map": "labels", "start": ["as-given", "common-sets"], "tracker": "label-offsets"}
        return KindDefaults(config, panel=("label-set",))

    def read(self, outcomes: object, domain: Domain, /) -> Array:
        return reading.read(outcomes, domain)

    def score(self, forecast: Atoms, outcomes: Array, unit: Array, /) -> Array:
        scores = np.empty(len(forecast))
        step = max(1, _SCORED_CELLS // forecast.values[0].size)
        for first in range(0, len(forecast), step):
            rows = slice(first, first + step)
            block = forecast.take(rows)
            values = np.broadcast_to(block.outcomes(), (len(block), *block.values.shape[1:]))
            scores[rows] = brier_scores(values, block.weights, outcomes[rows])
        return scores

    def possible(self, atoms: Atoms, support: Support | None, /) -> Atoms:
        return atoms

    def scenarios(self, atoms: Atoms, /) -> Atoms:
        return scenarios.scenarios(atoms)

    def scenario_count(self, atoms: int, dimensions: int, /) -> int:
        return scenarios.scenario_count(atoms, dimensions)

    def events(self, atoms: Atoms, outcomes: Array, searched: slice, names: Sequence[str], /) -> Iterator[Event]:
        """Each label, in their order; the commonest pairs; and how many there are."""
        values = atoms.outcomes()
        for name, said, seen in zip(names, atoms.mean().T, outcomes.T, strict=True):
            yield f"the label {name} was true", said, seen > 0, True
        for one, other in common_pairs(outcomes[searched], _DESCRIBED_PAIRS, fewest_rows=1).T:
            said = np.vecdot(atoms.weights, values[..., one] * values[..., other])
            words = f"the labels {names[one]} and {names[other]} were both true"
            yield words, said, outcomes[:, one] * outcomes[:, other] > 0, True
        sizes = outcomes.sum(axis=1)
        marks = usual_sizes(sizes[searched])
        count = int(marks[-1]) + 1
        by_atom = size_chances(values.reshape(-1, values.shape[2]), count).reshape(*values.shape[:2], count)
        at_most = (atoms.weights[:, None] @ by_atom)[:, 0].cumsum(axis=1).clip(0, 1)
        yield "no label was true", at_most[:, 0], sizes == 0, True
        for mark in marks[marks > 0].astype(np.intp):
            words = "more than one label was true" if mark == 1 else f"more than {mark} labels were true"
            yield words, 1 - at_most[:, mark], sizes > mark, True

    def conditions(
        self, atoms: Atoms, searched: slice, names: Sequence[str], strengths: Array, /
    ) -> Iterator[Condition]:
        means = atoms.mean()
        worst = np.argsort(-np.abs(strengths[: len(names)]), kind="stable")[:_DESCRIBED_LABELS]
        commonest = np.argsort(-means[searched].sum(axis=0), kind="stable")[:_DESCRIBED_LABELS]
        columns = {f"the probability of {names[place]}": means[:, place] for place in (*worst, *commonest)}
        for subject, chances in (columns | {"the highest probability": means.max(axis=1)}).items():
            for mark in _MARKS:
                yield f"{subject} is above {mark}", chances > mark
                yield f"{subject} is at most {mark}", chances <= mark
        sizes = means.sum(axis=1)
        for size in np.unique(np.quantile(sizes[searched], [0.25, 0.5, 0.75]).round(1)):
            yield f"the expected number of labels is above {size:g}", sizes > size
            yield f"the expected number of labels is at most {size:g}", sizes <= size
