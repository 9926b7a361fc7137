"""The flags that limit a decision, which decide, audit and backtest share."""

import math
from typing import Annotated, Any

import attrs
from typer import Option

from deccal.assembly.registry import Registry
from deccal.cli import values
from deccal.cli.losses import parse_loss
from deccal.core.errors import InputError
from deccal.deciding.limit_table import LIMITS, ByAction, Groups, Limit, Numbers, Setting, key_of, keywords_of
from deccal.deciding.limits import Limits
from deccal.tables.along_paths import ByPath
from deccal.tables.jobs.losses import LossSpec
from deccal.tables.options import ReadOptions

_DEFAULT_LOSS = "newsvendor"  # for a target, which needs no costs
_PANEL = "Limits: a number, or @COL for a column"

Total = Annotated[
    str | None, Option("--total", metavar="N", help="A row for each path: the sum of its first N periods, or @COL.")
]


def _flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _field_of(name: str, limit: Limit) -> Any:
    option = Option(_flag_of(name), metavar=limit.metavar, rich_help_panel=_PANEL, help=limit.help)
    text = list[str] if isinstance(limit.form, ByAction | Groups) else str
    hint: Any = Annotated[text | None, option]
    return attrs.field(default=None, type=hint)


@attrs.frozen(kw_only=True, these={name: _field_of(name, limit) for name, limit in LIMITS.items()})
class LimitFlags:
    """A flag for each row of the table of limits."""

    def specs(self, losses: list[str] | None, registry: Registry, options: ReadOptions) -> list[LossSpec]:
        """Each --loss under these limits, having refused all that can be found wrong without the table."""
        numbers: dict[str, float | str] = {}
        settings: dict[str, str] = {}
        per: tuple[str, ...] = ()
        for name, text in self._given().items():
            match LIMITS[name].form:
                case Numbers():
                    numbers[name] = amount(text, _flag_of(name))
                case ByAction():
                    numbers |= _amounts_by_action(name, text)
                case Groups():
                    per = tuple(column.removeprefix("@") for column in values.names(text))
                case Setting():
                    settings[name] = text

        # A row of missing values stands in for each column.
        stand_ins = {name: [math.nan] if isinstance(each, str) else each for name, each in numbers.items()}
        limits = Limits.of({**keywords_of(stand_ins), **settings, "per": [0] if per else None})
        if limits and not losses:
            _require_targets_only(limits)
            losses = [_DEFAULT_LOSS]
        specs = (parse_loss(each, registry, options) for each in losses or [])
        return [attrs.evolve(each, limits=numbers, per=per, settings=settings) for each in specs]

    def spec(self, losses: list[str] | None, registry: Registry, options: ReadOptions, command: str) -> LossSpec:
        """As `specs`, for a command that takes exactly one loss."""
        specs = self.specs(losses, registry, options)
        if len(specs) > 1:
            raise InputError(f"A decision needs one --loss, not {len(specs)}. Run {command} once for each.")
        if not specs:
            targets = " or ".join(_flag_of(name) for name, limit in LIMITS.items() if limit.is_target)
            raise InputError(f"A decision needs --loss, as in newsvendor:under=4,over=1, or {targets}.")
        return specs[0]

    def _given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in LIMITS if getattr(self, name) is not None}


def _amounts_by_action(name: str, texts: list[str]) -> dict[str, float | str]:
    """The `ACTION=N` of a flag, by key."""
    flag = _flag_of(name)
    example = f"{flag} review=200."
    pairs = values.pairs(",".join(texts), flag, example)
    if not pairs:
        raise InputError(f"{flag} is empty. Write it as in {example}")
    return {key_of(name, action): amount(text, flag) for action, text in pairs.items()}


def _require_targets_only(limits: Limits) -> None:
    if not limits.ignores_costs:
        *others, last = (_flag_of(name) for name, each in LIMITS.items() if not (each.is_target or each.qualifies))
        flags = f"{', '.join(others)} and {last}"
        raise InputError(f"{flags} weigh costs. State them with --loss, as in newsvendor:under=4,over=1.")


def by_path_of(total: str | None, draws: int | None = None) -> ByPath | None:
    return ByPath.of(None if total is None else amount(total, "--total"), draws)


def amount(text: str, flag: str) -> float | str:
    """A number, or the name of the column that `@` marks."""
    if text.startswith("@"):
        return values.unquoted(text[1:])
    found = values.value(text.strip())
    if isinstance(found, bool) or not isinstance(found, int | float):
        raise InputError(f"{flag} takes a number, or a column as @COLUMN, not {text!r}.")
    return float(found)
