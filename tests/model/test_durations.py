from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.model.durations import format_duration, parse_duration
from reconciler.model.granularity import Granularity


@pytest.mark.parametrize(
    "text", ["1 day", "1 Day", "1 days", "1d", " 24H ", "1\u00a0day", "23h60m", "0.5d and 12 hrs"]
)
def test_a_day_as_people_write_it(text):
    assert parse_duration(text) == timedelta(days=1)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("30", "a number and a unit"),
        ("-1 day", "a number and a unit"),
        ("1,5 hours", "a number and a unit"),
        ("3 months", "'90 days'"),
        ("1M", "minutes or months"),
        ("2 huors", "Did you mean 'hours'"),
        ("999999999999 weeks", "limit"),
    ],
)
def test_a_doubtful_duration_is_refused_with_the_reason(text, reason):
    with pytest.raises(ValueError, match=reason):
        parse_duration(text)


@given(st.timedeltas(timedelta(0), timedelta(days=4000)))
def test_a_formatted_duration_reads_back(duration):
    assert parse_duration(format_duration(duration)) == duration


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 Day", "1 day"),
        ("1 days", "1 day"),
        ("1d", "1 day"),
        ("daily", "1 day"),
        ("24 hours", "1 day"),
        ("5m", "5 minutes"),
        ("14 days", "2 weeks"),
        ("12 months", "1 year"),
        ("AGGREGATION_GRANULARITY_30_MINUTES", "30 minutes"),
    ],
)
def test_granularities_have_one_spelling(text, expected):
    assert str(Granularity.parse(text)) == expected


@pytest.mark.parametrize("text", ["30 days", "0 days", "7 minutes", "1 second", "", "1.5 days"])
def test_other_granularities_are_refused_with_the_choices(text):
    with pytest.raises(ValueError, match="1 hour, 1 day"):
        Granularity.parse(text)


def test_granularities_sort_from_fine_to_coarse():
    texts = ["5 minutes", "1 hour", "1 day", "4 weeks", "1 month", "5 weeks", "1 year"]
    assert [str(each) for each in sorted(map(Granularity.parse, reversed(texts)))] == texts


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"019 .,-_dhmMsw\n٣", "and", "week", "9" * 12]), max_size=7))
def test_any_text_is_refused_or_reads_back(pieces):
    for parse, show in ((parse_duration, format_duration), (Granularity.parse, str)):
        try:
            value = parse("".join(pieces))
        except ValueError:
            continue
        assert parse(show(value)) == value
