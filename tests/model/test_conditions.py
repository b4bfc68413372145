import pytest

from reconciler.model.conditions import Condition
from reconciler.model.rules import RuleSpec


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("< 0h30m", "< 30 minutes"),
        ("< 0 days AND 2 HOURS", "< 2 hours"),
        ("> 0 seconds", "> 0 seconds"),
        ("NOT Between 1E3 AND 2e3", "not between 1000 and 2000"),
        ("between -5% and 0", "between -5% and 0"),
        ("< 1_000 Rows", "< 1000 rows"),
        ("between 1 and 9rows", "between 1 and 9 rows"),
        ("< 10 Mb", "< 10 MB"),
    ],
)
def test_a_condition_as_people_write_it(text, canonical):
    assert str(Condition.parse(text)) == canonical


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("< 1M", "minutes or months"),
        ("> 0 bananas", "'bananas' is not a unit"),
        ("> 10k", "a number in digits"),
        ("between 1 and 5%", "the same unit"),
    ],
)
def test_a_doubtful_limit_is_refused_with_the_reason(text, reason):
    with pytest.raises(ValueError, match=reason):
        Condition.parse(text)


# Earlier releases stored `> 0 rows` as `> 0 seconds`.
@pytest.mark.parametrize("expect", ["> 0 rows", ">= 1 row", "> 0 seconds"])
def test_a_count_may_be_written_in_rows(expect):
    rule = RuleSpec.model_validate({"metric": "row_count", "expect": expect})
    assert [rule.expect.holds(rows) for rows in (0, 1)] == [False, True]
    assert RuleSpec.model_validate(rule.canonical()) == rule


@pytest.mark.parametrize(
    "fields",
    [{"metric": "table_size"}, {"metric": "freshness"}, {"metric": "null_percent", "column": "a"}],
)
def test_rows_are_no_size_age_or_share(fields):
    with pytest.raises(ValueError, match="but '5 rows' is a plain number"):
        RuleSpec.model_validate({**fields, "expect": "< 5 rows"})
