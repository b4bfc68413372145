import pytest

from reconciler.model.conditions import Condition


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("< 0h30m", "< 30 minutes"),
        ("< 0 days AND 2 HOURS", "< 2 hours"),
        ("> 0 seconds", "> 0 seconds"),
        ("NOT Between 1E3 AND 2e3", "not between 1000 and 2000"),
        ("between -5% and 0", "between -5% and 0"),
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
