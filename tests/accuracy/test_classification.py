"""A classifier's metrics, against scikit-learn."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from tests.accuracy import model_oracle
from tests.accuracy.cells import Cells
from tests.accuracy.logs import (
    BY_NAME,
    FIRST,
    cells_of,
    check_classifier,
    check_model,
    from_map,
    from_score,
    log_of,
    only_row,
    watch,
)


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
