"""What people type means what the tidy spelling does, or is refused with the cause."""

import json
from textwrap import indent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.loader.specs import errors, loaded, valid

SERIES = "time_series:\n  timestamp_col: at\n  "
RULE = "rules:\n- metric: null_count\n  column: a\n  "


def monitor(fields):
    profile = "" if "time_series" in fields else "snapshot: {}\n"
    return "monitors:\n  m:\n" + indent(f"table_name: t/a\n{profile}{fields}\n", "    ")


@pytest.mark.parametrize(
    ("typed", "tidy"),
    [
        (SERIES + "granularities: 1 Day", SERIES + "granularities: [1 day]"),
        (SERIES + "granularities: [1 days, 1H]", SERIES + "granularities: [1 hour, 1 day]"),
        ("timeout: 2\u00a0Hours", "timeout: 120 minutes"),
        ("paused: Yes", "paused: true"),
        ("slicing_exprs: concat(a, b)", "slicing_exprs: ['concat(a, b)']"),
        ("slicing_exprs: [a = '(', b]", "slicing_exprs: [\"a = '('\", b]"),
        ("starting_timestamp: 2026-01-02 08:00 UTC", "starting_timestamp: 2026-01-02T08:00Z"),
        (RULE + "expect: < 10 %", RULE + "expect: '< 10%'"),
    ],
)
def test_it_means_what_the_tidy_spelling_does(tmp_path, typed, tidy):
    assert valid(tmp_path, monitor(typed)).monitors == valid(tmp_path, monitor(tidy)).monitors


@pytest.mark.parametrize(
    ("typed", "line", "cause"),
    [
        ("columns:\n  exclude: email, phone", 6, "as a list, [email, phone]"),
        (SERIES + "granularities: 1 hour, 1 day", 6, "as a list"),
        (RULE + "change:\n    red: 5%\n    against: 1 day, 7 days", 10, "as a list"),
        ("slicing_exprs: [a in (1, 2)]", 5, "a comma ends a value"),
        ("starting_timestamp: 01/02/2026", 5, "as 2026-01-31"),
        ("owner:\u00a0me\npaused: true", 5, "no-break space"),
        (RULE + "where: a = 'b: c'", 8, "A colon and a space"),
        (RULE + "where: 'b' = a", 8, "the whole value"),
        ("notifications:\n  on_alert: {title: '{{ monitor }'}", 6, "not a Jinja template"),
    ],
)
def test_what_is_doubtful_is_refused_on_its_line(tmp_path, typed, line, cause):
    (error,) = errors(tmp_path, monitor(typed))
    assert error.startswith(f"a.yaml:{line}: ") and cause in error


def test_a_broken_file_is_not_blamed_on_the_target_that_overrides_it(tmp_path):
    override = "targets: {dev: {monitors: {m: {paused: true}}}}"
    (error,) = errors(tmp_path, {"a.yaml": monitor("\towner: me"), "b.yaml": override}, "dev")
    assert "not tabs" in error


PIECES = st.sampled_from([*"${}.: ab", "${", "$${", "var.", "${var.a}", "${var.b}", "env:"])
TEXTS = st.lists(PIECES, max_size=5).map("".join)


@settings(max_examples=150)
@given(owner=TEXTS, a=TEXTS)
def test_any_placeholder_is_filled_or_refused(tmp_path_factory, owner, a):
    fields = {"table_name": "t/a", "snapshot": {}, "owner": f"<{owner}>"}
    document = {"variables": {"a": a, "b": "B"}, "monitors": {"m": fields}}
    desired = loaded(tmp_path_factory.mktemp("specs"), json.dumps(document))
    if desired.errors:
        assert "${" in owner and [error.field for error in desired.errors] == ["monitors.m.owner"]
    elif "$${" not in owner + a:
        filled = owner.replace("${var.a}", a.replace("${var.b}", "B")).replace("${var.b}", "B")
        assert desired.monitors["m"].owner == f"<{filled}>"
