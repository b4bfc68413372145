"""Slices, their limit, and columns that are kept out of every output."""

from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from pyarrow import parquet

from reconciler.model.errors import ReconcilerError
from tests.accuracy.cells import Cells, check_tables
from tests.accuracy.specs import metric, series

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def test_slice_values_are_written_as_spark_casts_them(project):
    rows = pa.table(
        {
            "at": [NOON, NOON, NOON.replace(microsecond=500_000), NOON.replace(hour=9)],
            "size": [1.0, 2.5, float("nan"), None],
            "price": [Decimal("1.50"), Decimal("1.50"), Decimal("0.00"), None],
            "day": [date(2026, 1, 1)] * 3 + [None],
            "name": ["", "null", None, "Ann"],
        }
    )
    times = ["13:00:00", "13:00:00", "13:00:00.5", "10:00:00"]
    slices = {
        "AT": [f"2026-01-01 {time}" for time in times],
        "size": ["1.0", "2.5", "NaN", None],
        "price": ["1.50", "1.50", "0.00", None],
        "day": ["2026-01-01"] * 3 + [None],
        "name": ["", "null", None, "Ann"],
        "size > 2": ["false", "true", "true", None],
        "hour(at)": ["13", "13", "13", "10"],
        "upper(name) || '!'": ["!", "NULL!", None, "ANN!"],
    }
    project.write("things", rows, partition_by=["day"])
    project.monitor("things", time_series=series(), timezone="CET", slicing_exprs=list(slices))
    project.refresh("things")
    zone = ZoneInfo("CET")
    cells = Cells(rows, rows["at"].to_pylist(), ["1 day"], slices, zone=zone)
    check_tables(project, "things", cells)


def shops(*ranges):
    names = [f"shop {n}" for numbers in ranges for n in numbers]
    return pa.table({"at": [NOON] * len(names), "shop": names})


def check_shops(project, rows, admitted):
    own = {f"shop {n}" for n in admitted}
    values = [name if name in own else "(other)" for name in rows["shop"].to_pylist()]
    cells = Cells(rows, [NOON] * len(rows), ["1 day"], {"shop": values})
    profile = check_tables(project, "sales", cells, chosen=lambda k: k.slice_value not in own)
    for key, positions in cells.positions.items():
        assert profile[key, ":table"]["sales"] == len(positions)


def watch_shops(project):
    sales = metric("sales", "count(*)", output="bigint")
    project.monitor("sales", time_series=series(), slicing_exprs=["shop"], custom_metrics=[sales])
    project.refresh("sales")


def test_the_hundred_most_frequent_values_get_slices_and_keep_them(project):
    project.write("sales", first := shops(range(3000)))
    project.write("sales", second := shops(range(500, 600)))
    watch_shops(project)
    check_shops(project, pa.concat_tables([first, second]), range(500, 600))
    project.write("sales", third := shops([7] * 50, [500]))
    project.refresh("sales")
    check_shops(project, pa.concat_tables([first, second, third]), range(500, 600))


def test_newcomers_get_slices_while_there_is_room(project):
    project.write("sales", first := shops(range(98)))
    watch_shops(project)
    project.write("sales", second := shops(range(100, 110), [103, 108]))
    project.refresh("sales")
    check_shops(project, pa.concat_tables([first, second]), [*range(98), 103, 108])


SECRET, SALARY = "ann@example.com", 987_654_321
PEOPLE = {
    "at": [NOON] * 3,
    "team": ["a", "a", "b"],
    "Email": [SECRET] * 3,
    "pay": [{"salary": SALARY, "currency": "EUR"}] * 3,
}
HIDDEN = {"exclude": ["email", "pay.salary"]}


def aggregate(definition):
    return {"custom_metrics": [metric("figure", definition, output="string")]}


def written_values(project):
    """Every file in the home, and the contents of those that are compressed tables."""
    for file in filter(lambda path: path.is_file(), project.home.rglob("*")):
        yield file.read_bytes()
        if file.suffix == ".parquet":
            yield repr(parquet.read_table(file).to_pylist()).encode()


@pytest.mark.parametrize("columns", [HIDDEN, {"include": ["team", "pay.currency"]}, {}], ids=str)
def test_the_values_of_columns_that_are_left_out_reach_no_file(project, columns):
    project.write("people", PEOPLE)
    project.write("reference", PEOPLE)
    project.monitor(
        "people",
        time_series=series(),
        columns=columns,
        slicing_exprs=["pay.currency", "email LIKE '%.com'"],
        baseline_table_name=str(project.lake / "reference"),
        **aggregate("max(pay.currency)"),
    )
    project.refresh("people")
    written = b"".join(written_values(project))
    assert (SECRET.encode() in written) == (not columns)
    assert str(SALARY).encode() not in written


def inference(**fields):
    columns = dict.fromkeys(("model_id_col", "prediction_col", "label_col"), "team") | fields
    return {"time_series": None, "inference_log": series(problem_type="classification", **columns)}


@pytest.mark.parametrize(
    "spec",
    [
        {"slicing_exprs": ["EMAIL"]},
        {"slicing_exprs": ["lower(email)"]},
        {"slicing_exprs": ["pay.salary + 0"]},
        inference(model_id_col="email"),
        inference(prediction_col="email"),
        inference(label_col="pay.salary"),
        aggregate("max(email)"),
        aggregate("max(pay['salary'])"),
        aggregate("max_by(pay, at).salary"),
    ],
    ids=str,
)
def test_nothing_may_publish_an_excluded_column(project, spec):
    project.write("people", PEOPLE)
    project.declare("people", **{"time_series": series(), "columns": HIDDEN, **spec})
    with pytest.raises(ReconcilerError, match=r"columns\.exclude hides"):
        project.api.plan()


def test_a_misspelt_exclusion_is_an_error(project):
    project.write("people", PEOPLE)
    project.declare("people", snapshot={}, columns={"exclude": "e_mail"})
    with pytest.raises(ReconcilerError, match="Did you mean 'Email'"):
        project.api.plan()
