"""Partition expressions and conditions."""

from contextlib import suppress
from datetime import UTC
from fractions import Fraction
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.model.conditions import Condition, exact_text
from reconciler.model.partitions import PartitionExpression
from reconciler.model.rule_judgements import Thresholds
from reconciler.model.rules import RuleSpec
from tests.rules.orders import rule, utc

MARCH_1 = utc(2025, 3, 1, 0, 5)


def resolved(text, at=MARCH_1, zone=UTC):
    return PartitionExpression.parse(f"dt={text}").resolve(at, zone)["dt"]


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "$[yyyymmdd]": "20250301",
        "$[yyyymmdd-1]": "20250228",
        "${yyyymmdd}": "20250228",
        "$[yyyy-mm-dd-1]": "2025-02-28",
        "$[yyyymmdd-7*1]": "20250222",
        "$[hh24-1/24]": "23",
        "$[yyyymmdd-1/24]": "20250228",
        "$[yyyymmddhh24-1/24]": "2025022823",
        "$[mi-15/24/60]": "50",
        "$[add_months(yyyymmdd,-1)]": "20250201",
        "$[add_months(yyyymmdd,-12*1)]": "20240301",
        "$[yyyymm01-1]": "20250201",
        "$[yyyy/mm/dd+1]": "2025/03/02",
        "v$[yyyy]_$[MM]": "v2025_03",
    }.items(),
)
def test_partition_vectors(text, value):
    assert resolved(text) == value


def test_month_ends_and_clock_changes():
    assert resolved("$[add_months(yyyymmdd,-1)]", utc(2025, 3, 31)) == "20250228"
    berlin, five_past_three = ZoneInfo("Europe/Berlin"), utc(2025, 3, 30, 1, 5)
    assert resolved("$[hh24-1/24]", five_past_three, berlin) == "01"
    assert resolved("$[ddhh24-1]", five_past_three, berlin) == "2903"


def test_levels_that_part_at_midnight_are_noticed():
    apart = PartitionExpression.parse("dt='$[yyyymmdd]' AND hh='$[hh24-1/24]'")
    assert "dt=20250301/hh=23" in apart.midnight_trap()
    assert PartitionExpression.parse("dt=$[yyyymmdd-1/24]/hh=$[hh24-1/24]").midnight_trap() is None


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"partition": "dt=$[yyyyqq]"}, "not a date format"),
        ({"partition": "dt=$[yyyymmdd"}, "not column=value"),
        ({"partition": "dt=$[dd-1/0]"}, "divides by zero"),
        ({"partition": "dt=${hh24}"}, "no finer than a day"),
        ({"partition": "dt=$[dd-99999]"}, "more than 100 years"),
        ({"partition": "dt=a/DT=b"}, "twice"),
        ({"expect": "> 1,000"}, "thousands or decimals"),
        ({"expect": "between 9 and 1"}, "lower end comes first"),
        ({"expect": "< 2 hours"}, "is a duration"),
        ({"expect": "> 5%"}, "is a percentage"),
        ({"expect": None}, "Say how to judge"),
        ({"thresholds": {"red": "> 1"}}, "one judgement"),
        ({"metric": "rowcount"}, "Did you mean 'row_count'"),
        ({"quarantine": True}, "needs scope: new_rows"),
    ],
)
def test_a_faulty_rule_says_why(fields, message):
    with pytest.raises(ValueError, match=message):
        RuleSpec.model_validate(rule("row_count", expect="> 0") | fields)


def texts_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=1), max_size=8).map("".join)


FORMATS = texts_of("yyyy", "mm", "dd", "hh24", "mi", "-", "+", "/", "*", "0", "24", "9" * 30, " ")
PLACEHOLDERS = st.builds(
    str.format, st.sampled_from(["$[{}]", "${{{}}}", "'$[add_months({},-1)]'", "{}"]), FORMATS
)


@settings(max_examples=300)
@given(st.lists(PLACEHOLDERS, max_size=2), st.sampled_from(["/", " AND ", ""]))
def test_any_partition_is_refused_or_resolves(values, separator):
    text = separator.join(f"c{place}={value}" for place, value in enumerate(values))
    try:
        expression = PartitionExpression.parse(text)
    except ValueError:
        return
    assert PartitionExpression.parse(str(expression)) == expression
    for at in (utc(1900, 1, 1), utc(2999, 12, 31)):
        assert len(expression.resolve(at, ZoneInfo("Pacific/Apia"))) == len(expression.levels)


LIMITS = st.builds(
    "{}{}".format,
    st.sampled_from(["0", "-1", ".5", "1_0", "1e999", "1e-999", "9" * 150]) | texts_of(*"01.e-"),
    st.sampled_from(["", "%", " hours", "s", " KiB", " days 2 hours", " parsecs"]),
)


@settings(max_examples=300)
@given(st.sampled_from(["", "> ", "≤", "between 0 and ", "not between -1 and ", "=>"]), LIMITS)
def test_any_condition_is_refused_or_reads_back_the_same(operator, limit):
    condition = None
    with suppress(ValueError):
        condition = Condition.parse(operator + limit)
    if condition:
        assert Condition.parse(str(condition)) == condition


@given(st.fractions() | st.floats(allow_nan=False, allow_infinity=False).map(Fraction))
def test_exact_text_reads_back(value):
    assert Fraction(exact_text(value)) == value


@pytest.mark.parametrize(
    ("orange", "red", "is_hidden"),
    [
        ("> 5", "> 1", True),
        ("> 1", "> 5", False),
        ("> 5", "> 5", True),
        (">= 5", "> 5", False),
        ("< 1%", "< 5%", True),
        ("> 5%", "> 0", True),
        ("> 5", "> 1%", False),
        ("not between 1 and 9", "not between 3 and 7", True),
        ("between 1 and 3", "not between 2 and 2.5", False),
    ],
)
def test_an_orange_that_red_hides_is_warned_of(orange, red, is_hidden):
    levels = {"orange": orange, "red": red}
    rule = RuleSpec(metric="null_count", column="x", thresholds=levels)
    assert [field for field, _ in rule.warnings()] == ["thresholds"] * is_hidden


@pytest.mark.parametrize("bare", ["5%", 5])
def test_a_threshold_needs_its_comparison(bare):
    with pytest.raises(ValueError, match=f"Say which values are bad: '> {bare}'"):
        Thresholds(red=bare)
    stored = Thresholds(orange=0, red=f"= {bare}")
    assert Thresholds(**stored.canonical()) == stored


def test_a_schema_rule_that_waits_for_a_baseline_is_warned_of():
    ((_, warning),) = RuleSpec(metric="schema", change={"red": 1}).warnings()
    assert "never fails" in warning
