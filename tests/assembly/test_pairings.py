"""Every pairing of built-ins either works, or is refused at assembly with both parts and an alternative."""

import re
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest

import deccal
from deccal.assembly.assemble import assemble

REGISTRY = deccal.Registry()
NAMES = {
    kind: [entry.name for entry in table.entries() if entry.origin.distribution == "deccal"]
    for kind, table in REGISTRY.tables.items()
    if kind not in ("start", "outcome_kind", "stage")
}
OUTCOMES = {"number": "numbers", "vector": "vectors", "class": "classes"}
REFUSAL = re.compile(r"The ([a-z ]+) '(.+?)' cannot work with (.+?): .+\. Set (.+)\.")


@cache
def refusal(outcome, names):
    try:
        assemble(dict(zip(NAMES, names, strict=True)), outcome, REGISTRY)
    except deccal.ConfigError as error:
        return str(error)
    return None


def data(outcome):
    """Few rows with three distinct forecasts, all plainly off."""
    rng, group = np.random.default_rng(0), np.arange(36) % 3
    if outcome == "class":
        return deccal.Probabilities((0.1 + 0.7 * np.eye(3))[group]), (group + (rng.random(36) < 0.7)) % 3
    said = 1.0 + (group if outcome == "number" else np.c_[group, group % 2])
    return deccal.Point(said), said + rng.integers(1, 3, said.shape)


def require_explained(outcome, names):
    parts, message = dict(zip(NAMES, names, strict=True)), refusal(outcome, names)
    found = REFUSAL.fullmatch(message)
    assert found, message
    kind, name, partners, remedies = found.groups()
    assert parts[kind.replace(" ", "_")] == name, message
    others = [f"the {key.replace('_', ' ')} {value!r}" for key, value in parts.items() if key != kind.replace(" ", "_")]
    assert any(other in partners for other in [*others, f"a forecast of {OUTCOMES[outcome]}"]), message
    alternatives = re.findall(r"(\w+)\.name = '(.+?)'", remedies)
    assert alternatives, message
    for key, value in alternatives:  # each ends this objection, though another may follow
        after = refusal(outcome, tuple((parts | {key: value}).values()))
        assert not (after or "").startswith(f"The {kind} {name!r}"), message


def covering(pairings):
    """A few pairings in which every two components that can meet do meet."""
    pairs = {names: set(combinations(enumerate(names), 2)) for names in pairings}
    while unmet := {names: left for names, left in pairs.items() if left}:
        chosen = max(unmet, key=lambda names: len(unmet[names]))
        yield chosen
        pairs = {names: left - unmet[chosen] for names, left in unmet.items()}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The rounds stopped")
@pytest.mark.parametrize("outcome", OUTCOMES)
def test_every_pairing_works_or_is_refused(outcome):
    working = []
    for names in product(*NAMES.values()):
        if refusal(outcome, names):
            require_explained(outcome, names)
        else:
            working.append(names)
    assert working
    forecast, outcomes = data(outcome)
    for names in covering(working):
        config = dict(zip(NAMES, names, strict=True))
        config |= {"start": "as-given", "rounds": {"stop": "gap", "epsilon": 1e-3, "max": 1}}
        model = deccal.calibrate(forecast, outcomes, config=config, registry=REGISTRY)
        assert model.summary.rounds == 1, names
        moved = np.abs(model.predict(forecast).mean() - forecast.mean()).max()
        assert 0 < moved < np.inf, names
