"""Text from a spec as a value of a column's own type."""

import re
from datetime import date, datetime, time, timedelta, tzinfo
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal, InvalidOperation, localcontext
from typing import Literal

import pyarrow as pa

from reconciler.engine.rules.frames import Column
from reconciler.model.errors import BindError
from reconciler.model.partitions import add_months

Side = Literal["min", "max", "equal"]

_TICK = timedelta(microseconds=1)
# From a year down to seconds. What follows a colon and a sign is an offset, and no such part.
_PARTS = re.compile(r"(?!.*:\d\d[+-])(\d{4})" + r"(?:[^\d+]?(\d\d))?" * 5, re.ASCII)
_LENGTHS = [timedelta(days=1), timedelta(hours=1), timedelta(minutes=1), timedelta(seconds=1)]


def scalar(text: str, column: Column, zone: tzinfo, side: Side = "equal") -> pa.Scalar | None:
    """None if nothing of the type can equal it.

    A limit that the type cannot hold moves inward, which keeps the same values inside it.
    """
    kind = column.type
    try:
        if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            return _exact_number(Decimal(text), kind, side)
        if pa.types.is_temporal(kind):
            first, last = period(text, column, zone)
            return last if side == "max" else first
        if pa.types.is_floating(kind):
            return pa.scalar(float(text), kind)
        return pa.scalar(text).cast(kind)
    except (ValueError, ArithmeticError, pa.ArrowNotImplementedError):
        raise _unfit(text, column) from None


def period(text: str, column: Column, zone: tzinfo) -> tuple[pa.Scalar, pa.Scalar]:
    """The first and last value that the text means: `2025-03` is all of March in a date column."""
    if not pa.types.is_temporal(column.type):
        value = scalar(text, column, zone)
        if value is None:
            raise _unfit(text, column)
        return value, value
    try:
        start, end = _span(text.strip())
        if pa.types.is_date(column.type):
            return pa.scalar(start.date()), pa.scalar((end - _TICK).date())
        first, following = (_as_stored(moment, column.type, zone) for moment in (start, end))
    except (ValueError, OverflowError):
        raise _unfit(text, column) from None
    return pa.scalar(first, column.type), pa.scalar(following - 1, column.type)


def _span(text: str) -> tuple[datetime, datetime]:
    if not (match := _PARTS.fullmatch(text)):
        instant = datetime.fromisoformat(text)
        return instant, instant + _TICK
    parts = [int(part) for part in match.groups() if part]
    year, month, day, hour, minute, second = *parts, *(1, 1, 0, 0, 0)[len(parts) - 1 :]
    start = datetime.combine(date(year, month, day), time(hour, minute, second))
    if len(parts) <= 2:
        return start, add_months(start, 12 if len(parts) == 1 else 1)
    length = _LENGTHS[len(parts) - 3]
    return start, start + min(length, datetime.combine(date.max, time.max) - start)


def _as_stored(moment: datetime, kind: pa.DataType, zone: tzinfo) -> int:
    if kind.tz:
        moment = moment if moment.tzinfo else moment.replace(tzinfo=zone)
    elif moment.tzinfo:
        moment = moment.astimezone(zone).replace(tzinfo=None)
    stored: int = pa.scalar(moment, kind).value
    return stored


def _exact_number(number: Decimal, kind: pa.DataType, side: Side) -> pa.Scalar | None:
    if number.is_nan():
        raise InvalidOperation
    with localcontext(prec=100):
        if pa.types.is_decimal(kind):
            step = Decimal(1).scaleb(-kind.scale)
            highest = (10**kind.precision - 1) * step
            lowest = -highest
        else:
            step, highest = Decimal(1), Decimal(2 ** (kind.bit_width - 1) - 1)
            lowest = -highest - 1
        if (side == "min" and number > highest) or (side == "max" and number < lowest):
            raise InvalidOperation
        rounding = ROUND_FLOOR if side == "max" else ROUND_CEILING
        fitted = min(max(number, lowest), highest).quantize(step, rounding)
    if side == "equal" and fitted != number:
        return None
    return pa.scalar(fitted if pa.types.is_decimal(kind) else int(fitted), kind)


def _unfit(text: str, column: Column) -> BindError:
    return BindError(f"'{text}' does not fit the column '{column.name}', of type {column.type}.")
