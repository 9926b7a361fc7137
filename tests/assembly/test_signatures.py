"""No public signature is unannotated or mentions `Any`."""

import inspect
import re
import typing
from collections.abc import Callable
from functools import cached_property

import pytest

import deccal
from deccal import protocols, testing
from deccal.assembly.registry import Entry, Failure, Origin, Table

PUBLIC = {name: getattr(module, name) for module in (deccal, protocols, testing) for name in module.__all__}
PUBLIC |= {each.__name__: each for each in (Table, Entry, Failure, Origin)}


def is_ours(thing):
    return getattr(thing, "__module__", "").partition(".")[0] == "deccal"


def has_any(hint):
    if isinstance(hint, str | typing.ForwardRef):
        return bool(re.search(r"\bAny\b", str(hint)))
    if isinstance(hint, list):
        return any(map(has_any, hint))
    if hint in (typing.Any, inspect.Parameter.empty, list, dict, tuple, Callable):
        return True
    # NumPy's own aliases use Any for shapes.
    return not getattr(typing.get_origin(hint), "__module__", "").startswith("numpy") and has_any(
        list(typing.get_args(hint))
    )


def hints(thing, seen):
    """Of a function or a class, and of the classes of ours that they lead to, such as a report's parts."""
    if id(thing) in seen:
        return
    seen.add(id(thing))
    found = []
    if inspect.isfunction(thing):
        signature = inspect.signature(thing)
        given = [each for name, each in signature.parameters.items() if name not in ("self", "cls")]
        found = [(f"{thing.__qualname__}({each.name})", each.annotation) for each in given]
        found.append((thing.__qualname__, signature.return_annotation))
    elif inspect.isclass(thing):
        for base in filter(is_ours, thing.__mro__):
            found += [(f"{base.__name__}.{k}", v) for k, v in inspect.get_annotations(base).items() if k[0] != "_"]
            for name, member in vars(base).items():
                if isinstance(member, property | cached_property):
                    member = member.fget if isinstance(member, property) else member.func
                member = getattr(member, "__func__", member)
                written = inspect.isfunction(member) and is_ours(member) and member.__code__.co_filename[0] != "<"
                if written and (name[0] != "_" or name in ("__init__", "__getitem__", "__iter__")):
                    yield from hints(member, seen)
    else:
        found = [("alias", thing)]
    for where, hint in found:
        yield where, hint
        for each in (hint, *typing.get_args(hint)):
            if inspect.isclass(each) and is_ours(each):
                yield from hints(each, seen)


@pytest.mark.parametrize("name", PUBLIC)
def test_no_any(name):
    assert [where for where, hint in hints(PUBLIC[name], set()) if has_any(hint)] == []


def test_the_search_finds_any_wherever_it_hides():
    def loose(a, b: dict[str, typing.Any], c: "list[Any]", d: Callable[[typing.Any], int], e: protocols.Array) -> dict:  # noqa: F821
        return {}

    found = [where.rpartition(".")[2] for where, hint in hints(loose, set()) if has_any(hint)]
    assert found == ["loose(a)", "loose(b)", "loose(c)", "loose(d)", "loose"]
    assert {"Model.predict(prevalence)", "Forecast.decide", "Findings.gap"} <= dict(
        hints(deccal.Model, set())
    ).keys() | dict(hints(deccal.Forecast, set())).keys()
