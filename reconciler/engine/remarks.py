"""What a refresh has to say about rows that did not count or match, and history that it kept."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from reconciler.engine.manifest import Manifest
from reconciler.metrics.columns import Kind, kind_of
from reconciler.metrics.layout import Predictions
from reconciler.metrics.windows import moment
from reconciler.model.monitor import MonitorSpec
from reconciler.model.plurals import counted


def remarks(spec: MonitorSpec, old: Manifest, new: Manifest, rows: Counter[str]) -> Iterator[str]:
    if not spec.windowed:
        return
    nothing_counts = not len(new.source.index)
    if count := rows["too_old"]:
        start = _time(new.horizon)
        yield f"{counted(count, 'row')} from before {start} fell outside the look-back."
    if nothing_counts and (new.source.ledger["earliest"] < new.horizon).any():
        yield "No row is recent enough: set a longer lookback, or 'lookback: all'."
    if count := rows["untimed"]:
        yield f"{counted(count, 'row')} had no usable timestamp in '{spec.windowed.timestamp_col}'."
        if nothing_counts and not rows["too_old"]:
            yield "That is all of them: set timestamp_col to another column."
    if count := len(np.setdiff1d(new.source.trimmed, old.source.trimmed)):
        yield (
            f"Kept the metrics of {counted(count, 'window')} whose oldest rows have left the table "
            "(--discard-history drops them)."
        )
    if any(_lost_aggregates(old, new, granularity) for granularity in old.aggregates):
        yield (
            "A window that still takes rows has lost its oldest, so its custom aggregates are "
            "null. Keep rows for longer than the coarsest granularity."
        )
    if new.floors and old.predecessor:
        yield (
            f"Metrics from before {_time(min(new.floors.values()))} cannot be computed again and "
            "stay as they are (--discard-history drops them)."
        )


def on_exclusions(spec: MonitorSpec, old: Manifest | None, new: Manifest) -> Iterator[str]:
    """Only the user can weigh history that cannot be computed again against hiding its values."""
    if not (old and spec.columns.exclude and old.settings != new.settings):
        return
    left_out = old.source.shape.columns.keys() - new.source.shape.columns.keys()
    if left_out and (new.floors or not old.granularities):
        yield (
            "Earlier metrics still hold values of columns that are now left out, such as "
            f"'{min(left_out)}' (--discard-history drops all earlier metrics)."
        )


def on_classes(model: Predictions | None, labels: set[str], predicted: set[str]) -> Iterator[str]:
    """Words against numbers give an accuracy of 0, which looks like the model's fault."""
    if not (model and model.label):
        return
    sides = (labels, model.label, model.prediction), (predicted, model.prediction, model.label)
    for classes, column, other in sides:
        if kind_of(column.type) is not Kind.TEXT:
            continue
        if word := min(filter(model.spelling.is_foreign, classes), default=None):
            yield (
                f"'{column.name}' holds classes such as {word[:40]!r}, which no value of "
                f"'{other.name}' ({other.spark_type}) can equal, so those rows count as wrong. "
                "Write the classes alike in both columns."
            )


def _lost_aggregates(old: Manifest, new: Manifest, granularity: str) -> bool:
    before, after = (each.aggregates[granularity]["window"] for each in (old, new))
    gone = np.setdiff1d(before, after)
    return bool(np.isin(gone, new.levels.get(granularity, new.source.index)["window"]).any())


def _time(instant: int) -> str:
    return f"{moment(instant):%Y-%m-%d %H:%M} UTC"
