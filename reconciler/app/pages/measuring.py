"""Reads what the charts of a monitor's page need, and no more."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa

from reconciler.app.pages.drift_grid import DISTANCE_COLUMNS, distances, drift_grid
from reconciler.app.pages.framing import Frame, granularities
from reconciler.app.pages.metric_names import Metric, metric_token, numbers, numeric_paths
from reconciler.app.pages.metric_tables import Segment, as_rows, series, starting_at, where
from reconciler.app.pages.quality import quality
from reconciler.engine.archive import DRIFT, PROFILE
from reconciler.metrics.cells import ALL_MODELS
from reconciler.metrics.schema import TABLE_ROW
from reconciler.model.monitor import MonitorSpec
from reconciler.model.rules import RuleSpec
from reconciler.report.measurements import (
    Choices,
    ColumnRow,
    DriftGrid,
    Measurements,
    Option,
    Part,
    Row,
    Series,
)
from reconciler.report.selection import slice_label, slice_token

_USUAL_METRICS = ("avg", "distinct_count", "percent_null")
#: The profile metric that shows best what a rule on rows has found.
_AKIN = {
    "null_count": "percent_null",
    "null_percent": "percent_null",
    "duplicate_count": "percent_distinct",
    "duplicate_percent": "percent_distinct",
}
_ROW_COUNT = Metric(("count",), is_drift=False, of_table=True)


def measure(frame: Frame, spec: MonitorSpec, failing: Sequence[RuleSpec]) -> Measurements:
    """Unless a column and a metric are selected, those of a `failing` rule are shown."""
    detail = _Detail(frame)
    columns = detail.columns()
    types = {row.profile["column_name"]: row.profile["data_type"] for row in columns}
    names = list(types)
    window, log, asked = frame.window(), spec.inference_log, frame.selection.column
    assert window
    with ThreadPoolExecutor(2) as pool:
        reading_grid = pool.submit(_grid, frame)
        blamed = [name.casefold() for rule in failing for name in rule.column_names]
        by_folded = {name.casefold(): name for name in names}
        wanted = [asked if asked in names else by_folded.get(asked.casefold())]
        column = next(filter(None, [*wanted, *map(by_folded.get, blamed)]), None)
        column = column or _most_drifted(columns, reading_grid.result())
        offered = detail.metrics(column)
        metric = _chosen_metric(frame, offered, failing, column)
        reading_series = pool.submit(_series, frame, metric, column)
        distributions = _distributions(frame, column, bool(spec.baseline_table_name))
        judged = (
            quality(frame.tables, log, frame.segment, frame.totals, frame.start) if log else None
        )

    notices = frame.notices.copy()
    if asked.casefold() not in ("", column.casefold()):
        notices.append(f"This window has no column {asked}.")
    if frame.selection.metric not in ("", metric.token, metric.name):
        notices.append(f"{column} has no {frame.selection.metric} here.")
    return Measurements(
        selection=replace(frame.selection, column=column, metric=metric.token),
        choices=Choices(
            granularities=granularities(spec),
            slices=frame.slices,
            models=frame.models,
            columns=names,
            metrics=[Option(each.token, each.name, _group(each)) for each in offered],
            has_baseline=bool(spec.baseline_table_name),
        ),
        notices=notices,
        volume=frame.volume,
        window=window,
        earlier=frame.window(-1),
        later=frame.window(1),
        metric=reading_series.result(),
        metric_name=metric.name,
        metric_column=None if metric.of_table else column,
        metric_is_drift=metric.is_drift,
        data_type=types.get(column),
        drift=reading_grid.result(),
        columns=columns,
        distributions=distributions,
        parts=detail.parts(column, metric),
        quality=judged,
    )


class _Detail:
    """Every number of the selected window, for all slices and models.

    The window before it comes too, since a metric that has just lost its value is the one
    that somebody will want to chart.
    """

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        earlier = frame.window(-1)
        span = (earlier.start if earlier else frame.start, frame.start)
        self._recent = {
            kind: frame.tables.read(kind, _all_but_lists(frame, kind), span, _only(frame, kind))
            for kind in (PROFILE, DRIFT)
        }
        self._rows = {kind: starting_at(rows, frame.start) for kind, rows in self._recent.items()}

    def columns(self) -> list[ColumnRow]:
        keys = self._frame.tables.keys(self._frame.segment)
        drift = where(self._rows[DRIFT], keys)
        names = drift["column_name"].to_pylist() if len(drift) else []
        moved = dict(zip(names, map(_value, distances(drift)), strict=True))
        rows = as_rows(where(self._rows[PROFILE], keys))
        return [
            ColumnRow(row, moved.get(row["column_name"]))
            for row in rows
            if row["column_name"] != TABLE_ROW
        ]

    def metrics(self, column: str) -> list[Metric]:
        found = []
        for name in dict.fromkeys([column, TABLE_ROW]):
            for kind, recent in self._recent.items():
                rows = where(recent, {"column_name": name})
                found += [
                    Metric(path, kind == DRIFT, name == TABLE_ROW)
                    for path in numeric_paths(rows)
                    if not np.isnan(numbers(rows, path)).all()
                ]
        return found

    def parts(self, column: str, metric: Metric) -> list[Part]:
        """Each slice of the selected model, and each model of the selected slice."""
        subject = TABLE_ROW if metric.of_table else column
        rows = self._by_segment(PROFILE, TABLE_ROW, ("count",))
        values = self._by_segment(DRIFT if metric.is_drift else PROFILE, subject, metric.path)
        moved = self._by_segment(DRIFT, column, None)
        selected, parts = self._frame.segment, []
        for segment, count in rows.items():
            key, value = segment.slice_key, segment.slice_value
            if key is not None and segment.model == selected.model:
                label, link = slice_label(key, value), {"slice": slice_token(key, value)}
            elif (
                segment.model in self._frame.models
                and replace(segment, model=selected.model) == selected
            ):
                label, link = f"model: {segment.model}", {"model": segment.model}
            else:
                continue
            parts.append(
                Part(label, link, int(count or 0), values.get(segment), moved.get(segment))
            )
        return sorted(parts, key=lambda part: (-(part.distance or 0), part.label))

    def _by_segment(
        self, kind: str, column: str, path: tuple[str, ...] | None
    ) -> dict[Segment, float | None]:
        """A metric's values or, without a path, the distances."""
        rows = where(self._rows[kind], {"column_name": column})
        if not len(rows):
            return {}
        keys = zip(
            *(rows[name].to_pylist() for name in self._frame.tables.segment_columns), strict=True
        )
        values = distances(rows) if path is None else numbers(rows, path)
        return {Segment(*key): _value(value) for key, value in zip(keys, values, strict=True)}


def _chosen_metric(
    frame: Frame, offered: Sequence[Metric], failing: Sequence[RuleSpec], column: str
) -> Metric:
    blamed = [
        metric_token(rule) if rule.scope == "window" else _AKIN.get(rule.metric)
        for rule in failing
        if [name.casefold() for name in rule.column_names] in ([], [column.casefold()])
    ]
    by_token = {metric.token: metric for metric in offered}
    asked = frame.selection.metric
    wanted = (asked, f"{TABLE_ROW}.{asked}", *blamed, *_USUAL_METRICS)
    return next((by_token[token] for token in wanted if token in by_token), _ROW_COUNT)


def _most_drifted(columns: Sequence[ColumnRow], grid: DriftGrid) -> str:
    def interest(row: ColumnRow) -> tuple[bool, float, bool]:
        is_telling = row.profile["column_name"] not in grid.left_out
        return is_telling, row.distance or 0, row.profile["avg"] is not None

    return str(max(columns, key=interest).profile["column_name"]) if columns else TABLE_ROW


def _grid(frame: Frame) -> DriftGrid:
    equal = frame.tables.keys(frame.segment) | _only(frame, DRIFT)
    rows = frame.tables.read(DRIFT, ["column_name", *DISTANCE_COLUMNS], frame.span, equal)
    return drift_grid(rows, frame.volume.starts)


def _series(frame: Frame, metric: Metric, column: str) -> Series:
    kind = DRIFT if metric.is_drift else PROFILE
    equal = frame.tables.keys(frame.segment) | _only(frame, kind)
    equal["column_name"] = TABLE_ROW if metric.of_table else column
    return series(frame.tables.read(kind, metric.path[:1], frame.span, equal), metric.path)


def _distributions(frame: Frame, column: str, has_baseline: bool) -> dict[str, Row]:
    tables, earlier = frame.tables, frame.window(-1)
    wanted = ["count", "quantiles", "frequent_items"]
    equal = tables.keys(frame.segment) | {"column_name": column}
    rows = tables.read(
        PROFILE, wanted, (earlier.start if earlier else frame.start, frame.start), equal
    )
    sides = {"current": starting_at(rows, frame.start)}
    if earlier:
        sides["previous"] = starting_at(rows, earlier.start)
    # As drift does, compare a model that the baseline lacks with all of its models together.
    for model in dict.fromkeys([frame.segment.model, ALL_MODELS] if has_baseline else []):
        sides["baseline"] = tables.baseline(wanted, equal | tables.model_key(Segment(model=model)))
        if len(sides["baseline"]):
            break
    return {side: as_rows(found)[0] for side, found in sides.items() if len(found)}


def _all_but_lists(frame: Frame, kind: str) -> list[str]:
    return [field.name for field in frame.tables.schemas[kind] if not pa.types.is_list(field.type)]


def _only(frame: Frame, kind: str) -> dict[str, str]:
    if kind == PROFILE:
        return {}
    return {"drift_type": "BASELINE" if frame.selection.against else "CONSECUTIVE"}


def _group(metric: Metric) -> str:
    return "Whole table" if metric.of_table else "Drift" if metric.is_drift else "Profile"


def _value(number: float) -> float | None:
    return None if np.isnan(number) else float(number)
