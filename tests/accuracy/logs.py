"""Inference logs to monitor, and the check of a monitor's model metrics in every cell."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from tests.accuracy import model_oracle
from tests.accuracy.cells import Cells, Output, naming
from tests.accuracy.specs import series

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
