"""What a rule can measure.

A metric names the measures that it needs and does arithmetic on them. The engine takes each
measure once, however many rules need it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from typing import Literal

from reconciler.model.conditions import Unit

Offence = Literal["null", "invalid", "unmet", "duplicate", "not_a_key", "orphan"]


class Takes(Enum):
    """The columns that a rule names, in the words of the error for any other number."""

    NOTHING = "no column"
    OPTIONAL_TIME = "one date or timestamp column, or none"
    ANY = "one column"
    SCALAR = "one column that is not a list, map or struct"
    NUMBER = "one numeric column"
    TEXT = "one string or binary column"
    TWO_NUMBERS = "two numeric columns"
    KEY = "one or more columns that are not lists, maps or structs"

    def allows(self, count: int) -> bool:
        counts = {Takes.NOTHING: {0}, Takes.OPTIONAL_TIME: {0, 1}, Takes.TWO_NUMBERS: {2}}
        return count > 0 if self is Takes.KEY else count in counts.get(self, {1})


@dataclass(frozen=True)
class Metric:
    name: str
    takes: Takes
    needs: tuple[str, ...]
    formula: Callable[..., Fraction | None] = lambda measure: measure
    unit: Unit = Unit.NONE
    setting: str | None = None
    """The field of the rule that belongs to this metric."""
    offence: Offence | None = None
    """What makes a row bad, if the metric counts bad rows. Those can be shown and quarantined."""
    of_files: bool = False
    """It describes the table, so it has no rows to filter or group."""
    reveals_values: bool = False
    when_empty: Fraction | None = None

    @property
    def expects_zero(self) -> bool:
        return self.offence is not None or self.name == "schema"


def _percent(part: Fraction, rows: Fraction) -> Fraction | None:
    return 100 * part / rows if rows else None


def _ratio(total: Fraction, count: Fraction) -> Fraction | None:
    return total / count if count else None


def _root(variance: Fraction) -> Fraction:
    return Fraction(repr(math.sqrt(variance)))


def _duplicates(rows: Fraction, ignored: Fraction, distinct: Fraction) -> Fraction:
    return rows - ignored - distinct


def _duplicate_percent(rows: Fraction, ignored: Fraction, distinct: Fraction) -> Fraction | None:
    return _percent(_duplicates(rows, ignored, distinct), rows)


def _difference(larger: Fraction, smaller: Fraction) -> Fraction:
    return larger - smaller


_KEYS = ("rows", "ignored", "distinct")
_PERCENT = Unit.PERCENT

# fmt: off
METRICS = {metric.name: metric for metric in (
    Metric("row_count", Takes.NOTHING, ("rows",), when_empty=Fraction(0)),
    Metric("table_size", Takes.NOTHING, ("bytes",), unit=Unit.BYTES, of_files=True),
    Metric("freshness", Takes.OPTIONAL_TIME, ("now", "newest"), _difference, Unit.SECONDS,
           reveals_values=True),
    Metric("null_count", Takes.ANY, ("offenders",), offence="null"),
    Metric("null_percent", Takes.ANY, ("offenders", "rows"), _percent, _PERCENT, offence="null"),
    Metric("distinct_count", Takes.KEY, ("distinct",)),
    Metric("distinct_percent", Takes.KEY, ("distinct", "rows"), _percent, _PERCENT),
    Metric("duplicate_count", Takes.KEY, _KEYS, _duplicates, offence="duplicate"),
    Metric("duplicate_percent", Takes.KEY, _KEYS, _duplicate_percent, _PERCENT,
           offence="duplicate"),
    Metric("primary_key", Takes.KEY, ("rows", "distinct_complete"), _difference,
           offence="not_a_key"),
    Metric("min", Takes.NUMBER, ("lowest",), reveals_values=True),
    Metric("max", Takes.NUMBER, ("highest",), reveals_values=True),
    Metric("avg", Takes.NUMBER, ("total", "numbers"), _ratio, reveals_values=True),
    Metric("sum", Takes.NUMBER, ("total",), reveals_values=True),
    Metric("stddev", Takes.NUMBER, ("variance",), _root),
    Metric("quantile", Takes.NUMBER, ("quantile",), setting="quantile", reveals_values=True),
    Metric("min_length", Takes.TEXT, ("shortest",)),
    Metric("max_length", Takes.TEXT, ("longest",)),
    Metric("entropy", Takes.SCALAR, ("entropy",)),
    Metric("correlation", Takes.TWO_NUMBERS, ("correlation",)),
    Metric("invalid_count", Takes.SCALAR, ("offenders",), setting="valid", offence="invalid"),
    Metric("invalid_percent", Takes.SCALAR, ("offenders", "rows"), _percent, _PERCENT,
           setting="valid", offence="invalid"),
    Metric("failed_rows", Takes.NOTHING, ("offenders",), setting="must", offence="unmet"),
    Metric("missing_references", Takes.KEY, ("orphans",), setting="references", offence="orphan"),
    Metric("schema", Takes.NOTHING, ("schema_faults",), setting="required", of_files=True),
    Metric("custom_sql", Takes.NOTHING, ("query",), setting="sql"),
)}
# fmt: on

#: What the profile calls the metrics that it has under another name.
WINDOW_ALIASES = {
    "row_count": "count",
    "null_count": "num_nulls",
    "null_percent": "percent_null",
    "distinct_percent": "percent_distinct",
}


def unit_of(metric: str) -> Unit:
    """Also of the metrics that only windows have."""
    if metric in METRICS:
        return METRICS[metric].unit
    name = metric.lower()
    return Unit.PERCENT if name.startswith("percent_") or name.endswith("_percent") else Unit.NONE


def counts_some_rows(metric: str) -> bool:
    """Whether it is a number of the rows measured, so that a limit of 5% is a share of those."""
    if metric in METRICS:
        return METRICS[metric].offence is not None and unit_of(metric) is Unit.NONE
    return metric.lower() in ("num_nulls", "num_zeros", "num_nan", "num_inf")
