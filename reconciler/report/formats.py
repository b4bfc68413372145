"""Numbers and times as people like to read them."""

import math
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

import numpy as np

from reconciler.metrics.windows import micros, moment
from reconciler.model.conditions import Unit
from reconciler.model.plurals import counted
from reconciler.model.rule_results import RuleResult
from reconciler.report.measurements import Window
from reconciler.rules import wording

NOTHING = "\N{EN DASH}"

_SPANS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


def number(value: float | None) -> str:
    """Four digits, or all those before the point."""
    if value is None or math.isnan(value):
        return NOTHING
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e15 else f"{value:.4g}"


def holds_times(data_type: str | None, metric: str) -> bool:
    """Metric tables have these as seconds since 1970."""
    is_a_value = metric in ("min", "median", "max")
    return is_a_value and data_type in ("date", "timestamp", "timestamp_ntz")


def statistic(value: float | None, data_type: str | None, metric: str) -> str:
    if value is None or not holds_times(data_type, metric):
        return number(value)
    # Unlike datetime, NumPy takes every year that a table can hold.
    instant = np.datetime64(math.floor(value), "s")
    precision: Literal["D", "m"] = "D" if data_type == "date" else "m"
    return str(np.datetime_as_string(instant, precision)).replace("T", " ")


def percent(points: float | None) -> str:
    """Never rounded to none or all, since one null in a million is still a null."""
    if points is None:
        return NOTHING
    if 0 < points < 0.1:
        return "<0.1%"
    return ">99.9%" if 99.9 < points < 100 else f"{round(points, 1):g}%"


def amount(value: float | None, unit: Unit) -> str:
    return number(value) if value is None or unit is Unit.NONE else wording.amount(value, unit)


def span(length: timedelta) -> str:
    """In the largest unit that fits twice."""
    seconds = abs(length.total_seconds())
    unit = next((unit for unit, size in _SPANS.items() if seconds >= 2 * size), "second")
    return counted(int(seconds // _SPANS[unit]), unit)


def took(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    return f"{seconds:.1f} s" if seconds < 120 else span(timedelta(seconds=seconds))


def relative(instant: datetime, now: datetime) -> str:
    if instant > now:
        return f"in {span(instant - now)}"
    return "just now" if now - instant < timedelta(minutes=2) else f"{span(now - instant)} ago"


def clock(instant: datetime, zone: tzinfo = UTC, *, seconds: bool = False) -> str:
    local = instant.astimezone(zone)
    return f"{_day(local)}, {local:%H:%M{':%S' * seconds} %Z}"


def window(shown: Window, zone: tzinfo) -> str:
    start, end = (moment(edge).astimezone(zone) for edge in shown)
    if end - start < timedelta(hours=22):  # a day may be shorter than 24 hours
        return clock(start, zone)
    last = end - timedelta(seconds=1)
    return _day(start) if last.date() == start.date() else f"{_day(start)} to {_day(last)}"


def subject(result: RuleResult, zone: tzinfo) -> str:
    """What a rule judged, or nothing for the whole table."""
    if not (result.window_start and result.window_end):
        return result.subject
    judged = window(Window(micros(result.window_start), micros(result.window_end)), zone)
    return ", ".join(filter(None, [judged, result.group]))


def _day(local: datetime) -> str:
    return f"{local.day} {local:%b %Y}"
