"""Inference logs: regression against scikit-learn, baselines, and the tables' columns."""

import numpy as np
import pyarrow as pa
import pytest

from reconciler.model.errors import ReconcilerError
from tests.accuracy import model_oracle
from tests.accuracy.cells import Cells, check_tables, columns_of
from tests.accuracy.logs import (
    FIRST,
    cells_of,
    check_classifier,
    check_model,
    from_map,
    log_of,
    watch,
)


@pytest.mark.parametrize(
    ("label_type", "centre"), [(pa.float64(), 1e9), (pa.int32(), 0), (pa.decimal128(24, 2), 3)]
)
def test_regression_before_and_after_labels_arrive(project, label_type, centre):
    rng = np.random.default_rng(3)
    truth = centre + rng.normal(0, 2, 200).round(2)
    labels = pa.array(truth, mask=rng.random(200) < 0.2).cast(label_type, safe=False)
    base = log_of(200, (0, 1)).select(["id", "at", "Model", "age"])
    guesses = pa.array(truth + rng.normal(size=200), mask=rng.random(200) < 0.05)
    base = base.append_column("prediction", guesses)

    def check(rows):
        cells = cells_of(rows, ["1 day", "1 week"], sliced=True)
        columns = ("label", "prediction")
        check_model(
            project,
            cells,
            lambda key: model_oracle.regression(*(cells.rows(key)[c].to_pylist() for c in columns)),
        )

    project.write("log", early := base.append_column("label", pa.nulls(200, label_type)))
    spec = {"slicing_exprs": ["age > 60"]}
    watch(project, "regression", spec, granularities=["1 day", "1 week"])
    check(early)
    final = base.append_column("label", labels)
    merge = project.table("log").merge(final, "t.id = s.id", source_alias="s", target_alias="t")
    merge.when_matched_update({"label": "s.label"}).execute()
    project.refresh("log")
    check(final)


def test_regression_on_one_row_and_on_constant_labels(project):
    columns = {
        "Model": ["one", "exact", "exact", "off", "off", "zero", "zero"],
        "label": [3.0, 2.0, 2.0, 2.0, 2.0, 0.0, 0.0],
        "prediction": [4.0, 2.0, 2.0, 1.0, 2.5, 1.0, 0.0],
    }
    project.write("log", rows := pa.table({"at": [FIRST] * 7, **columns}))
    watch(project, "regression")
    cells = cells_of(rows)
    check_model(
        project,
        cells,
        lambda key: model_oracle.regression(*cells.rows(key).select([2, 3]).to_pydict().values()),
    )


@pytest.mark.parametrize("lacking", [(), ("Model",), ("label", "proba")], ids=str)
def test_a_model_that_the_baseline_lacks_is_compared_with_all_of_it(project, lacking):
    rows = log_of(120, ("no", "yes"), models=("v1", "v3", None))
    whole = log_of(90, ("no", "yes"), seed=1, models=("v1", "v2"))
    reference = whole.drop_columns(["at", *lacking])
    project.write("log", rows)
    project.write("reference", reference)
    spec = {"baseline_table_name": str(project.lake / "reference"), "slicing_exprs": ["age > 60"]}
    watch(project, prediction_proba_col="proba", spec=spec)
    slices = {"age > 60": [str(age > 60).lower() for age in whole["age"].to_pylist()]}
    models = ["*"] * 90 if "Model" in lacking else whole["Model"].to_pylist()
    baseline = Cells(reference, slices=slices, models=models)
    check_tables(project, "log", cells_of(rows, sliced=True), baseline, "Model")
    if "label" not in lacking:
        check_classifier(project, baseline, from_map)


AVERAGED = "struct<one_vs_all:map<string,double>,macro:double,weighted:double>"
MODEL_COLUMNS = {
    "classification": f"""
        accuracy_score double
        confusion_matrix array<struct<prediction:string,label:string,count:long>>
        precision {AVERAGED}  recall {AVERAGED}  f1_score {AVERAGED}  log_loss double
        roc_auc_score struct<one_vs_one:struct<weighted:double,macro:double>>
    """
    + " ".join(f"{name} struct<one_vs_all:map<string,double>>" for name in model_oracle.FAIRNESS),
    "regression": " ".join(f"{name} double" for name in model_oracle.REGRESSION),
}


@pytest.mark.parametrize("problem", MODEL_COLUMNS)
def test_the_model_columns_have_databricks_names_and_types(project, problem):
    project.write("log", log_of(20, (0, 1)))
    watch(project, problem)
    info = project.api.show("log")
    expected = f"Model string  percent_labelled double  {MODEL_COLUMNS[problem]}".split()
    assert columns_of(info.profile_metrics_table_name)[-len(expected) :] == expected
    assert columns_of(info.drift_metrics_table_name)[-2:] == ["Model", "string"]


@pytest.mark.parametrize(
    ("problem", "fields", "reason"),
    [
        ("regression", {}, "'label' is of type string, not a number"),
        ("classification", {"label_col": "at"}, "not a string, number or boolean"),
        ("classification", {"label_col": "lable"}, "Did you mean 'label'"),
        ("classification", {"prediction_proba_col": "label"}, "a map from class to number"),
        ("classification", {"model_id_col": "proba"}, "not a string or a number"),
    ],
)
def test_the_plan_says_why_columns_cannot_be_compared(project, problem, fields, reason):
    project.write("log", log_of(5, ("no", "yes")))
    with pytest.raises(ReconcilerError, match=reason):
        watch(project, problem, **fields)
    assert project.api.list() == []
