"""The columns of the metric tables: Databricks' own in its order, then ours."""

import pyarrow as pa

from reconciler.metrics.layout import Layout

TABLE_ROW = ":table"
QUANTILE_STEPS = 1000
FREQUENT_ITEMS = 100

_TEXT, _LONG, _DOUBLE = pa.string(), pa.int64(), pa.float64()
_INSTANT = pa.timestamp("us", "UTC")
WINDOW = pa.struct({"start": _INSTANT, "end": _INSTANT})
_TEST = pa.struct({"statistic": _DOUBLE, "pvalue": _DOUBLE})
_BY_CLASS = pa.map_(_TEXT, _DOUBLE)
_AVERAGED = pa.struct({"one_vs_all": _BY_CLASS, "macro": _DOUBLE, "weighted": _DOUBLE})
_GAP = pa.struct({"one_vs_all": _BY_CLASS})


def _list_of(element: pa.DataType) -> pa.DataType:
    return pa.list_(pa.field("element", element))


PROFILE = {
    "window": WINDOW,
    "log_type": _TEXT,
    "logging_table_commit_version": pa.int32(),
    "monitor_version": _LONG,
    "granularity": _TEXT,
    "slice_key": _TEXT,
    "slice_value": _TEXT,
    "column_name": _TEXT,
    "count": _LONG,
    "data_type": _TEXT,
    "num_nulls": _LONG,
    "avg": _DOUBLE,
    "quantiles": _list_of(_DOUBLE),
    "min": _DOUBLE,
    "max": _DOUBLE,
    "stddev": _DOUBLE,
    "num_zeros": _LONG,
    "num_nan": _LONG,
    "min_length": _DOUBLE,
    "max_length": _DOUBLE,
    "avg_length": _DOUBLE,
    "non_null_columns": _list_of(_TEXT),
    "frequent_items": _list_of(pa.struct({"item": _TEXT, "count": _LONG})),
    "median": _DOUBLE,
    "distinct_count": _LONG,
    "percent_nan": _DOUBLE,
    "percent_null": _DOUBLE,
    "percent_zeros": _DOUBLE,
    "percent_distinct": _DOUBLE,
    "min_size": _DOUBLE,
    "max_size": _DOUBLE,
    "avg_size": _DOUBLE,
    "num_inf": _LONG,
}

CLASSIFICATION = {
    "percent_labelled": _DOUBLE,
    "accuracy_score": _DOUBLE,
    "confusion_matrix": _list_of(pa.struct({"prediction": _TEXT, "label": _TEXT, "count": _LONG})),
    "precision": _AVERAGED,
    "recall": _AVERAGED,
    "f1_score": _AVERAGED,
    "log_loss": _DOUBLE,
    "roc_auc_score": pa.struct({"one_vs_one": pa.struct({"weighted": _DOUBLE, "macro": _DOUBLE})}),
    "predictive_parity": _GAP,
    "predictive_equality": _GAP,
    "equal_opportunity": _GAP,
    "statistical_parity": _GAP,
}

REGRESSION = {
    "percent_labelled": _DOUBLE,
    "mean_squared_error": _DOUBLE,
    "root_mean_squared_error": _DOUBLE,
    "mean_average_error": _DOUBLE,
    "mean_absolute_percentage_error": _DOUBLE,
    "r2_score": _DOUBLE,
}

DRIFT = {
    "window": WINDOW,
    "granularity": _TEXT,
    "monitor_version": _LONG,
    "slice_key": _TEXT,
    "slice_value": _TEXT,
    "column_name": _TEXT,
    "data_type": _TEXT,
    "window_cmp": WINDOW,
    "drift_type": _TEXT,
    "count_delta": _LONG,
    "avg_delta": _DOUBLE,
    "percent_null_delta": _DOUBLE,
    "percent_zeros_delta": _DOUBLE,
    "percent_distinct_delta": _DOUBLE,
    "non_null_columns_delta": pa.struct({"added": pa.int32(), "missing": pa.int32()}),
    "js_distance": _DOUBLE,
    "ks_test": _TEST,
    "wasserstein_distance": _DOUBLE,
    "population_stability_index": _DOUBLE,
    "chi_squared_test": _TEST,
    "tv_distance": _DOUBLE,
    "l_infinity_distance": _DOUBLE,
}


def profile_schema(layout: Layout) -> pa.Schema:
    """Without custom metrics, which follow."""
    model = layout.predictions
    quality = {} if model is None else CLASSIFICATION if model.classifies else REGRESSION
    return pa.schema(PROFILE | _model_id(layout) | quality)


def drift_schema(layout: Layout) -> pa.Schema:
    return pa.schema(DRIFT | _model_id(layout))


def _model_id(layout: Layout) -> dict[str, pa.DataType]:
    return {layout.model_id: _TEXT} if layout.model_id else {}
