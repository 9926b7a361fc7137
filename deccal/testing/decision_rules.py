"""The contract of a decision rule."""

import numpy as np

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.protocols import DecisionRule, Smooth, checked
from deccal.testing.asserting import purely, require, require_close, require_row_by_row
from deccal.testing.bench import Bench, generator, run


def check_decision_rule(
    rule: DecisionRule, /, *, outcomes: object = None, config: ConfigLike = None, registry: Registry | None = None
) -> None:
    """Check that a rule gives probabilities that favour less loss, and that its derivative is right.

    Args:
        rule: The component itself, which need not be registered.
        outcomes: Typical outcomes, (n,) or (n, d). By default some are made up.
        config: The partners to check it with.
        registry: Where the config's names are looked up.

    Example:
        >>> check_decision_rule(Registry().decision_rules.entry("quantal").factory())
    """
    run(_check, rule, "decision_rule", outcomes, config, registry)


def _check(bench: Bench) -> None:
    rule = bench.assembly.rule
    rng = generator()
    unit = 1 / rule.beta if isinstance(rule, Smooth) else 1.0
    expected = unit * rng.standard_normal((6, 5, 4))
    # Ties, a lone action, and the very large losses of a sharp policy.
    for given in (expected, expected[0], np.zeros((2, 3)), expected[0, :, :1], 1e5 * expected):
        choices = checked(purely(rule.choose, given), given.shape, "decision rule", "choose")
        require(choices.min() >= 0, "choose must return probabilities, and one is negative")
        require_close(choices.sum(axis=-1), 1.0, "choose must return probabilities that sum to 1 along the last axis")
    require_row_by_row(lambda rows: rule.choose(expected[rows]), len(expected), "choose")
    choices = rule.choose(expected)
    ranked = np.take_along_axis(choices, expected.argsort(axis=-1), axis=-1)
    require((ranked[..., 0] >= ranked[..., -1]).all(), "choose must not favour the action of greatest loss")
    if isinstance(rule, Smooth):
        slopes = rng.standard_normal(expected.shape)
        step = 1e-6 * unit
        found = checked(purely(rule.backward, choices, slopes), expected.shape, "decision rule", "backward")
        changes = [rule.choose(expected + move) - rule.choose(expected - move) for move in step * np.eye(4)]
        wanted = np.stack([(change * slopes).sum(axis=-1) for change in changes], axis=-1) / (2 * step)
        require_close(found, wanted, "backward must agree with finite differences of choose", 1e-4)
