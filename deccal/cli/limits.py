"""The flags that limit a decision, which decide, audit and backtest share."""

import math
from typing import Annotated

import attrs
from typer import Option

from deccal.assembly.registry import Registry
from deccal.cli import values
from deccal.cli.losses import parse_loss
from deccal.core.errors import InputError
from deccal.deciding.limited import Limits
from deccal.tables.along_paths import ByPath
from deccal.tables.applying import LossSpec
from deccal.tables.options import ReadOptions

_DEFAULT_LOSS = "newsvendor"  # for a target, which needs no costs


def _flag(name: str, metavar: str, words: str) -> object:
    return Option(name, metavar=metavar, rich_help_panel="Limits: a number, or @COL for a column", help=words)


Total = Annotated[
    str | None, Option("--total", metavar="N", help="A row for each path: the sum of its first N periods, or @COL.")
]


@attrs.frozen(kw_only=True)
class LimitFlags:
    service: Annotated[str | None, _flag("--service", "SHARE", "Order the least with this chance of no shortage.")] = (
        None
    )
    fill_rate: Annotated[str | None, _flag("--fill-rate", "SHARE", "Order the least that meets this share.")] = None
    budget: Annotated[str | None, _flag("--budget", "AMOUNT", "The most that the orders may cost together.")] = None
    price: Annotated[str | None, _flag("--price", "AMOUNT", "What a unit takes of the budget. 1 by default.")] = None
    per: Annotated[list[str] | None, _flag("--per", "COLS", "Rows that agree on these share a budget.")] = None
    risk: Annotated[str | None, _flag("--risk", "cvar:0.9", "Minimise the mean of the worst tenth of losses.")] = None

    def specs(self, losses: list[str] | None, registry: Registry, options: ReadOptions) -> list[LossSpec]:
        """Each --loss under these limits, having refused all that can be found wrong without the table."""
        texts = {"service": self.service, "fill_rate": self.fill_rate, "budget": self.budget, "price": self.price}
        given = {key: amount(text, f"--{key.replace('_', '-')}") for key, text in texts.items() if text is not None}
        per = tuple(name.removeprefix("@") for name in values.names(self.per))
        numbers = {key: [math.nan] if isinstance(each, str) else each for key, each in given.items()}
        limits = Limits.of(numbers, [0] if per else None, self.risk)
        if limits and not losses and not limits.fixes_orders:
            raise InputError(
                "--budget and --risk weigh costs. State them with --loss, as in newsvendor:under=4,over=1."
            )
        specs = (parse_loss(each, registry, options) for each in losses or [_DEFAULT_LOSS] * bool(limits))
        return [attrs.evolve(each, limits=given, per=per, risk=self.risk) for each in specs]

    def spec(self, losses: list[str] | None, registry: Registry, options: ReadOptions, command: str) -> LossSpec:
        if len(specs := self.specs(losses, registry, options)) > 1:
            raise InputError(f"A decision needs one --loss, not {len(specs)}. Run {command} once for each.")
        if not specs:
            raise InputError("A decision needs --loss, as in newsvendor:under=4,over=1, or --service or --fill-rate.")
        return specs[0]


def by_path_of(total: str | None, draws: int | None = None) -> ByPath | None:
    return ByPath.of(None if total is None else amount(total, "--total"), draws)


def amount(text: str, flag: str) -> float | str:
    """A number, or the name of the column that `@` marks."""
    if text.startswith("@"):
        return values.unquoted(text[1:])
    if isinstance(found := values.value(text.strip()), bool) or not isinstance(found, int | float):
        raise InputError(f"{flag} takes a number, or a column as @COLUMN, not {text!r}.")
    return float(found)
