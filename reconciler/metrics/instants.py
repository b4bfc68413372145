"""Timestamp columns as people keep them: timestamps, dates, text or numbers."""

from datetime import UTC, datetime, tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.metrics import buffers, segments
from reconciler.metrics.columns import Kind, kind_of
from reconciler.metrics.segments import Array
from reconciler.metrics.windows import DAY, HOUR, MINUTE, micros, moment

INSTANT = pa.timestamp("us", "UTC")
UNKNOWN = np.iinfo(np.int64).min

# Years such as 1 and 9999 mean "never" and "not yet". They are no event's time.
FIRST_INSTANT = micros(datetime(100, 1, 1, tzinfo=UTC))
LAST_INSTANT = micros(datetime(9000, 1, 1, tzinfo=UTC))
# The last day of 9999, in seconds. Told apart by size, it would pass for milliseconds in 1978.
_END_OF_TIME = (253_402_214_400, 253_402_300_800)

_WRITTEN_TIME = (
    r"^(?P<year>\d{4})[-/](?P<month>\d\d?)(?:[-/](?P<day>\d\d?)"
    r"(?:[T ](?P<hour>\d\d?)(?::(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?P<fraction>\.\d+)?)?)?"
    r" ?(?P<zone>Z|UTC|GMT|(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?)?$"
)


def holds_instants(type_: pa.DataType) -> bool:
    return kind_of(type_) in (Kind.INSTANT, Kind.TEXT, Kind.NUMBER)


def to_micros(array: pa.Array, zone: tzinfo) -> pa.Array:
    """As UTC timestamps, with null for whatever is not a usable time."""
    instants = instants_of(array, zone)
    return pa.array(instants, INSTANT, mask=instants == UNKNOWN)


def instants_of(array: pa.Array, zone: tzinfo) -> Array:
    """Microseconds since the epoch, or UNKNOWN. Values without a zone are taken to be in `zone`."""
    valid = buffers.validity_of(array)
    if valid is not None and not valid.any():
        return np.full(len(array), UNKNOWN)
    instants = _convert(array, zone)
    if valid is None and instants.min() >= FIRST_INSTANT and instants.max() < LAST_INSTANT:
        return instants
    return np.where(
        _usable(instants) if valid is None else _usable(instants) & valid, instants, UNKNOWN
    )


def _usable(instants: Array) -> Array:
    return (instants >= FIRST_INSTANT) & (instants < LAST_INSTANT)


def _convert(array: pa.Array, zone: tzinfo) -> Array:
    kind = array.type
    if pa.types.is_dictionary(kind):
        codes = buffers.values_of(array.indices)
        return instants_of(array.dictionary, zone).take(codes, mode="clip")
    if pa.types.is_timestamp(kind):
        instants = buffers.values_of(array.cast(pa.timestamp("us", kind.tz), safe=False))
        return instants if kind.tz else _from_wall_clock(instants, zone)
    if pa.types.is_date(kind):
        return _from_wall_clock(buffers.values_of(array).astype(np.int64) * DAY, zone)
    return _from_text(array, zone) if pa.types.is_string(kind) else _from_numbers(array, zone)


def _from_wall_clock(readings: Array, zone: tzinfo) -> Array:
    """As in Spark, a time that occurs twice is the first, and a skipped one moves forward."""
    if (fixed := zone.utcoffset(None)) is not None:
        return readings - int(fixed.total_seconds()) * 1_000_000
    quarters, positions = segments.factorize(
        readings.clip(FIRST_INSTANT, LAST_INSTANT) // (15 * MINUTE)
    )
    starts = (quarters * (15 * MINUTE)).tolist()
    offsets = np.array([start - micros(moment(start).replace(tzinfo=zone)) for start in starts])
    instants: Array = readings - offsets.take(positions)
    return instants


def _from_numbers(array: pa.Array, zone: tzinfo) -> Array:
    """Seconds, milli-, micro- or nanoseconds, told apart by size; or yyyyMMdd[HHmmss]."""
    whole = pa.types.is_integer(array.type)
    numbers = buffers.values_of(array).astype(np.int64) if whole else buffers.floats_of(array)
    size = np.abs(numbers.astype(np.float64))
    with np.errstate(invalid="ignore", over="ignore"):
        scaled = np.where(
            size < 1e17,
            numbers * np.select([size < 1e11, size < 1e14], [1_000_000, 1_000], 1),
            numbers // 1_000,
        )
        instants = np.where(size < 1e19, (scaled if whole else scaled.round()), 0).astype(np.int64)
    instants[~(size < 1e19)] = UNKNOWN
    for unit in (1, 1_000, 1_000_000):
        instants[(size >= _END_OF_TIME[0] * unit) & (size <= _END_OF_TIME[1] * unit)] = UNKNOWN
    for scale in (1, 1_00_00_00):
        compact = (numbers >= 1900_01_01 * scale) & (numbers < 3000_00_00 * scale)
        if compact.any():
            digits = numbers[compact].astype(np.int64) * (1_00_00_00 // scale)
            instants[compact] = _from_digits(digits, zone)
    return instants


def _from_digits(digits: Array, zone: tzinfo) -> Array:
    month, day, hour, minute, second = (digits // 100**place % 100 for place in range(4, -1, -1))
    readings, real = _readings(digits // 100**5, month, day, hour, minute, second)
    return np.where(real, _from_wall_clock(readings, zone), UNKNOWN)


def _from_text(texts: pa.Array, zone: tzinfo) -> Array:
    # Arrow reads a column of uniform ISO 8601 far faster than the pattern does.
    for uniform in (INSTANT, pa.timestamp("us")):
        try:
            texts[:100].cast(uniform)
            return _convert(texts.cast(uniform), zone)
        except pa.ArrowInvalid:
            continue
    encoded = pc.utf8_trim_whitespace(texts).dictionary_encode()
    distinct = encoded.dictionary
    digits = pc.if_else(pc.match_substring_regex(distinct, r"^\d{8,18}$"), distinct, None)
    counted = instants_of(digits.cast(pa.int64()), zone)
    instants = np.where(counted == UNKNOWN, _from_written(distinct, zone), counted)
    return instants.take(buffers.values_of(encoded.indices), mode="clip")


def _from_written(texts: pa.Array, zone: tzinfo) -> Array:
    found = pc.extract_regex(texts, _WRITTEN_TIME)

    def text(name: str) -> pa.Array:
        return pc.struct_field(found, name).fill_null("")

    def number(name: str, absent: str = "0", type_: pa.DataType = pa.int64()) -> Array:  # noqa: B008
        return buffers.values_of(
            pc.if_else(pc.equal(text(name), ""), absent, text(name)).cast(type_)
        )

    clock = number("hour"), number("minute"), number("second")
    readings, real = _readings(number("year"), number("month"), number("day", "1"), *clock)
    readings += np.floor(number("fraction", type_=pa.float64()) * 1e6 + 1e-4).astype(np.int64)
    sign = np.where(buffers.bits_of(pc.equal(text("sign"), "-")), -1, 1)
    instants = np.where(
        buffers.bits_of(pc.equal(text("zone"), "")),
        _from_wall_clock(readings, zone),
        readings - sign * (number("hours") * HOUR + number("minutes") * MINUTE),
    )
    return np.where(real, instants, UNKNOWN)


def _readings(
    year: Array, month: Array, day: Array, hour: Array, minute: Array, second: Array
) -> tuple[Array, Array]:
    """Microseconds on a wall clock, and whether the calendar and the clock have such a time."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1)
    real = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    time = hour * HOUR + minute * MINUTE + second * 1_000_000
    return dates.astype(np.int64) * DAY + time, real & (hour < 24) & (minute < 60) & (second < 60)
