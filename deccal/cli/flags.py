"""Flags that several commands share. A command takes a whole group as one parameter."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_args

import attrs
from typer import Argument, Option

from deccal.core.errors import InputError
from deccal.data.roles import ROLES, Role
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


@attrs.frozen
class RoleFlags:
    """Annotates a field that stands for one flag for each of some `ROLES`, and holds their values by flag."""

    is_known: bool

    def parameters(self) -> list[inspect.Parameter]:
        roles = [role for role in ROLES.values() if role.is_known == self.is_known]
        return [_parameter(role.flag, _role_annotation(role), None) for role in roles]


def _role_annotation(role: Role) -> object:
    name = "--" + role.flag.replace("_", "-")
    if role.takes_several:
        return Annotated[_Names, _flag(name, "COLS", _ROLES, role.meaning)]
    return Annotated[str | None, _flag(name, "COL", _ROLES, role.meaning)]


def _parameter(name: str, annotation: object, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


@attrs.frozen(kw_only=True)
class ForecastFlags:
    """The columns that are known when a forecast is made, and the outcome's name."""

    point: Annotated[_Names, _flag("--point", "COLS", _FORM, "One value for each outcome.")] = None
    samples: Annotated[_Names, _flag("--samples", "COLS", _FORM, "Ensemble members or draws.")] = None
    quantiles: Annotated[_Names, _flag("--quantiles", "COLS", _FORM, "Named for their levels: q0.1, p90.")] = None
    probabilities: Annotated[_Names, _flag("--probabilities", "COLS", _FORM, "Named for their classes: p_cat.")] = None
    logits: Annotated[_Names, _flag("--logits", "COLS", _FORM, "Named likewise.")] = None
    normal: Annotated[
        _Names, _flag("--normal", "MEAN,SD", _FORM, "A normal distribution, or one for each outcome.")
    ] = None
    labels: Annotated[_Names, _flag("--labels", "COLS", _FORM, "Of labels that may be true together: p_cat.")] = None
    interval_width: Annotated[
        float | None, _flag("--interval-width", "SHARE", _FORM, "Of columns such as yhat_lower and yhat_upper.")
    ] = None
    quantile_levels: Annotated[
        _Names, _flag("--quantile-levels", "LIST", _FORM, "One for each column, in place of those in their names.")
    ] = None
    sample_weights: Annotated[_Names, _flag("--sample-weights", "COLS", _FORM, "How likely each member is.")] = None
    positive: Annotated[str | None, _flag("--positive", "CLASS", _FORM, "The class that one column forecasts.")] = None
    ordered: Annotated[
        bool | None, _flag("--ordered", None, _FORM, "The classes are grades, listed from lowest to highest.")
    ] = None
    long: Annotated[str | None, _flag("--long", "COL", _FORM, "A long table's levels, sample ids or classes.")] = None
    outcome: Annotated[_Names, _flag("--outcome", "COLS", _ROLES, "What happened. Several make a vector.")] = None
    context: Annotated[_Names, _flag("--context", "COLS", _ROLES, "What else is known when deciding.")] = None
    categorical: Annotated[_Names, _flag("--categorical", "COLS", _ROLES, "Context whose numbers are labels.")] = None
    roles: Annotated[Mapping[str, Any], RoleFlags(is_known=True)] = attrs.field(factory=dict)

    @property
    def origin(self) -> str | None:
        return self.roles.get("origin")


@attrs.frozen(kw_only=True)
class HistoryFlags:
    """What only a fit or an audit needs."""

    roles: Annotated[Mapping[str, Any], RoleFlags(is_known=False)] = attrs.field(factory=dict)
    outcomes_from: Annotated[
        str | None, _flag("--outcomes-from", "TABLE", _ROLES, "Join the outcomes from this table.")
    ] = None
    on: Annotated[_Names, _flag("--on", "COL=TRUTH_COL", _ROLES, "Also join on this pair. Repeatable.")] = None

    @property
    def weight(self) -> str | None:
        return self.roles.get("weight")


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


def _role_flags(field: "attrs.Attribute[Any]") -> RoleFlags | None:
    return next((mark for mark in get_args(field.type) if isinstance(mark, RoleFlags)), None)


def _parameters_of(group: type) -> list[inspect.Parameter]:
    """One for each flag of a group."""
    parameters = []
    for field in attrs.fields(group):
        role_flags = _role_flags(field)
        if role_flags is None:
            parameters.append(_parameter(field.name, field.type, field.default))
        else:
            parameters.extend(role_flags.parameters())
    return parameters


def _take_group(group: type, given: dict[str, object]) -> object:
    """Move a group's values out of `given`. Flags that the command goes without keep their defaults."""
    values: dict[str, object] = {}
    for field in attrs.fields(group):
        role_flags = _role_flags(field)
        if role_flags is None:
            values[field.name] = given.pop(field.name, field.default)
        else:
            values[field.name] = {each.name: given.pop(each.name, None) for each in role_flags.parameters()}
    return group(**values)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """`command` as typer needs it: each parameter that is an attrs class gives way to that class's flags."""
    groups: dict[str, type] = {}
    own: list[inspect.Parameter] = []
    shared: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        group, *marks = get_args(parameter.annotation) or (parameter.annotation,)
        if attrs.has(group):
            groups[name] = group
            left_out = {flag for mark in marks if isinstance(mark, Without) for flag in mark.names}
            shared.extend(each for each in _parameters_of(group) if each.name not in left_out)
        else:
            own.append(parameter)
    parameters = own + shared

    @functools.wraps(command)
    def flat(**given: object) -> None:
        for name, group in groups.items():
            given[name] = _take_group(group, given)
        try:
            command(**given)
        except SystemExit as end:
            if isinstance(end.__context__, BrokenPipeError):  # how rich answers a closed pipe
                raise
            raise InputError(f"A loss or plugin called sys.exit({end.code!r}). Correct it, or its input.") from None

    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {each.name: each.annotation for each in parameters}
    return flat
