"""A model's metrics after 1,000 appends, against scikit-learn on all the rows."""

from functools import reduce

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

from reconciler.metrics.cells import Cells, Segment
from reconciler.metrics.columns import Column
from reconciler.metrics.grouping import Grouping
from reconciler.metrics.layout import Layout, Predictions
from reconciler.metrics.profile import Profile
from reconciler.metrics.schema import profile_schema
from reconciler.metrics.summary import Summary

APPENDS, EACH = 1000, 100


def appended(classifies, **columns):
    rows, first = pa.record_batch(columns), np.zeros(1, int)
    given = {field.name: Column(field.name, (field.name,), field.type, "") for field in rows.schema}
    model = Predictions(classifies, given["prediction"], given["label"], given.get("score"))
    layout, cells = Layout((), predictions=model), Cells(first, first, (Segment(),))
    grouping, times = Grouping(np.array([0, EACH])), np.zeros(EACH, int)
    parts = (
        Summary.of(rows.slice(n * EACH, EACH), layout, [(cells, grouping)], times)
        for n in range(APPENDS)
    )
    whole = reduce(lambda stored, new: Summary.merge([stored, new]), parts)
    return Profile(whole, layout).rows(profile_schema(layout), first, {}).to_pylist()[0]


def test_classification_with_scores_that_rise_over_time():
    rng = np.random.default_rng(0)
    scores = np.sort(rng.beta(2, 5, APPENDS * EACH))
    labels = rng.random(len(scores)) < scores
    row = appended(True, label=labels, prediction=scores > 0.5, score=scores)
    area = metrics.roc_auc_score(labels, scores)
    assert row["roc_auc_score"]["one_vs_one"]["macro"] == pytest.approx(area, abs=0.002)
    assert row["log_loss"] == pytest.approx(metrics.log_loss(labels, scores), rel=1e-9)
    assert row["accuracy_score"] == metrics.accuracy_score(labels, scores > 0.5)


def test_regression_on_labels_near_1e9():
    rng = np.random.default_rng(0)
    labels = rng.normal(1e9, 1, APPENDS * EACH)
    predictions = labels + rng.normal(0, 0.5, len(labels))
    row = appended(False, label=labels, prediction=predictions)
    assert row["r2_score"] == pytest.approx(metrics.r2_score(labels, predictions), rel=1e-9)
    squared = metrics.mean_squared_error(labels, predictions)
    assert row["mean_squared_error"] == pytest.approx(squared, rel=1e-9)
