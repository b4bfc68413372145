"""From what a URL asks for to a period, a slice, a model and a window that the monitor has."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow as pa

from reconciler.app.locations import Outputs
from reconciler.app.pages.metric_tables import MetricTables, Segment, Span, series, where
from reconciler.app.pages.quality import charted_columns
from reconciler.engine.archive import PROFILE
from reconciler.metrics.cells import ALL_MODELS
from reconciler.metrics.schema import TABLE_ROW
from reconciler.metrics.windows import micros, moment
from reconciler.model.granularity import Granularity
from reconciler.model.monitor import MonitorSpec
from reconciler.model.timezones import zone
from reconciler.report.measurements import Option, Series, Window
from reconciler.report.selection import PERIODS, Selection, slice_label, slice_token

_USUAL_GRANULARITY = "1 day"
_USUAL_PERIODS = {"minute": "1d", "hour": "7d", "day": "90d", "week": "365d"}


@dataclass(frozen=True)
class Frame:
    """Has at least one window."""

    tables: MetricTables
    selection: Selection
    notices: list[str]
    span: Span
    segment: Segment
    slices: list[Option]
    models: list[str]
    #: The segment's rows for the whole table.
    totals: pa.Table
    volume: Series
    #: Of the selected window, in `volume`.
    position: int

    def window(self, step: int = 0) -> Window | None:
        at = self.position + step
        if not 0 <= at < len(self.volume.starts):
            return None
        return Window(int(self.volume.starts[at]), int(self.volume.ends[at]))

    @property
    def start(self) -> int:
        return int(self.volume.starts[self.position])


def granularities(spec: MonitorSpec) -> list[str]:
    return list(map(str, spec.windowed.granularities)) if spec.windowed else []


def frame(outputs: Outputs, spec: MonitorSpec, asked: Selection, now: datetime) -> Frame | None:
    """None if there are no metrics. What the monitor does not have falls back, with a notice."""
    notices: list[str] = []
    granularity, preferred = _time_scale(spec, asked, notices)
    tables = MetricTables(outputs, spec, granularity or None)
    if tables.newest is None:
        return None
    columns = [*tables.segment_columns, "count", *charted_columns(spec.inference_log)]
    for period in dict.fromkeys([preferred, "all"]):
        span = _span(period, tables.newest, now)
        rows = tables.read(PROFILE, columns, span, {"column_name": TABLE_ROW})
        if len(rows):
            break
    else:
        return None

    slices = _slices(rows)
    models = _models(rows, tables.model_column)
    chosen_slice = _slice_named(asked.slice, slices)
    segment = slices.get(chosen_slice, Segment())
    if asked.slice and not chosen_slice:
        notices.append(f"No rows of this period are in the slice {asked.slice}.")
    if asked.model not in ("", ALL_MODELS):
        of_model = replace(segment, model=asked.model)
        if asked.model in models and len(where(rows, tables.keys(of_model))):
            segment = of_model
        else:
            notices.append(f"No rows of this period and slice are from the model {asked.model}.")
    totals = where(rows, tables.keys(segment))
    volume = series(totals, ("count",))
    if asked.against == "baseline" and not spec.baseline_table_name:
        notices.append("The monitor has no baseline_table_name.")
    elif asked.against not in ("", "previous", "baseline"):
        notices.append(f"Drift is against previous or baseline, not {asked.against}.")
    selection = replace(
        asked,
        granularity=granularity,
        period=period,
        slice=chosen_slice,
        model="" if segment.model == ALL_MODELS else segment.model,
        against="baseline" if asked.against == "baseline" and spec.baseline_table_name else "",
    )
    options = [
        Option(token, slice_label(each.slice_key or "", each.slice_value), each.slice_key or "")
        for token, each in slices.items()
    ]
    instant = _instant(asked.window, spec, notices)
    position = _position(volume, instant, micros(now))
    if granularity and instant and not volume.starts[position] <= instant < volume.ends[position]:
        notices.append(f"This period has no rows at {asked.window}.")
    return Frame(
        tables, selection, notices, span, segment, options, models, totals, volume, position
    )


def _time_scale(spec: MonitorSpec, asked: Selection, notices: list[str]) -> tuple[str, str]:
    granularity, usual_period, preferred = "", "90d", asked.granularity
    with suppress(ValueError):
        preferred = str(Granularity.parse(preferred))
    if spec.windowed:
        known = {str(each): each for each in spec.windowed.granularities}
        wanted = (preferred, _USUAL_GRANULARITY, *known)
        granularity = next(each for each in wanted if each in known)
        usual_period = _USUAL_PERIODS.get(known[granularity].unit, "all")
    if preferred not in ("", granularity):
        notices.append(f"The monitor has no windows of {asked.granularity}.")
    if asked.period not in ("", *PERIODS):
        notices.append(f"{asked.period} is not a period. Choose from {', '.join(PERIODS)}.")
    return granularity, asked.period if asked.period in PERIODS else usual_period


def _span(period: str, newest: int, now: datetime) -> Span:
    """It ends with the data, so that a table which has stopped still shows its last days.

    One row with a mistyped year would squeeze all others into a corner, so the future is left out.
    """
    if (length := PERIODS[period]) is None:
        return None, None
    last = min(newest, micros(now))
    return micros(moment(last) - length) + 1, last


def _slices(rows: pa.Table) -> dict[str, Segment]:
    pairs = rows.group_by(["slice_key", "slice_value"]).aggregate([]).to_pylist()
    found = [Segment(**pair) for pair in pairs if pair["slice_key"] is not None]
    found.sort(key=lambda each: (each.slice_key, each.slice_value is None, each.slice_value))
    return {slice_token(each.slice_key or "", each.slice_value): each for each in found}


def _slice_named(typed: str, slices: dict[str, Segment]) -> str:
    """Its token, or "". As for `metrics --slice`, `Region = EU` is `region=EU`."""
    if typed in slices:
        return typed
    key, _, value = typed.rpartition("=")
    wanted = (key.strip().casefold(), value.strip())
    for token, each in slices.items():
        if ((each.slice_key or "").casefold(), each.slice_value) == wanted:
            return token
    return ""


def _models(rows: pa.Table, column: str | None) -> list[str]:
    found = rows[column].unique().drop_null().to_pylist() if column else []
    return sorted(set(found) - {ALL_MODELS, ""})


def _instant(text: str, spec: MonitorSpec, notices: list[str]) -> int | None:
    if not text:
        return None
    try:
        instant = datetime.fromisoformat(text)
    except ValueError:
        notices.append(f"{text} is not a time such as 2026-03-01T09:00.")
        return None
    return micros(instant if instant.tzinfo else instant.replace(tzinfo=zone(spec.timezone)))


def _position(volume: Series, instant: int | None, now: int) -> int:
    """The window that holds the instant or, by default, the last one that is over."""
    begun = volume.ends <= now if instant is None else volume.starts <= instant
    return max(int(np.count_nonzero(begun)) - 1, 0)
