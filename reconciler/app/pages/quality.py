"""A model's quality over time, and in the last window that has labels."""

import numpy as np
import pyarrow as pa

from reconciler.app.pages.metric_tables import (
    MetricTables,
    Segment,
    as_rows,
    series,
    starting_at,
    where,
)
from reconciler.engine.archive import PROFILE
from reconciler.metrics.schema import CLASSIFICATION, REGRESSION, TABLE_ROW
from reconciler.model.profiles import InferenceLog, ProblemType
from reconciler.report.measurements import Quality, Row, Window

# Those of a kind share an axis. The first has a value wherever there are labels.
_CHARTED = {
    ProblemType.CLASSIFICATION: (
        "accuracy_score",
        "precision.macro",
        "recall.macro",
        "f1_score.macro",
    ),
    ProblemType.REGRESSION: ("root_mean_squared_error", "mean_average_error"),
}


def charted_columns(log: InferenceLog | None) -> list[str]:
    return [name.partition(".")[0] for name in _CHARTED[log.problem_type]] if log else []


def quality(
    tables: MetricTables, log: InferenceLog, segment: Segment, totals: pa.Table, until: int
) -> Quality:
    """`totals` are the segment's rows for the whole table, with the `charted_columns`."""
    lines = {name: series(totals, tuple(name.split("."))) for name in _CHARTED[log.problem_type]}
    starts, ends, values = next(iter(lines.values()))
    labelled = np.flatnonzero(~np.isnan(values) & (starts <= until))[-2:]
    if not len(labelled):
        return Quality(lines, None, {}, {}, [])
    first, last = starts[labelled[[0, -1]]].tolist()
    kind = CLASSIFICATION if log.problem_type is ProblemType.CLASSIFICATION else REGRESSION
    columns = [*tables.segment_columns, *kind]
    equal = {"column_name": TABLE_ROW, **tables.model_key(segment)}
    rows = tables.read(PROFILE, columns, (first, last), equal)
    return Quality(
        series=lines,
        window=Window(last, int(ends[labelled[-1]])),
        current=_row(rows, segment, last),
        previous=_row(rows, segment, first) if first != last else {},
        fairness=[
            row
            for row in as_rows(starting_at(rows, last))
            if row.get("statistical_parity") and segment.slice_key in (None, row["slice_key"])
        ],
    )


def _row(rows: pa.Table, segment: Segment, start: int) -> Row:
    mine = where(rows, {"slice_key": segment.slice_key, "slice_value": segment.slice_value})
    return next(iter(as_rows(starting_at(mine, start))), {})
