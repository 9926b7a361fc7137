import itertools

import pytest

from deccal.core.errors import InputError
from deccal.tables.columns import Columns
from deccal.tables.dataset import extract
from deccal.tables.options import ReadOptions
from deccal.tables.source import read_table


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes as a file, and give its path."""
    numbers = itertools.count()

    def save(content, name="table.csv"):
        path = tmp_path / str(next(numbers)) / name
        path.parent.mkdir()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def table(saved):
    return lambda content, **options: read_table(saved(content), ReadOptions(**options))


@pytest.fixture
def dataset(table):
    """Extract from text, with columns given as on the command line."""

    def read(content, form="point", forecast="f", outcome="y", **fields):
        columns = Columns(form=form, forecast=(*forecast.split(","),), outcome=(*outcome.split(","),), **fields)
        return extract(table(content), columns)

    return read


@pytest.fixture
def refusal():
    """The message with which a call is refused."""

    def message(function, *arguments, **keywords):
        with pytest.raises(InputError) as caught:
            function(*arguments, **keywords)
        return str(caught.value)

    return message
