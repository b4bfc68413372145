import json
import os

import pytest

from reconciler.loader.directory import load
from reconciler.loader.parsing import parse
from tests.loader.specs import ORDERS, errors, loaded, valid, write


def monitor(name):
    return ORDERS.replace("orders", name)


def test_scalars_stay_what_was_typed():
    (document,), _ = parse(b"on: [no, 010, '12:30', 12:30, 1e3, 1.50, 2026-01-01, ~, 'null']", "a")
    assert document == {
        "on": ["no", "010", "12:30", "12:30", "1e3", "1.50", "2026-01-01", None, "null"]
    }


def test_anchors_and_merge_keys_work_and_keep_their_lines(tmp_path):
    desired = valid(
        tmp_path,
        """
        x-daily: &daily
          time_series: {timestamp_col: at, granularities: 1d}
          owner: first
        x-quiet: &quiet {paused: yes, owner: second, retries: 7}
        monitors:
          a: {table_name: a, retries: 010, <<: [*daily, *quiet]}
        """,
    )
    spec = desired.monitors["a"]
    assert (spec.owner, spec.paused, spec.retries) == ("first", True, 10)
    assert desired.origins["monitor", "a"].place_of(("time_series", "timestamp_col")) == (
        "a.yaml",
        2,
    )


def test_every_spec_file_at_any_depth_and_nothing_else(tmp_path):
    desired = valid(
        tmp_path,
        {
            "a.yaml": f"{monitor('a')}---\n---\n{monitor('b')}",
            "deep/er/c.YML": monitor("c"),
            "d.json": json.dumps({"monitors": {"d": {"table_name": "d", "snapshot": {}}}}),
            "commented.yaml": "# monitors: {}",
            ".hidden.yaml": "[",
            ".git/x.yaml": "[",
            "a.yaml~": "[",
            "lake/t/_delta_log/0.json": "[",
        },
    )
    assert list(desired.monitors) == ["a", "b", "c", "d"]


def test_a_config_map_and_a_link_loop_give_each_file_once(tmp_path):
    write(tmp_path, {"..2026/a.yaml": ORDERS})
    (tmp_path / "..data").symlink_to("..2026")
    (tmp_path / "a.yaml").symlink_to("..data/a.yaml")
    (tmp_path / "loop").symlink_to(".")
    assert list(valid(tmp_path, {}).monitors) == ["orders"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows(tmp_path, encoding):
    text = "monitors:\r\n  café:\r\n    table_name: my lake/é\r\n    snapshot:\r\n"
    desired = valid(tmp_path, {"a.yaml": text.encode(encoding)})
    assert desired.monitors["café"].table_name == "my lake/é"


@pytest.mark.parametrize("layout", [{"indent": "\t"}, {"separators": (",", ":")}])
def test_json_as_programs_write_it(tmp_path, layout):
    fields = {"table_name": "a/b", "snapshot": {}, "owner": "🦆 \\ud83e\\udd86", "schedule": None}
    text = json.dumps({"$schema": "x", "monitors": {"a": fields}}, **layout).replace("/", "\\/")
    assert valid(tmp_path, {"a.json": text.encode()}).monitors["a"].owner == fields["owner"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "a.yaml: This file is empty"),
        (b"\n \n", "a.yaml: This file is empty"),
        (b"a: 1\nb: caf\xe9 au lait\n", "a.yaml:2: This is not UTF-8"),
        (b"monitors:\n\ta: 1\n", "spaces, not tabs"),
        (b"a: 1\n<<<<<<< HEAD\nb: 1\n=======\n", "merge conflict"),
        (b"```yaml\nmonitors:\n```\n", "Markdown code fence"),
        ("a:\n  b:\u00a0c\n  d: e\n".encode(), "no-break space"),
        ("variables:\n  a:\u00a0b\n".encode(), "plain space after each colon"),
        (b"rules:\n  - expect: > 0\n", "in quotes"),
        (b"expect: != 0\n", "in quotes"),
        (b"cron: * * * * * ?\n", "in quotes"),
        (b"a: {url: ${env:URL}}\n", "in quotes"),
        (b"a: {{current_df}}\n", "in quotes"),
        (b'regex: "\\d+"\n', "single quotes"),
        (b"a: &a [*a]\n", "No finished anchor"),
        (b"a: {<<: text}\n", "merges a mapping"),
        (b"a: !!python/object/apply:os.getcwd []\n", "as a tag"),
        (b"- monitors\n", "not a list"),
        (b"x-a: 1\nx-b: 2\nx-a: 3\n", "a.yaml:3: The key 'x-a' is already on line 1"),
    ],
)
def test_a_broken_file_is_named_with_the_cause_and_the_rest_loads(tmp_path, content, expected):
    desired = loaded(tmp_path, {"a.yaml": content, "b.yaml": ORDERS})
    (error,) = desired.errors
    assert expected in str(error)
    assert error.file == "a.yaml"
    assert (list(desired.monitors), desired.broken_files) == (["orders"], {"a.yaml"})


def test_what_cannot_be_read_is_an_error_and_no_absence(tmp_path):
    (tmp_path / "dangling.yaml").symlink_to("gone")
    os.mkfifo(tmp_path / "pipe.yaml")
    assert errors(tmp_path, {}) == [
        "dangling.yaml: This file cannot be read: No such file or directory.",
        "pipe.yaml: This is not a regular file.",
    ]
    assert "does not exist" in load(tmp_path / "missing").errors[0].message
