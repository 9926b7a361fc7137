"""Flags that several commands share. A command takes a whole group as one parameter."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, get_args

import attrs
from typer import Argument, Option

from deccal.core.errors import InputError
from deccal.tables.options import ReadOptions

_FORM = "Forecast: one form, with column names or quoted globs, separated by commas"
_ROLES = "Other columns"
_READING = "Reading the table: needed only where a message asks"
_CONFIG = "Config"


def _flag(name: str, metavar: str | None, panel: str | None, words: str) -> object:
    return Option(name, metavar=metavar or "", rich_help_panel=panel, help=words, show_default=False)


_Names = list[str] | None

TABLES_HELP = "CSV, TSV, Parquet or xlsx files, or - for standard input."
TablePaths = Annotated[list[str], Argument(metavar="TABLE...", help=TABLES_HELP)]
ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model that fit has saved.")]
Scheduler = Annotated[
    str | None, _flag("--scheduler", "ADDRESS", None, "A Dask cluster. Without it, a Parquet folder gets a local one.")
]
Prevalence = Annotated[
    str | None, _flag("--prevalence", "MIX", None, "The table's class mix, if it has changed: a=0.3,b=0.7 or estimate.")
]
Json = Annotated[bool, _flag("--json", None, None, "Print JSON.")]
Page = Annotated[str | None, _flag("--report", "FILE", None, "Also write an HTML report.")]
FailOnAlarm = Annotated[bool, _flag("--fail-on-alarm", None, None, "Exit with status 1 if there is an alarm.")]
LOSS_HELP = "FAMILY:key=value,... or a table of costs or module:function. A value @COLUMN differs by row."


@attrs.frozen(kw_only=True)
class ForecastFlags:
    """The columns that are known when a forecast is made, and the outcome's name."""

    point: Annotated[_Names, _flag("--point", "COLS", _FORM, "One value for each outcome.")] = None
    samples: Annotated[_Names, _flag("--samples", "COLS", _FORM, "Ensemble members or draws.")] = None
    quantiles: Annotated[_Names, _flag("--quantiles", "COLS", _FORM, "Named for their levels: q0.1, p90.")] = None
    probabilities: Annotated[_Names, _flag("--probabilities", "COLS", _FORM, "Named for their classes: p_cat.")] = None
    logits: Annotated[_Names, _flag("--logits", "COLS", _FORM, "Named likewise.")] = None
    normal: Annotated[_Names, _flag("--normal", "MEAN,SD", _FORM, "A normal distribution.")] = None
    interval_width: Annotated[
        float | None, _flag("--interval-width", "SHARE", _FORM, "Of columns such as yhat_lower and yhat_upper.")
    ] = None
    quantile_levels: Annotated[
        _Names, _flag("--quantile-levels", "LIST", _FORM, "One for each column, in place of those in their names.")
    ] = None
    positive: Annotated[str | None, _flag("--positive", "CLASS", _FORM, "The class that one column forecasts.")] = None
    long: Annotated[str | None, _flag("--long", "COL", _FORM, "A long table's levels, sample ids or classes.")] = None
    outcome: Annotated[_Names, _flag("--outcome", "COLS", _ROLES, "What happened. Several make a vector.")] = None
    context: Annotated[_Names, _flag("--context", "COLS", _ROLES, "What else is known when deciding.")] = None
    categorical: Annotated[_Names, _flag("--categorical", "COLS", _ROLES, "Context whose numbers are labels.")] = None
    series: Annotated[_Names, _flag("--series", "COLS", _ROLES, "What each row is about: a product, a site.")] = None
    by: Annotated[_Names, _flag("--by", "COLS", _ROLES, "Treat each value wholly apart, unlike --series.")] = None
    time: Annotated[str | None, _flag("--time", "COL", _ROLES, "When the outcome occurs.")] = None
    origin: Annotated[
        str | None, _flag("--origin", "COL", _ROLES, "The last time known to the forecast: a cutoff.")
    ] = None


@attrs.frozen(kw_only=True)
class HistoryFlags:
    """What only a fit or an audit needs."""

    weight: Annotated[str | None, _flag("--weight", "COL", _ROLES, "How much each row counts.")] = None
    censored: Annotated[str | None, _flag("--censored", "COL", _ROLES, "True where the outcome is at least this.")] = (
        None
    )
    group: Annotated[_Names, _flag("--group", "COLS", _ROLES, "Keep related rows together: a patient, a day.")] = None
    outcomes_from: Annotated[
        str | None, _flag("--outcomes-from", "TABLE", _ROLES, "Join the outcomes from this table.")
    ] = None
    on: Annotated[_Names, _flag("--on", "COL=TRUTH_COL", _ROLES, "Also join on this pair. Repeatable.")] = None


@attrs.frozen(kw_only=True)
class ApplyFlags:
    """What predict and decide share."""

    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .csv.gz or .parquet file, or - to print.")
    ] = "-"
    prevalence: Prevalence = None
    scheduler: Scheduler = None


@attrs.frozen(kw_only=True)
class ConfigFlags:
    config: Annotated[str | None, _flag("--config", "FILE", _CONFIG, "A TOML file of components and options.")] = None
    settings: Annotated[
        _Names, _flag("--set", "KEY=VALUE", _CONFIG, "One key, over the file's: auditor.name=exact. Repeatable.")
    ] = None


@attrs.frozen(kw_only=True)
class ReadFlags:
    where: Annotated[_Names, _flag("--where", "COL=VALUE", _ROLES, "Keep only such rows; also !=. Repeatable.")] = None
    separator: Annotated[str | None, _flag("--separator", "CHAR", _READING, "Between cells, or tab.")] = None
    decimal: Annotated[str | None, _flag("--decimal", "MARK", _READING, "A point or a comma.")] = None
    day_first: Annotated[bool | None, _flag("--day-first/--month-first", None, _READING, "In dates.")] = None
    encoding: Annotated[str | None, _flag("--encoding", "NAME", _READING, "Such as cp1251.")] = None
    header_line: Annotated[int | None, _flag("--header-line", "N", _READING, "Counted from 1.")] = None
    sheet: Annotated[str | None, _flag("--sheet", "NAME", _READING, "Of a workbook.")] = None

    def options(self) -> ReadOptions:
        return ReadOptions(**attrs.asdict(self, filter=attrs.filters.exclude("where")))

    def side_options(self) -> ReadOptions:
        """For a table of outcomes or costs, which shares a locale with the main table but not a layout."""
        return ReadOptions(decimal=self.decimal, day_first=self.day_first, encoding=self.encoding)


@attrs.frozen
class Without:
    """Annotates a group of flags with the fields that a command has no use for."""

    names: tuple[str, ...]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """`command` as typer needs it: each parameter that is an attrs class gives way to that class's fields."""
    own = inspect.signature(command).parameters
    hints = {name: get_args(each.annotation) or (each.annotation,) for name, each in own.items()}
    groups = {name: hint[0] for name, hint in hints.items() if attrs.has(hint[0])}
    left_out = {key for hint in hints.values() for mark in hint if isinstance(mark, Without) for key in mark.names}
    parameters = [each for name, each in own.items() if name not in groups] + [
        inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default, annotation=each.type)
        for group in groups.values()
        for each in attrs.fields(group)
        if each.name not in left_out
    ]

    @functools.wraps(command)
    def flat(**given: object) -> None:
        for name, group in groups.items():
            given[name] = group(**{key: given.pop(key) for key in attrs.fields_dict(group) if key not in left_out})
        try:
            command(**given)
        except SystemExit as end:
            if isinstance(end.__context__, BrokenPipeError):  # how rich answers a closed pipe
                raise
            raise InputError(f"A loss or plugin called sys.exit({end.code!r}). Correct it, or its input.") from None

    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {each.name: each.annotation for each in parameters}
    return flat
