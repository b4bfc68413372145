"""Date and time functions, in the monitor's time zone."""

from collections.abc import Mapping

import pyarrow as pa

from reconciler.expressions import time_formats, types
from reconciler.expressions.arithmetic import DAY_MICROS, add_interval
from reconciler.expressions.casts import cast
from reconciler.expressions.clock import Clock
from reconciler.expressions.functions.calls import ANY, Call, Function, fill, formula
from reconciler.expressions.quoting import literal
from reconciler.expressions.sandbox import failure
from reconciler.expressions.terms import Term, constant, or_fail, reusing
from reconciler.expressions.types import BIGINT, DATE, INT, STRING, TIMESTAMP, TIMESTAMP_NTZ
from reconciler.model.errors import BindError

MICROS = {
    "microsecond": 1,
    "millisecond": 1_000,
    "second": 1_000_000,
    "minute": 60_000_000,
    "hour": 3_600_000_000,
    "day": DAY_MICROS,
    "week": 7 * DAY_MICROS,
}
MONTHS = {"month": 1, "quarter": 3, "year": 12}

_DEFAULT_FORMAT = constant("yyyy-MM-dd HH:mm:ss", STRING)
_NO_SUCH_DATE = failure("make_date() was given a day that does not exist.")
_DATE_FIELDS = {
    "year": "year({0})",
    "quarter": "quarter({0})",
    "month": "month({0})",
    "weekofyear": "weekofyear({0})",
    "day": "day({0})",
    "dayofweek": "dayofweek({0}) + 1",
    "weekday": "isodow({0}) - 1",
    "dayofyear": "dayofyear({0})",
}
_EXTRACTED = {
    name: name
    for name in ("year", "quarter", "month", "day", "dayofweek", "hour", "minute", "second")
} | {"week": "weekofyear", "dow": "dayofweek", "doy": "dayofyear"}
_STEPS = {name: name for name in (*MICROS, *MONTHS)}
_ABBREVIATIONS = {"yyyy": "year", "yy": "year", "mm": "month", "mon": "month"}
_DATE_UNITS = {name: name for name in (*MONTHS, "week")} | _ABBREVIATIONS
_TIME_UNITS = _STEPS | _ABBREVIATIONS | {"dd": "day"}


def _unit(call: Call, term: Term, known: Mapping[str, str]) -> str:
    word = call.text_literal(term, "unit").lower()
    if word not in known:
        raise BindError(f"{call.name}() does not know '{word}'. Use {', '.join(known)}.")
    return known[word]


def _time(call: Call, term: Term) -> Term:
    """A timestamp of either kind."""
    return term if term.type == TIMESTAMP_NTZ else call.convert(term, TIMESTAMP)


def _wall(call: Call, term: Term) -> Term:
    return cast(_time(call, term), TIMESTAMP_NTZ, call.clock)


def _time_field(name: str) -> Function:
    return lambda call: fill(f"{name}({{0}})", INT, _wall(call, *call.take(ANY)))


def _extract(call: Call) -> Term:
    field, source = call.take(ANY, ANY)
    name = _unit(call, field, _EXTRACTED)
    if name == "second":
        seconds = "CAST(microsecond({0}) AS DECIMAL(8, 0)) * 0.000001"
        return fill(seconds, pa.decimal128(8, 6), _wall(call, source))
    return FUNCTIONS[name](Call(call.name, [source], call.clock))


def _now(call: Call) -> Term:
    call.take()
    if call.clock.now is None:
        raise BindError(
            f"{call.name}() is allowed in rules only: "
            "a stored metric must not depend on when it was computed."
        )
    if call.name == "current_date":
        return Term(literal(call.clock.now.astimezone(call.clock.zone).date()), DATE)
    return Term(literal(call.clock.now), TIMESTAMP)


def _date_trunc(call: Call) -> Term:
    word, time = call.take(ANY, TIMESTAMP)
    unit, clock = _unit(call, word, _TIME_UNITS), call.clock

    def truncated(instant: str) -> str:
        wall = f"CAST(date_trunc('{unit}', {clock.local(instant)}) AS TIMESTAMP)"
        return clock.instant(wall) if unit in _DATE_UNITS else clock.instant_like(wall, instant)

    return Term(reusing(truncated, time.sql), TIMESTAMP)


def _trunc(call: Call) -> Term:
    day, word = call.take(DATE, ANY)
    return fill(f"date_trunc('{_unit(call, word, _DATE_UNITS)}', {{0}})", DATE, day)


def _add_days(sign: str) -> Function:
    def build(call: Call) -> Term:
        if len(call.arguments) == 3 and sign == "+":
            return _timestampadd(call)
        day, days = call.take(DATE, ANY)
        if days.type not in (*types.INTEGERS[:-1], types.NULL):
            raise call.mismatch(days)
        return fill(f"{{0}} {sign} {{1}}", DATE, day, call.convert(days, INT))

    return build


def _datediff(call: Call) -> Term:
    if len(call.arguments) == 3:
        return _timestampdiff(call)
    return fill("{0} - {1}", INT, *call.take(DATE, DATE))


def _timestampadd(call: Call) -> Term:
    word, count, time = call.take(ANY, BIGINT, ANY)
    unit, time = _unit(call, word, _STEPS), _time(call, time)
    size, kind = (MONTHS[unit], types.MONTHS) if unit in MONTHS else (MICROS[unit], types.ELAPSED)
    step = fill(f"{{0}} * {size}", kind, count)
    if time.type == TIMESTAMP and unit in MICROS and size < DAY_MICROS:
        # Unlike INTERVAL 24 HOURS, this does not turn into a day on the wall clock.
        return fill("make_timestamptz(epoch_us({0}) + {1})", TIMESTAMP, time, step)
    return add_interval(time, step, call.clock)


def _timestampdiff(call: Call) -> Term:
    word, *times = call.take(ANY, TIMESTAMP, TIMESTAMP)
    unit = _unit(call, word, _STEPS)
    start, end = (_wall(call, time) for time in times)
    if unit in MICROS:
        return fill(f"(epoch_us({{1}}) - epoch_us({{0}})) // {MICROS[unit]}", BIGINT, start, end)
    # Java counts a month once the day and the time of day are reached, whatever its length.
    position = (
        f"((year(@) * 12 + month(@)) * {32 * DAY_MICROS} "
        "+ epoch_us(@) - epoch_us(date_trunc('month', @)))"
    )
    span = f"{position.replace('@', '{1}')} - {position.replace('@', '{0}')}"
    return fill(f"({span}) // {32 * DAY_MICROS * MONTHS[unit]}", BIGINT, start, end)


def _date_format(call: Call) -> Term:
    time, pattern = call.take(TIMESTAMP, STRING)
    written = time_formats.write(call.clock.local(time.sql), call.text_literal(pattern, "format"))
    return Term(written, STRING)


def _from_unixtime(call: Call) -> Term:
    seconds, pattern = call.take(BIGINT, STRING, defaults=(_DEFAULT_FORMAT,))
    return _date_format(
        Call(call.name, [cast(seconds, TIMESTAMP, call.clock), pattern], call.clock)
    )


def _parsed(call: Call, text: Term, pattern: Term, lenient: bool = False) -> Term:
    layout = call.text_literal(pattern, "format")
    if lenient:
        return Term(time_formats.read(text.sql, layout), TIMESTAMP_NTZ)
    message = f"A string is not in the format '{layout}'. try_to_timestamp gives NULL for it."
    return Term(or_fail(lambda x: time_formats.read(x, layout), text.sql, message), TIMESTAMP_NTZ)


def _to(kind: pa.DataType, lenient: bool = False) -> Function:
    def build(call: Call) -> Term:
        if len(call.arguments) == 1:
            (value,) = call.arguments
            if kind == DATE and value.type in types.INTEGERS:
                value = cast(value, STRING, call.clock)
        else:
            value, pattern = call.take(ANY, STRING)
            if value.type == TIMESTAMP_NTZ:
                raise BindError(f"{call.name}() takes no format for a timestamp_ntz.")
            if value.type not in types.TIMES:
                value = _parsed(call, call.convert(value, STRING), pattern, lenient)
        return cast(value, kind, call.clock, lenient)

    return build


def _unix_timestamp(call: Call) -> Term:
    value, pattern = call.take(ANY, STRING, defaults=(_DEFAULT_FORMAT,))
    if value.type == STRING:
        value = call.convert(_parsed(call, value, pattern), TIMESTAMP)
    # Spark takes a zoneless timestamp for UTC in the unix_ functions, and nowhere else.
    return fill("epoch_us({0}) // 1000000", BIGINT, _time(call, value))


def _since_epoch(micros: int) -> Function:
    template = f"(epoch_us({{0}}) - (epoch_us({{0}}) % {micros} + {micros}) % {micros}) // {micros}"

    def build(call: Call) -> Term:
        (time,) = call.take(ANY)
        if time.type not in (TIMESTAMP, TIMESTAMP_NTZ):
            raise call.mismatch(time)
        return fill(template, BIGINT, time)

    return build


def _from_epoch(micros: int) -> Function:
    def build(call: Call) -> Term:
        (count,) = call.take(ANY)
        if count.type in types.INTEGERS:
            template = f"make_timestamptz({{0}} * {micros})"
            return fill(template, TIMESTAMP, call.convert(count, BIGINT))
        if micros == MICROS["second"] and count.type in types.FLOATS:
            return cast(
                fill("CASE WHEN isfinite({0}) THEN {0} END", count.type, count),
                TIMESTAMP,
                call.clock,
            )
        raise call.mismatch(count)

    return build


def _shift_zone(call: Call) -> Term:
    time, name = call.take(TIMESTAMP, STRING)
    try:
        there, utc = Clock.of(call.text_literal(name, "time zone")), Clock.of("UTC")
    except ValueError as error:
        raise BindError(str(error)) from None
    source, target = (utc, there) if call.name == "from_utc_timestamp" else (there, utc)
    return Term(source.instant(target.local(time.sql)), TIMESTAMP)


FUNCTIONS: dict[str, Function] = {
    **{name: formula(template, INT, DATE) for name, template in _DATE_FIELDS.items()},
    **{name: _time_field(name) for name in ("hour", "minute", "second")},
    "add_months": formula("{0} + to_months({1})", DATE, DATE, INT),
    "current_date": _now,
    "current_timestamp": _now,
    "date_add": _add_days("+"),
    "date_format": _date_format,
    "date_part": _extract,
    "date_sub": _add_days("-"),
    "date_trunc": _date_trunc,
    "datediff": _datediff,
    "from_unixtime": _from_unixtime,
    "from_utc_timestamp": _shift_zone,
    "last_day": formula("last_day({0})", DATE, DATE),
    "make_date": formula(
        "CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL AND {2} IS NOT NULL "
        "THEN coalesce(TRY_CAST(printf('%04d-%d-%d', {0}, {1}, {2}) AS DATE), "
        f"{_NO_SUCH_DATE}) END",
        DATE,
        INT,
        INT,
        INT,
    ),
    "timestamp_micros": _from_epoch(MICROS["microsecond"]),
    "timestamp_millis": _from_epoch(MICROS["millisecond"]),
    "timestamp_seconds": _from_epoch(MICROS["second"]),
    "timestampadd": _timestampadd,
    "timestampdiff": _timestampdiff,
    "to_date": _to(DATE),
    "to_timestamp": _to(TIMESTAMP),
    "to_utc_timestamp": _shift_zone,
    "trunc": _trunc,
    "try_to_date": _to(DATE, lenient=True),
    "try_to_timestamp": _to(TIMESTAMP, lenient=True),
    "unix_date": formula("{0} - DATE '1970-01-01'", INT, DATE),
    "unix_micros": _since_epoch(MICROS["microsecond"]),
    "unix_millis": _since_epoch(MICROS["millisecond"]),
    "unix_seconds": _since_epoch(MICROS["second"]),
    "unix_timestamp": _unix_timestamp,
}
