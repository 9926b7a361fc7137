"""The table of roles, and all that follows from it."""

import inspect
from typing import get_type_hints

import pytest
import typer

from deccal.cli.flags import ForecastFlags, HistoryFlags, with_groups
from deccal.cli.roles import roles_of
from deccal.core.errors import InputError
from deccal.dask.roles import columns
from deccal.data.roles import ROLES, KnownRoles, Role, RoleColumns, Roles
from deccal.tables.bridge import as_record, from_record
from deccal.tables.dataset import extract, extract_forecasts
from deccal.tables.source import read_table


def from_flags(*arguments):
    """The columns that a command with the shared flags is given."""
    found = []

    def command(forecast: ForecastFlags, history: HistoryFlags):
        found.append(roles_of(forecast, history))

    app = typer.Typer()
    app.command()(with_groups(command))
    app(["--point=f", "--outcome=y", *arguments], standalone_mode=False)
    return found[0]


def test_the_typed_keywords_are_those_of_the_table():
    assert set(get_type_hints(Roles)) == {"context", *ROLES}
    assert set(get_type_hints(KnownRoles)) == {"context", *(key for key, role in ROLES.items() if role.is_known)}
    takes_several = {flag: hint != str | None for flag, hint in get_type_hints(RoleColumns).items()}
    assert takes_several == {role.flag: role.takes_several for role in ROLES.values()}


def test_only_known_roles_have_flags_for_predictions():
    def predict(forecast: ForecastFlags): ...

    flags = inspect.signature(with_groups(predict)).parameters
    assert [role.flag in flags for role in ROLES.values()] == [role.is_known for role in ROLES.values()]


@pytest.mark.parametrize("keyword", ROLES)
def test_a_flag_and_a_dask_keyword_name_the_same_columns(keyword):
    role = ROLES[keyword]
    names = ("a", "b") if role.takes_several else ("a",)
    flagged = from_flags("--time=t", f"--{role.flag}={','.join(names)}")
    assert flagged.of(keyword) == names
    assert flagged == columns(point="f", outcome="y", **{"time": "t", role.flag: names})
    assert from_record(as_record(flagged)) == flagged
    assert flagged.overridden({role.flag: ""}) == flagged.without(keyword) != flagged


@pytest.mark.parametrize("kind", ["key", "time", "weight", "flag"])
@pytest.mark.parametrize(("is_known", "is_optional"), [(False, False), (True, False), (True, True)])
def test_a_new_role_needs_only_its_entry(monkeypatch, tmp_path, kind, is_known, is_optional):
    monkeypatch.setitem(ROLES, "promotions", Role("on_offer", kind, "What is on offer.", is_known, is_optional))
    (tmp_path / "t.csv").write_text("f,y,x\n1,2,0\n3,4,1\n")
    table = read_table(tmp_path / "t.csv")

    given = from_flags("--on-offer=x")
    assert given == columns(point="f", outcome="y", on_offer="x")
    data = extract(table, given)
    cells = data.keywords["promotions"]
    assert list(map(float, cells["x"] if kind == "key" else cells)) == [0, 1]
    remembered = from_record(as_record(data.columns))
    assert ("promotions" in extract_forecasts(table, remembered).known) == is_known


def test_a_record_is_flat_and_may_lack_roles():
    record = as_record(columns(point="f", weight="w", group="day"))
    assert [record[flag] for flag in ("weight", "group", "time", "by")] == ["w", ["day"], None, []]
    assert from_record({"form": "point", "forecast": ["f"], "weight": "w"}) == columns(point="f", weight="w")


def test_dask_columns_refuses_what_is_no_role():
    with pytest.raises(TypeError, match=r"'weights'\. Did you mean 'weight'"):
        columns(point="f", weights="w")
    with pytest.raises(InputError, match="`time` takes one column"):
        columns(point="f", time=["day", "hour"])
