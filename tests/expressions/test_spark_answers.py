"""Our results against those that PySpark returned. spark/record.py tells how they were taken."""

import json
import re

import pyarrow.compute as pc
import pytest

from reconciler.expressions import queries, sandbox, scalar, types
from reconciler.expressions.functions import catalog
from reconciler.expressions.ranks import Ranks
from reconciler.expressions.sandbox import EvaluationError
from reconciler.model.errors import BindError
from tests.expressions.spark.corpus import ANSWERS, ROWS, cases, plain

_, *RECORDED = map(json.loads, ANSWERS.read_text(encoding="utf-8").splitlines())
FAILED = "the query fails"
BINDERS = {
    "row": scalar.bind,
    "unsupported": scalar.bind,
    "aggregate": queries.bind_aggregate,
    "select": lambda *arguments: queries.bind_select(*arguments, tables=["t"]),
}
GROUPS = [ROWS.filter(pc.field("g") == group) for group in sorted(set(ROWS["g"].to_pylist()))]


def recorded(kind=None, refused=False):
    chosen = [c for c in RECORDED if kind in (None, c["kind"]) and ("refused" in c) == refused]
    return pytest.mark.parametrize("case", chosen, ids=lambda c: f"{c['sql']} @{c['zone']}")


def bind(case):
    return BINDERS[case["kind"]](case["sql"], ROWS.schema, case["zone"])


def attempt(compute, *arguments):
    try:
        return [plain(value) for value in compute(*arguments).to_pylist()]
    except EvaluationError:
        return [FAILED]


def run(sql, rows, result_type):
    box = sandbox.for_this_thread()
    box.register(queries.SOURCE, rows.schema, rows.to_batches())
    return box.query(sql).column(0).cast(result_type)


def expected(value):
    if isinstance(value, list):
        return [expected(part) for part in value]
    if isinstance(value, float):
        return pytest.approx(value, rel=1e-13, abs=0)
    return FAILED if isinstance(value, dict) else value


@recorded("row")
def test_an_expression_gives_sparks_type_and_values(case):
    expression = bind(case)
    (batch,) = ROWS.to_batches()
    values = attempt(expression.evaluate, batch)
    if values == [FAILED]:
        values = [attempt(expression.evaluate, batch.slice(n, 1))[0] for n in range(len(batch))]
    assert values == expected(case["values"])
    assert types.spark_name(expression.type) == case["type"]


@pytest.mark.parametrize(
    "case",
    [c for c in RECORDED if c["kind"] == "aggregate" and re.search("median|percentile", c["sql"])],
)
def test_a_percentile_of_ranked_rows_gives_sparks_values(case):
    query = queries.bind_aggregate(case["sql"], ROWS.schema, case["zone"], ranks=(ranks := Ranks()))
    sql = f"SELECT {query.sql} FROM {ranks.rows(queries.SOURCE, ['g'])} GROUP BY g ORDER BY g"
    assert attempt(run, sql, ROWS, query.type) == expected(case["values"])


@recorded("aggregate")
def test_an_aggregate_gives_sparks_type_and_values(case):
    query = bind(case)
    sql = f"SELECT {query.sql} FROM {queries.SOURCE}"
    assert [attempt(run, sql, rows, query.type)[0] for rows in GROUPS] == expected(case["values"])
    assert types.spark_name(query.type) == case["type"]


@recorded("select")
def test_a_select_gives_sparks_type_and_value(case):
    query = bind(case)
    assert attempt(run, query.sql, ROWS.select(query.columns), query.type) == expected(
        case["values"]
    )
    assert types.spark_name(query.type) == case["type"]


@recorded(refused=True)
def test_what_spark_refuses_is_refused(case):
    with pytest.raises(BindError):
        bind(case)


@recorded("unsupported")
def test_what_we_cannot_answer_as_spark_does_is_refused(case):
    with pytest.raises(BindError):
        bind(case)


def test_every_case_has_a_recorded_answer():
    assert list(cases()) == [(case["kind"], case["zone"], case["sql"]) for case in RECORDED]


def test_every_allowed_function_was_put_to_spark():
    answered = " ".join(case["sql"].lower() for case in RECORDED if "values" in case)
    allowed = {*catalog.SCALARS, *catalog.AGGREGATES, *catalog.SYNONYMS}
    # These have no fixed answer, or were tried under another name: if, rlike and the sign +.
    untried = {"current_date", "current_timestamp", "now", "iff", "regexp", "positive"}
    assert allowed - set(re.findall(r"(\w+)\(", answered)) == untried
