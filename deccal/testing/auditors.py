"""The contract of an auditor."""

import numpy as np
from attrs import evolve

from deccal.assembly.config import ConfigLike
from deccal.assembly.registry import Registry
from deccal.engine.rounds import Embedded, Engine
from deccal.protocols import Auditor, Constrained, ConvexFamily, OwnRule, Panel, Witness
from deccal.testing.asserting import purely, require, require_close, require_row_by_row
from deccal.testing.bench import Bench, generator, run
from deccal.testing.component import reloaded


def check_auditor(
    auditor: Auditor, /, *, outcomes: object = None, config: ConfigLike = None, registry: Registry | None = None
) -> None:
    """Check that an auditor finds a plain gap, with a loss of the family, and that the gap is what it claims.

    Args:
        auditor: The component itself, which need not be registered.
        outcomes: Typical outcomes, (n,) or (n, d). By default some are made up.
        config: The partners to check it with.
        registry: Where the config's names are looked up.

    Example:
        >>> check_auditor(Registry().auditors.entry("gradient").factory())
    """
    run(_check, auditor, "auditor", outcomes, config, registry)


def _check(bench: Bench) -> None:
    parts = bench.assembly
    sample = bench.sample
    space = bench.space
    family = bench.assembly.family
    purely(parts.auditor.search, sample, space, family, parts.rule, generator())
    engine = Engine(parts, space)
    witness = engine.search(bench.rows, generator())
    loss = witness.loss
    choices = engine.choices(witness, sample.predicted, sample.extra, sample.context)
    if witness.rule is not None:
        _own_rule(engine, witness, bench.rows)
    gap = abs(float((loss * sample.errors(choices)).sum()))
    require_close(witness.gap, gap, f"the witness claims a gap of {witness.gap:.4g}, and has one of {gap:.4g}", 1e-4)
    require(gap > 1e-9, "search must find a gap in a forecast that is plainly off")
    fault = "the witness's loss must belong to the family"
    if isinstance(family, ConvexFamily):
        require_close(family.project(loss, space), loss, fault, 1e-3)
    elif not isinstance(family, Constrained):
        members = [each[:, :-1] for each in Panel.of(family, space, generator()).losses if len(each) == len(loss)]
        require(any(np.allclose(sign * each, loss) for each in members for sign in (1, -1)), fault)
    if witness.bound is not None:
        require(witness.bound >= gap * (1 - 1e-4), f"the bound {witness.bound:.4g} is below the gap {gap:.4g}")
        require(witness.bound_over, "a bound needs bound_over, to say which rules it covers")


def _own_rule(engine: Engine, witness: Witness, rows: Embedded) -> None:
    """`choose` must need nothing but the saved rule, and must cope with rows unlike those searched."""
    assert witness.rule is not None and rows.context is not None
    auditor = engine.assembly.auditor
    context = rows.context
    assert isinstance(auditor, OwnRule)
    chosen = purely(auditor.choose, witness.rule, rows.predicted, context)
    again = reloaded(auditor).choose(witness.rule, rows.predicted, context)
    require_close(again, chosen, "choose must need only the witness's rule, since a model saves nothing else")
    require_row_by_row(
        lambda part: auditor.choose(witness.rule or {}, rows.predicted[part], context.take(part)), len(rows), "choose"
    )
    unknown = {name: np.full(len(rows), np.nan) for name in context.numeric}
    new = {name: np.full(len(rows), -1) for name in context.categorical}
    engine.choices(witness, rows.predicted, rows.extra, evolve(context, numeric=unknown, categorical=new))
