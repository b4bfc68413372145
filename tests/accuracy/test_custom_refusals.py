"""Custom metrics that cannot work are refused by the plan."""

import pytest

from reconciler.model.errors import ReconcilerError
from tests.accuracy.specs import metric

TOTAL = metric("total", "sum(x)", columns=["x"])


@pytest.mark.parametrize(
    ("metrics", "reason"),
    [
        ([metric("Median", "max(x)")], "has a column 'median' already"),
        ([TOTAL, metric("KS_test", "{{base_df}}.total", "drift")], "a column 'ks_test' already"),
        ([TOTAL, metric("Total", "max(x)")], "(?i)two custom metrics"),
        ([metric("a", "b + 1", "derived"), metric("b", "a", "derived")], "a -> b -> a"),
        ([metric("a", "a + 1", "derived")], "a -> a"),
        ([TOTAL, metric("half", "total / 2", "derived")], "not computed for ':table'"),
        (
            [TOTAL, metric("gain", "{{current_df}}.total", "drift", ["x", "s"])],
            "not computed for 's'",
        ),
        ([TOTAL, metric("half", "totl / 2", "derived", ["x"])], "Did you mean 'total'"),
        ([TOTAL, metric("gain", "total", "drift", ["x"])], "no column 'total'"),
        ([metric("a", "sum(x)", "derived")], r"sum\(\) is not allowed"),
        ([metric("a", "x + 1")], "must be inside an aggregate"),
        ([metric("a", "sum({{input_column}})")], "not a variable"),
        ([metric("a", "sum({{label_col}})")], "not a variable"),
        ([metric("a", "sum(x)", columns=["xx"])], "no column 'xx'"),
        ([metric("a", "max(s)")], "string, not double"),
        ([metric("a", "sum(x)", output="number")], "(?i)number"),
        ([metric("a", "sum(x)", output="array<int>")], "bigint to array<int>"),
        ([metric("a", "(SELECT max(x) FROM things)")], "SELECT is not allowed"),
        ([metric("a", "max(current_date())", output="date")], "rules only"),
    ],
)
def test_the_plan_refuses_and_names_the_place(project, metrics, reason):
    project.write("things", {"x": [1], "s": ["a"]})
    project.declare("things", snapshot={}, custom_metrics=metrics)
    with pytest.raises(ReconcilerError, match=reason) as refusal:
        project.api.plan()
    assert "things.json" in str(refusal.value)
    assert "custom_metrics" in str(refusal.value)
