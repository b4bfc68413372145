"""Inference logs, against scikit-learn."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from reconciler.model.errors import ReconcilerError
from tests.accuracy import model_oracle
from tests.accuracy.cells import Cells, Output, check_tables, columns_of, naming, series

FIRST = datetime(2026, 1, 5, tzinfo=UTC)
BY_NAME = pa.map_(pa.string(), pa.float64())


def log_of(count, classes, seed=0, models=("v1", "v2"), days=2):
    """A model that is often right. Of many classes, it never predicts the last."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, len(classes), count)
    scores = np.exp(rng.normal(size=(count, len(classes))) + 1.5 * np.eye(len(classes))[truth])
    scores /= scores.sum(axis=1, keepdims=True)
    guesses = scores[:, : max(len(classes) - 1, 2)].argmax(axis=1)
    proba = [list(zip(classes, row, strict=True)) for row in scores.tolist()]
    classes = pa.array(classes)
    return pa.table(
        {
            "id": np.arange(count),
            "at": [FIRST + timedelta(day) for day in rng.integers(0, days, count).tolist()],
            "Model": rng.choice(models, count),
            "age": rng.integers(18, 80, count),
            "label": classes.take(pa.array(truth, mask=rng.random(count) < 0.2)),
            "prediction": classes.take(pa.array(guesses, mask=rng.random(count) < 0.05)),
            "proba": pa.array(
                proba, pa.map_(classes.type, pa.float64()), mask=rng.random(count) < 0.05
            ),
            "score": scores[:, 1],
        }
    )


def watch(project, problem="classification", spec=(), **fields):
    columns = {"model_id_col": "model", "prediction_col": "prediction", "label_col": "label"}
    log = series(problem_type=problem, **(columns | fields))
    project.monitor("log", inference_log=log, **dict(spec))
    project.refresh("log")


def cells_of(rows, granularities=("1 day",), sliced=False):
    slices = (
        {"age > 60": [str(age > 60).lower() for age in rows["age"].to_pylist()]} if sliced else {}
    )
    return Cells(rows, rows["at"].to_pylist(), granularities, slices, rows["Model"].to_pylist())


def outcomes(cells, key):
    columns = (cells.rows(key)[name].cast(pa.string()) for name in ("label", "prediction"))
    return [column.to_pylist() for column in columns]


def from_map(rows):
    maps = rows["proba"].to_pylist()
    return [each and {str(name).lower(): share for name, share in each} for each in maps]


def from_score(negative, positive):
    return lambda rows: [{negative: 1 - p, positive: p} for p in rows["score"].to_pylist()]


def check_model(project, cells, expect):
    profile = Output(project.api.show("log").profile_metrics_table_name, "Model")
    for key in cells.positions:
        row, expected = profile[key, ":table"], expect(key)
        with naming(key):
            assert {name: row[name] for name in expected} == expected
            assert all(profile[key, "label"][name] is None for name in expected)


def check_classifier(project, cells, probabilities=lambda rows: [None] * len(rows)):
    def expect(key):
        labels, predictions = own = outcomes(cells, key)
        expected = model_oracle.classification(labels, predictions)
        expected |= model_oracle.ranking(labels, probabilities(cells.rows(key)))
        other = key._replace(slice_value="false")
        if key.slice_value == "true" and other in cells.positions:
            return expected | model_oracle.fairness(own, outcomes(cells, other))
        return expected | dict.fromkeys(model_oracle.FAIRNESS)

    check_model(project, cells, expect)


def only_row(project):
    (row,) = project.profile("log", column_name=":table", Model="*", slice_key=None)
    return row


@pytest.mark.parametrize(
    "classes", [("no", "yes"), (0, 1), ("cat", "dog", "eel", "fox"), (-1, 2, 10)], ids=str
)
def test_probabilities_as_a_map_before_and_after_labels_arrive(project, classes):
    final = log_of(240, classes)
    # The second day has no labels at first, and the first day only half of them.
    late = (np.array(final["at"].to_pylist()) > FIRST) | (final["id"].to_numpy() % 2 == 0)
    labels = pc.if_else(late, None, final["label"])
    early = final.set_column(final.column_names.index("label"), "label", labels)
    project.write("log", early.slice(0, 100))
    project.write("log", early.slice(100))
    watch(project, prediction_proba_col="proba", spec={"slicing_exprs": ["age > 60"]})
    check_classifier(project, cells_of(early, sliced=True), from_map)

    feed = final.filter(late).select(["id", "label"])
    merge = project.table("log").merge(feed, "t.id = s.id", source_alias="s", target_alias="t")
    merge.when_matched_update({"label": "s.label"}).execute()
    project.refresh("log")
    check_classifier(project, cells_of(final, sliced=True), from_map)


@pytest.mark.parametrize(
    "classes", [(0, 1), (-1, 1), (False, True), ("ok", "fraud"), ("bad", "good"), (1, 2)], ids=str
)
def test_one_probability_is_that_of_the_class_which_is_predicted_when_it_is_high(project, classes):
    rows = log_of(120, classes, days=1)
    project.write("log", rows)
    watch(project, prediction_proba_col="score")
    check_classifier(project, cells_of(rows), from_score(*(str(c).lower() for c in classes)))


def test_a_slice_of_one_predicted_class_does_not_turn_the_probability_around(project):
    rows = log_of(200, ("ok", "fraud"), days=1)
    flagged = rows["score"].to_numpy() > 0.1
    rows = rows.drop_columns("prediction").append_column(
        "prediction", pa.array(np.where(flagged, "fraud", "ok"))
    )
    project.write("log", rows)
    unsure = "score BETWEEN 0.1 AND 0.4"
    watch(project, prediction_proba_col="score", spec={"slicing_exprs": [unsure]})
    slices = {unsure: [str(0.1 <= p <= 0.4).lower() for p in rows["score"].to_pylist()]}
    cells = Cells(rows, rows["at"].to_pylist(), ["1 day"], slices, rows["Model"].to_pylist())
    check_classifier(project, cells, from_score("ok", "fraud"))


def test_one_probability_says_nothing_of_three_classes(project):
    rows = log_of(60, ("a", "b", "c"), days=1)
    project.write("log", rows)
    watch(project, prediction_proba_col="score")
    check_classifier(project, cells_of(rows))


def test_large_cells_merged_from_days_and_appends(project):
    rows = log_of(15_000, ("a", "b", "c"), models=["v1"])
    project.write("log", rows.slice(0, 9000))
    watch(project, prediction_proba_col="proba", granularities=["1 week"])
    project.write("log", rows.slice(9000))
    project.refresh("log")
    check_classifier(project, cells_of(rows, ["1 week"]), from_map)


def test_a_map_may_list_only_the_likely_classes(project):
    rows = log_of(300, tuple("abcde"), days=1)
    maps = []
    for each in from_map(rows):
        top = sorted((each or {}).items(), key=lambda item: -item[1])[:2]
        maps.append([(name, share / (top[0][1] + top[1][1])) for name, share in top])
    rows = rows.drop_columns("proba").append_column("proba", pa.array(maps, BY_NAME))
    project.write("log", rows)
    watch(project, prediction_proba_col="proba")
    check_classifier(project, cells_of(rows), lambda own: [each or None for each in from_map(own)])


def test_a_map_with_a_missing_number_counts_as_no_map(project):
    maps = [
        {"a": 0.9, "b": 0.1},
        {"a": 0.3, "b": 0.7},
        {"a": None, "b": 0.8},
        {"a": 0.2, "b": None},
    ]
    columns = {"label": list("abaa"), "prediction": list("abbb"), "proba": pa.array(maps, BY_NAME)}
    project.write("log", {"at": [FIRST] * 4, "Model": ["v1"] * 4, **columns})
    watch(project, prediction_proba_col="proba")
    row = only_row(project)
    assert row["log_loss"] == pytest.approx(-np.log([0.9, 0.7]).mean())
    assert row["roc_auc_score"]["one_vs_one"] == {"weighted": 1, "macro": 1}


def test_roc_auc_is_left_out_once_any_rows_have_more_than_100_classes(project):
    def rows(classes):
        names = [str(n) for n in range(classes)]
        maps = pa.array([{name: 0.5, "0" if name != "0" else "1": 0.5} for name in names], BY_NAME)
        same = {"at": [FIRST] * classes, "Model": ["v1"] * classes}
        return {
            **same,
            "label": [str(n % 3) for n in range(classes)],
            "prediction": names,
            "proba": maps,
        }

    project.write("log", rows(100))
    watch(project, prediction_proba_col="proba")
    assert only_row(project)["roc_auc_score"] is not None
    project.write("log", rows(101))
    project.refresh("log")
    assert only_row(project)["roc_auc_score"] is None
    assert only_row(project)["log_loss"] > 0


@pytest.mark.parametrize(
    ("labels", "predictions", "classes"),
    [
        ([1.0, 0.0, -0.0, 1.0, float("nan")], [1, 0, 1, 1, 0], "01"),
        ([True, False, False, True, None], [1.0, 0.0, 1.0, 1.0, 0.0], "01"),
        (["1.0", "0", " 0", "1", None], [1, 0, 1, 1, 0], "01"),
        ([*map(Decimal, ("1.00", "0", "0", "1")), None], [True, False, True, True, False], "01"),
        (["True", "No", "0", "yes", None], [True, False, True, True, False], ["false", "true"]),
    ],
)
def test_classes_of_different_types_compare_as_they_are_meant(
    project, labels, predictions, classes
):
    scores = [0.9, 0.2, 0.6, 0.7, 0.1]
    maps = pa.array([{"0.0": 1 - p, "1.0": p} for p in scores], BY_NAME)
    columns = {"label": labels, "prediction": predictions, "proba": maps}
    project.write("log", {"at": [FIRST] * 5, "Model": [7] * 5, **columns})
    watch(project, prediction_proba_col="proba")
    no, yes = classes
    actual = [yes, no, no, yes, None]
    expected = model_oracle.classification(actual, [yes, no, yes, yes, no])
    expected |= model_oracle.ranking(actual, [{no: 1 - p, yes: p} for p in scores])
    check_model(
        project,
        Cells(pa.table({"n": scores}), [FIRST] * 5, ["1 day"], (), ["7"] * 5),
        lambda _: expected,
    )


def test_without_a_label_column_only_statistical_parity_is_measured(project):
    rows = log_of(80, ("no", "yes"), days=1)
    project.write("log", rows)
    watch(project, label_col=None, spec={"slicing_exprs": ["age > 60"]})
    unlabelled = rows.drop_columns("label").append_column("label", pa.nulls(80, pa.string()))
    check_classifier(project, cells_of(unlabelled, sliced=True))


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
