"""From a survey to rules that its rows bear out, with room for the next ordinary load.

A rule is strong only if the survey shows that it has been holding. What may be mere chance makes
a weak rule, or none.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from fractions import Fraction
from itertools import pairwise

from pydantic import JsonValue

from reconciler.model.conditions import Unit
from reconciler.model.plurals import counted
from reconciler.model.rule_judgements import Baseline
from reconciler.model.rule_results import Suggestion
from reconciler.rules import change
from reconciler.rules.survey import ColumnSurvey, Seen, Survey
from reconciler.rules.verdicts import Point
from reconciler.rules.wording import amount

MIN_ROWS = 100
MIN_DAYS = 14
MAX_VALUES, MAX_VALUES_IF_STRONG, MIN_ROWS_OF_A_VALUE = 25, 12, 30
LONGEST_VALUE = 100
HEADROOM = 1.5
# A limit is twice what all but the oddest days needed. Those are the incidents to be caught.
MARGIN, ORDINARY_DAYS = 2, 0.98
# In percent. The upper ends still catch a doubled or missing load, and miles turned kilometres.
VOLUME_MOVES, AVERAGE_MOVES = (50, 80), (25, 35)
MAX_NULL_PERCENT = 90

_WEEK_AVERAGE, _WEEK_AGO = Baseline.parse("7 day average"), Baseline.parse("7 days")
_DAILY: dict[str, JsonValue] = {"scope": "window", "granularity": "1 day"}
_UUID_LENGTH = 36
_EMPTY_DAYS = (
    "WITH days AS (SELECT DISTINCT to_date(`{column}`) AS day FROM {{{{table}}}} "
    "WHERE to_date(`{column}`) <= current_date()) "
    "SELECT datediff(max(day), min(day)) + 1 - count(*) FROM days "
    "WHERE day > date_sub((SELECT max(day) FROM days), 30)"
)


@dataclass(frozen=True)
class _Steady:
    """A `change` judgement that a series keeps on ordinary days."""

    judgement: JsonValue
    evidence: str
    #: Whether even the oddest day stayed well within it.
    has_room: bool


def suggest(survey: Survey) -> Iterator[Suggestion]:
    """Some are guesses, such as a format or freshness. Try them on the table before use."""
    yield _rule("the table has rows", name="has_rows", metric="row_count", expect="> 0")
    types: dict[str, JsonValue] = {**survey.types}
    yield _rule("its columns today; new ones may be added", metric="schema", required=types)
    yield from _volume(survey)
    yield from _missing_days(survey)
    yield from _freshness(survey)
    for column in survey.columns:
        if column.count:
            yield from _nulls(column, survey)
            yield from _format(column)
        if column.count and not column.private and column.role is None:
            if column.kind == "text":
                yield from _values(column)
            elif column.kind in ("integer", "number"):
                yield from _range(column)
                yield from _average(column, survey)


def unique(key: Sequence[str], rows: int) -> Suggestion:
    fields: dict[str, JsonValue] = {"column": key[0]} if len(key) == 1 else {"columns": [*key]}
    evidence = f"no two of {rows:,} rows share this key"
    return _rule(evidence, rows >= MIN_ROWS, metric="duplicate_count", **fields)


def _volume(survey: Survey) -> Iterator[Suggestion]:
    whole = _whole_days(survey.days)
    if not survey.has_daily_windows or len(whole) < MIN_DAYS:
        drop: JsonValue = {"against": "previous run", "direction": "down", "red": "50%"}
        evidence = "with no daily history to go by, a loss of half the rows"
        yield _rule(evidence, False, name="keeps_its_rows", metric="row_count", change=drop)
        return
    sizes = f"{len(whole)} days had {min(whole.values()):,} to {max(whole.values()):,} rows"
    if steady := _steady(whole, VOLUME_MOVES):
        evidence = f"{sizes}; {steady.evidence}"
        yield _rule(
            evidence, name="daily_volume", metric="row_count", **_DAILY, change=steady.judgement
        )
    elif min(whole.values()) >= MIN_ROWS_OF_A_VALUE:
        yield _rule(sizes, name="daily_volume", metric="row_count", **_DAILY, expect="> 0")
    evidence = "learns each weekday's volume; weak, since holidays are anomalies too"
    yield _rule(
        evidence, False, name="usual_volume", metric="row_count", **_DAILY, anomaly="seasonal"
    )


def _missing_days(survey: Survey) -> Iterator[Suggestion]:
    """Rules on windows do not close the gate, so these two do."""
    whole, column = _whole_days(survey.days), survey.time_column or ""
    if column.isidentifier() and len(whole) >= MIN_DAYS:
        if (fewest := min(whole.values())) < MIN_ROWS_OF_A_VALUE:
            return
        yield _rule(
            f"each of {len(whole)} days had {fewest:,} rows or more",
            name="yesterday_has_rows",
            metric="row_count",
            partition=f"{column}=$[yyyymmdd-1]",
            expect="> 0",
        )
        yield _rule(
            "no day was skipped; this counts the empty ones among the newest 30",
            name="no_missing_day",
            metric="custom_sql",
            sql=_EMPTY_DAYS.format(column=column),
            expect="= 0",
        )


def _freshness(survey: Survey) -> Iterator[Suggestion]:
    filled = [day for day, rows in survey.days.items() if rows]
    if survey.time_column and len(filled) >= MIN_DAYS:
        gap = max((later.date() - day.date()).days for day, later in pairwise(filled))
        # A day's rows may be loaded during the next, and a date is as old as its midnight.
        yield _rule(
            f"days with rows were at most {counted(gap, 'day')} apart",
            metric="freshness",
            column=survey.time_column,
            expect=f"< {gap + 2} days",
        )


def _nulls(column: ColumnSurvey, survey: Survey) -> Iterator[Suggestion]:
    rows, name = column.count + column.nulls, column.name
    if not column.nulls:
        yield _rule(f"no null in {rows:,} rows", rows >= MIN_ROWS, metric="null_count", column=name)
        return
    is_daily = survey.has_daily_windows and len(column.seen) >= MIN_DAYS
    overall = 100 * column.nulls / rows
    shares = [100 * each.nulls / (each.count + each.nulls) for each in column.seen]
    usual = _ordinary(shares) if is_daily else overall
    limit = _up_to_fives(max(MARGIN * usual, usual + 5))
    if limit > MAX_NULL_PERCENT:
        return
    evidence, expect = f"{overall:.3g}% of {rows:,} rows are null", f"<= {limit}%"
    if is_daily:
        evidence += f"; {sum(s > limit for s in shares)} of {len(shares)} days were over {limit}%"
        judged: dict[str, JsonValue] = {**_DAILY, "expect": expect, "on_empty": "pass"}
        yield _rule(evidence, False, metric="null_percent", column=name, **judged)
    else:
        yield _rule(evidence, rows >= MIN_ROWS, metric="null_percent", column=name, expect=expect)


def _format(column: ColumnSurvey) -> Iterator[Suggestion]:
    is_uuid = {length for each in column.filled for length in each.lengths} == {_UUID_LENGTH}
    if column.kind == "text" and (is_uuid or column.role == "email"):
        form = "uuid" if is_uuid else "email"
        evidence = f"all {column.count:,} values have this format"
        yield _valid(column, "format", evidence, column.count >= MIN_ROWS, {"format": form})


def _values(column: ColumnSurvey) -> Iterator[Suggestion]:
    counts: Counter[str] = Counter()
    for each in column.filled:
        if each.values is None:
            return
        counts.update(each.values)
    early = {value for each in _older_half(column.filled) for value in each.values or ()}
    # A value seen once, or only of late, shows that there are more to come.
    rarest = min(counts.values())
    if len(counts) > MAX_VALUES or rarest == 1 or len(early) < len(counts):
        return
    if max(map(len, counts)) > LONGEST_VALUE:
        return
    evidence = f"{column.count:,} rows hold only these values, the rarest {rarest:,} times"
    is_closed = 1 < len(counts) <= MAX_VALUES_IF_STRONG and rarest >= MIN_ROWS_OF_A_VALUE
    yield _valid(column, "values", evidence, is_closed, {"values": [*sorted(counts)]})


def _range(column: ColumnSurvey) -> Iterator[Suggestion]:
    lows = [each.low for each in column.seen if each.low is not None]
    highs = [each.high for each in column.seen if each.high is not None]
    if not lows or any(each.not_finite for each in column.seen):
        return
    low, high = min(lows), max(highs)
    valid: dict[str, JsonValue] = {"min": 0} if low >= 0 else {}
    if 0 < high < 1e300 and _is_ceiling(high, column.filled):
        valid["max"] = _rounded_up(HEADROOM * high)
    if valid:
        span = f"{amount(low, Unit.NONE)} to {amount(high, Unit.NONE)}"
        # One look cannot tell a ceiling from how far a counter has got.
        is_proven = column.count >= MIN_ROWS and ("max" not in valid or len(highs) >= MIN_DAYS)
        yield _valid(column, "range", f"{column.count:,} values run from {span}", is_proven, valid)


def _is_ceiling(high: float, seen: Sequence[Seen]) -> bool:
    """Whether values come near it as a matter of course, and did so long ago."""
    early = _older_half(seen)
    peaks = (each.high if each.usual_high is None else each.usual_high for each in early)
    return 2 * sum((peak or 0) >= 0.8 * high for peak in peaks) >= len(early)


def _average(column: ColumnSurvey, survey: Survey) -> Iterator[Suggestion]:
    means = _whole_days({each.day: each.mean for each in column.seen if each.mean is not None})
    if not survey.has_daily_windows or len(means) < MIN_DAYS or min(means.values()) <= 0:
        return
    if steady := _steady(means, AVERAGE_MOVES):
        low, high = (amount(pick(means.values()), Unit.NONE) for pick in (min, max))
        yield _rule(
            f"daily averages ran from {low} to {high}; {steady.evidence}",
            steady.has_room,
            metric="avg",
            column=column.name,
            **_DAILY,
            change=steady.judgement,
            on_empty="pass",
        )


def _steady(series: Mapping[datetime, float], limits: tuple[int, int]) -> _Steady | None:
    points = [Point(day, Fraction(value), value != 0) for day, value in series.items()]
    for baseline in (_WEEK_AVERAGE, _WEEK_AGO):
        moves = []
        for point in points:
            zone = point.at.tzinfo or UTC
            if base := change.baseline_value(baseline, points, point.at, zone, change.DAY / 2):
                moves.append(float(100 * abs(Fraction(series[point.at]) / base - 1)))
        if not moves:
            continue
        limit = max(_up_to_fives(MARGIN * _ordinary(moves)), limits[0])
        if limit <= limits[1]:
            beyond = sum(move > limit for move in moves)
            evidence = f"the largest move was {max(moves):.0f}%"
            evidence += f", and {beyond} went beyond {limit}%" * bool(beyond)
            judgement: JsonValue = {"against": str(baseline), "red": f"{limit}%"}
            return _Steady(judgement, evidence, HEADROOM * max(moves) <= limit)
    return None


def _valid(
    column: ColumnSurvey, aspect: str, evidence: str, is_strong: bool, valid: JsonValue
) -> Suggestion:
    fields = {"metric": "invalid_count", "column": column.name, "valid": valid}
    return _rule(evidence, is_strong, name=f"{column.name}_{aspect}", **fields)


def _rule(evidence: str, is_strong: bool = True, /, **fields: JsonValue) -> Suggestion:
    rule = fields if is_strong else {**fields, "strength": "weak"}
    return Suggestion(rule=rule, evidence=f"{evidence[0].upper()}{evidence[1:]}.")


def _whole_days(series: Mapping[datetime, float]) -> dict[datetime, float]:
    """The first and the last may be parts of a day."""
    return dict(list(series.items())[1:-1])


def _older_half(seen: Sequence[Seen]) -> Sequence[Seen]:
    return seen[: (len(seen) + 1) // 2]


def _ordinary(values: Sequence[float]) -> float:
    return sorted(values)[math.ceil(ORDINARY_DAYS * len(values)) - 1]


def _up_to_fives(percent: float) -> int:
    return 5 * math.ceil(min(percent, 1000) / 5)


def _rounded_up(value: float) -> int | float:
    """To two significant digits."""
    step = Fraction(10) ** (math.floor(math.log10(value)) - 1)
    rounded = math.ceil(Fraction(value) / step) * step
    return int(rounded) if rounded.denominator == 1 and value < 1e18 else float(rounded)
