"""What --loss takes: a family with options, a table of costs, or the user's own Python."""

import os
import re
from pathlib import Path

from deccal.assembly.losses import loss as family_loss
from deccal.assembly.options import fields_of, takes_rows
from deccal.assembly.registry import Registry
from deccal.cli import imported, values
from deccal.core.errors import InputError, listed, nearest
from deccal.deciding.losses import Loss
from deccal.tables.costs import read_costs
from deccal.tables.jobs.losses import LossSpec
from deccal.tables.options import ReadOptions

_TABLE = re.compile(r"[^=]*\.(?:csv|tsv|txt|tab|xlsx|parquet|pq)(?:\.gz)?", re.IGNORECASE)
_PYTHON = re.compile(r"(?P<module>[^=,]+?\.py|[\w.]+):(?P<name>[^\W\d][\w.]*)(?:[:,](?P<options>.*))?", re.DOTALL)
_EXAMPLE = "FAMILY:a=4,b=@column,c=0.3/0.7; `deccal plugins FAMILY` lists the options."


def parse_loss(text: str, registry: Registry, options: ReadOptions | None = None) -> LossSpec:
    """Read `text`, and refuse all that can be found wrong without the table."""
    head, _, rest = (each.strip() for each in text.partition(":"))
    if head not in registry.loss_families:
        if _TABLE.fullmatch(text) or os.path.isfile(text):  # noqa: PTH113 (this one never raises)
            return _from_costs(text, options)
        found = _PYTHON.fullmatch(text)
        if found:
            return _from_python(found["module"], found["name"], found["options"] or "", registry)
    return _from_family(head, rest, registry)


def _from_family(head: str, options: str, registry: Registry) -> LossSpec:
    factory = registry.loss_families.entry(head).factory
    known = fields_of(factory)
    name, fixed, columns = _options(options)
    unknown = [key for key in (*fixed, *columns) if key not in known]
    if unknown:
        raise InputError(
            f"--loss {head} has no option {unknown[0]!r}.{nearest(unknown[0], known)} "
            f"Its options are {listed([*known, 'name'], 40)}."
        )
    texts = [key for key, each in fixed.items() if isinstance(each, str) and takes_rows(factory, key)]
    if texts:
        raise InputError(f"--loss {head}: {texts[0]} must be a number. For a column, write @{fixed[texts[0]]}.")
    constant = [key for key in columns if not takes_rows(factory, key)]
    if constant:
        by_row = [key for key in known if takes_rows(factory, key)]
        raise InputError(
            f"--loss {head}: {constant[0]} cannot differ by row. The options that can are {listed(by_row)}."
        )
    return _checked(LossSpec(lambda own: family_loss(head, name=name, registry=registry, **fixed, **own), columns))


def _options(text: str) -> tuple[str | None, dict[str, object], dict[str, str]]:
    """The loss's name, the options with a value, and those with a column."""
    given = values.pairs(text, "--loss", _EXAMPLE)
    name = values.unquoted(given.pop("name")) if "name" in given else None
    columns = {key: values.unquoted(each[1:]) for key, each in given.items() if each.startswith("@")}
    return name, {key: values.value(each) for key, each in given.items() if key not in columns}, columns


def _checked(spec: LossSpec) -> LossSpec:
    """A loss that reads no column is built now, so that its errors come before the table is read."""
    if spec.columns:
        return spec
    loss = spec.build({})
    return LossSpec(lambda _: loss, file=spec.file)


def _from_costs(path: str, options: ReadOptions | None) -> LossSpec:
    if "\0" in path:
        raise InputError(f"--loss {path!r} is no file's name.")
    matrix = read_costs(path, options)
    loss = Loss(matrix.actions, matrix, name=Path(path.removesuffix(".gz")).stem)
    return LossSpec(lambda _: loss, file=path)


def _from_python(module: str, attribute: str, options: str, registry: Registry) -> LossSpec:
    name, fixed, columns = _options(options)
    found, file = imported.find(module, attribute, nearest(module, registry.loss_families))
    where = f"{module}:{attribute}"
    return _checked(LossSpec(lambda own: imported.as_loss(found, where, name, fixed, own), columns, file))
