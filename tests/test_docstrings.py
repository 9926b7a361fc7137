"""The examples in docstrings give what they show."""

import doctest
import importlib
import pkgutil

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["core", "forecasts", "assembly", "evaluation", "models", "testing"])
def test_examples_give_what_they_show(folder):
    package = importlib.import_module(f"deccal.{folder}")
    names = [each.name for each in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(each.attempted for each in results) > 0
    assert sum(each.failed for each in results) == 0
