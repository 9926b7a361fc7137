"""Assertions about arrays and calls. They are raised by hand, so that `python -O` keeps them."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

import attrs
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from deccal.core.errors import InputError
from deccal.protocols import Array, Atoms, Covariates, Resolved, Review, Sample, Tracked, Witness

Given = ParamSpec("Given")
Result = TypeVar("Result")
_DATA = (np.ndarray, Mapping, Atoms, Covariates, Sample, Witness, Generator)


def require(holds: object, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)


def require_close(found: ArrayLike, wanted: ArrayLike, fault: str, tolerance: float = 1e-6, unit: float = 0) -> None:
    """Within `tolerance` of the largest wanted value, or of `unit` if that is more."""
    found = np.asarray(found, np.float64)
    wanted = np.asarray(wanted, np.float64)
    require(wanted.shape in ((), found.shape), f"{fault} (shape {found.shape}, not {wanted.shape})")
    off = np.abs(found - wanted).max(initial=0)
    require(off <= tolerance * max(np.abs(wanted).max(initial=0), unit) + 1e-12, f"{fault} (off by {off:.3g})")


def require_row_by_row(function: Callable[[slice], Array], count: int, method: str) -> None:
    """`function` takes the rows to work on."""
    whole = function(slice(None))
    for rows in (slice(1), slice(count // 2, None)):
        require_close(function(rows), whole[rows], f"{method} must work row by row", unit=np.abs(whole).max())


def purely(method: Callable[Given, Result], *arguments: Given.args, **keywords: Given.kwargs) -> Result:
    """Call twice, on copies. A method must leave its arguments alone, and give the same result again."""
    name = getattr(method, "__name__", "a method")
    results = []
    for _ in range(2):
        copies = [copy.deepcopy(each) if isinstance(each, _DATA) else each for each in arguments]
        results.append(method(*copies, **keywords))  # type: ignore[arg-type]
        require(_same(tuple(copies), arguments), f"{name} must not change its arguments")
    require(_same(*results), f"{name} must give the same result again; draw only from the generator that it is given")
    return results[0]


@contextmanager
def blamed(component: object, where: str = "", advice: str = "") -> Iterator[None]:
    """Turn whatever goes wrong into an AssertionError that names the component. `advice` replaces an input error's."""
    try:
        yield
    except Exception as error:
        fault = str(error) if isinstance(error, AssertionError) else f"{type(error).__name__}: {error}"
        fault = fault.removesuffix(" Check it with deccal.testing.").rstrip(".")
        if advice:
            cause = error.__cause__ if isinstance(error, InputError) else None
            fault = f"{repr(cause) if cause else fault}. {advice}"
        raise AssertionError(f"{type(component).__name__}{where}: {fault}.") from error


def _arrays(value: object) -> Iterator[Array]:
    if isinstance(value, Atoms | Covariates | Sample | Witness | Tracked | Resolved | Review):
        value = attrs.astuple(value, recurse=False)
    if isinstance(value, Mapping | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _arrays(each)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        yield value


def _same(one: object, other: object) -> bool:
    ones = list(_arrays(one))
    others = list(_arrays(other))
    return len(ones) == len(others) and all(
        a.shape == b.shape and np.allclose(a, b, rtol=1e-9, atol=1e-12, equal_nan=True)
        for a, b in zip(ones, others, strict=True)
    )
