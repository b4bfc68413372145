"""Strings read as other types by Spark's grammar. Each reader gives NULL for what Spark rejects.

DuckDB's own casts accept other spellings ('1.5' and '1_000' as integers, 'epoch' as a date), so
the text passes a regular expression first.
"""

import pyarrow as pa

from reconciler.expressions import types
from reconciler.expressions.clock import Clock
from reconciler.expressions.terms import reusing
from reconciler.model.timezones import JAVA_IDS

_SPACE = r"[\x00-\x20\x7f]*"
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_TIMESTAMP = (
    rf"^{_SPACE}(\d{{4,6}}-\d\d?-\d\d?)[ T]([01]?\d|2[0-3])(?::([0-5]?\d)(?::([0-5]?\d)"
    rf"(?:\.(\d{{0,6}})\d*)? *([A-Za-z+-][\w/:+-]*)?)?)?{_SPACE}$"
)
_OFFSET = r"^(?:Z|(?:UTC|GMT|UT)?(?:([+-])(0?\d|1[0-8])(:[0-5]?\d|[0-5]\d)?)?)$"
_REGION = rf"^(?:[A-Z][a-z]+/.+|[CEMW]ET|{'|'.join(JAVA_IDS)})$"


def read(text: str, target: pa.DataType, clock: Clock) -> str:
    if target == types.BOOLEAN:
        word = f"lower({_matching(text, '([A-Za-z01]+)')})"
        return reusing(
            lambda x: (
                f"CASE WHEN {x} IN ('t', 'true', 'y', 'yes', '1') THEN TRUE "
                f"WHEN {x} IN ('f', 'false', 'n', 'no', '0') THEN FALSE END"
            ),
            word,
        )
    if target == types.DATE:
        return _date(text, r"(?:[ T].*)?")
    if target in types.TIMES:
        return reusing(lambda x: _timestamp(x, target, clock), text)
    if target in types.INTEGERS:
        digits = _matching(text, r"([+-]?\d+)")
    elif target in types.FLOATS:
        words = "(?i:[+-]?inf(?:inity)?|nan)"
        digits = f"rtrim({_matching(text, f'({_NUMBER}[dDfF]?|{words})')}, 'dD')"
        digits = rf"regexp_replace({digits}, '([\d.])[fF]$', '\1')"
    else:
        digits = _matching(text, f"({_NUMBER})")
    return f"TRY_CAST({digits} AS {types.duckdb_name(target)})"


def _matching(text: str, pattern: str) -> str:
    return f"regexp_extract({text}, '(?s)^{_SPACE}{pattern}{_SPACE}$', 1)"


def _date(text: str, tail: str = "") -> str:
    """A year, a month or a day, which may be followed by `tail`."""
    pattern = rf"(?s)^{_SPACE}\+?(?:(\d{{4,7}}-\d\d?-\d\d?){tail}|(\d{{4,7}}(?:-\d\d?)?)){_SPACE}$"
    known = f"regexp_extract({text}, '{pattern}')"
    padded = rf"regexp_replace({known}, '{pattern}', '\1\2-1-1')"
    return rf"TRY_CAST(regexp_extract({padded}, '^\d+-\d+-\d+') AS DATE)"


def _timestamp(text: str, target: pa.DataType, clock: Clock) -> str:
    parts = f"regexp_extract({text}, '{_TIMESTAMP}', ['day', 'h', 'm', 's', 'fraction', 'zone'])"
    time = (
        "concat(__p.day, ' ', __p.h, ':', lpad(__p.m, 2, '0'), ':', lpad(__p.s, 2, '0'), '.', "
        "rpad(__p.fraction, 6, '0'))"
    )
    wall = f"coalesce(TRY_CAST({time} AS TIMESTAMP), TRY_CAST({_date('__p.text')} AS TIMESTAMP))"
    row = f"struct_insert({parts}, text := {text})"
    walls = f"list_transform([{row}], lambda __p: {{'wall': {wall}, 'zone': __p.zone}})"
    if target == types.TIMESTAMP_NTZ:
        result = f"CASE WHEN regexp_matches(__t.zone, '{_OFFSET}|{_REGION}') THEN __t.wall END"
    else:
        result = _instant("__t.wall", "__t.zone", clock)
    return f"list_extract(list_transform({walls}, lambda __t: {result}), 1)"


def _instant(wall: str, zone: str, clock: Clock) -> str:
    sign, hours, minutes = (f"regexp_extract({zone}, '{_OFFSET}', {group})" for group in (1, 2, 3))
    offset = (
        f"CAST({sign} || '60000000' AS BIGINT) "
        f"* (60 * CAST('0' || {hours} AS BIGINT) + CAST('0' || ltrim({minutes}, ':') AS BIGINT))"
    )
    return (
        f"CASE WHEN {zone} = '' THEN {clock.instant(wall)} "
        f"WHEN regexp_matches({zone}, '{_OFFSET}') "
        f"THEN make_timestamptz(epoch_us({wall}) - {offset}) "
        f"WHEN regexp_matches({zone}, '{_REGION}') THEN timezone({zone}, {wall}) END"
    )
