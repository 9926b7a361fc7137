"""deccal plugins."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Annotated

from attrs import asdict
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text
from typer import Argument

from deccal.assembly.registry import Registry
from deccal.cli import console
from deccal.cli.catalogue import Component, Option, components_of
from deccal.cli.console import text
from deccal.cli.flags import Json
from deccal.core.errors import InputError, listed, nearest


def plugins(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Show this one in full.", show_default=False)] = None,
    *,
    as_json: Json = False,
) -> None:
    """List the installed components and their options."""
    registry = Registry()
    every = components_of(registry)
    shown = every if name is None else [each for each in every if each.name == name]
    failures = [
        {"distribution": each.origin.distribution, "entry_point": each.entry_point, "error": each.error}
        for each in registry.failures
    ]
    broken = [
        f"The plugin {each.origin} ({each.entry_point}) failed to load: {each.error}" for each in registry.failures
    ]
    if name is not None and not shown:
        names = sorted({each.name for each in every})
        known = f"There is no component named {name!r}.{nearest(name, names)} The names are {listed(names, 80)}."
        raise InputError(" ".join([known, *broken]))
    claims = [list(own) for _, own in groupby(shown, lambda each: (each.kind, each.name))]
    clashes = [own for own in claims if len(own) > 1]
    if as_json:
        rivals = [
            {"kind": own[0].kind, "name": own[0].name, "distributions": [each.distribution for each in own]}
            for own in clashes
        ]
        listing = {"components": [asdict(each) for each in shown], "failures": failures, "clashes": rivals}
        console.write(json.dumps(listing, indent=2))
        return
    problems = broken + [
        f"{' and '.join(each.distribution for each in own)} both register a {own[0].kind} named {own[0].name!r}, "
        "so it cannot be used. Uninstall one of them."
        for own in clashes
    ]
    body = _overview(shown) if name is None else (line for each in shown for line in _in_full(each))
    console.show(Group(*body, *(text(each, "red") for each in problems)))


def _overview(components: Sequence[Component]) -> Iterator[RenderableType]:
    for kind, own in groupby(components, lambda each: each.kind):
        yield text(kind, "bold underline")
        for each in own:
            yield Text.assemble("  ", text(each.name, "bold"), text(f" ({each.distribution})", "dim"))
            yield _indented(text(each.summary or "No description."), 6)
            if each.options:
                yield _indented(text(", ".join(map(_setting, each.options)), "cyan"), 6)
        yield Text()
    yield Text("deccal plugins NAME shows one in full.", "dim")


def _in_full(component: Component) -> Iterator[RenderableType]:
    origin = f": {component.kind} from {component.distribution} {component.version}"
    yield Text.assemble(text(component.name, "bold"), text(origin))
    for paragraph in component.description.split("\n\n"):
        yield Text()
        # An indented paragraph is a formula or an example, whose lines matter.
        lines = paragraph.splitlines() if paragraph.startswith(" ") else [" ".join(paragraph.split())]
        yield from map(text, lines)
    yield Text("\nOptions" if component.options else "\nNo options.", "bold")
    for option in component.options:
        yield _indented(text(_setting(option), "cyan"), 2)
        if option.description:
            yield _indented(text(option.description), 6)
    yield Text()


def _setting(option: Option) -> str:
    if option.required:
        return f"{option.name} (required)"
    return option.name if option.default is None else f"{option.name}={json.dumps(option.default, ensure_ascii=False)}"


def _indented(words: Text, by: int) -> Padding:
    return Padding(words, (0, 0, 0, by), expand=False)
