"""Specs past a limit are refused by a process that has little memory and processor time."""

import resource
import subprocess

import pytest

from reconciler.loader import files
from tests.loader.specs import ORDERS, loaded, write
from tests.project import COMMAND

MAX_MEMORY = 512 << 20
MAX_PROCESSOR_SECONDS = 20


def aliases(levels):
    """Anchors, of which the last, `*all`, holds nine to that power values."""
    lines = [f"x-{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(levels)]
    return "\n".join(["x-0: &a0 [x]", *lines, f"x-all: &all [*a{levels}]\n"])


def monitors(count, fields=""):
    lines = (f"  m{n}: {{table_name: t/{n}, snapshot: {{}}, {fields}}}\n" for n in range(count))
    return "monitors:\n" + "".join(lines)


LONG_TEXT = f"x-a: &a {'x' * 100_000}\n"
NESTED_ALIASES = "x-0: &a0 []\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40))
NINEFOLD_VARIABLES = {f"v{n}": f"${{var.v{n + 1}}}" * 9 for n in range(9)} | {"v9": "x" * 10_000}
RULES = [{"name": f"r{n}", "metric": "null_count", "column": "a"} for n in range(2_000)]

PAST_A_LIMIT = {
    "file size": ("16 MiB", "#" * (files.MAX_FILE_BYTES + 1)),
    "text": ("100,000 characters", f"x-a: {'x' * 100_001}"),
    "nesting": ("32 levels", "x-a: " + "[" * 100_000),
    "nesting by alias": ("32 levels", NESTED_ALIASES),
    "aliases": ("1,000,000 values", aliases(12)),
    "aliases of text": ("1,000,000 values", f"{LONG_TEXT}x-b: [{'*a, ' * 10_000}]"),
    "variables": (
        "2,000,000 values",
        f"variables: {NINEFOLD_VARIABLES}\n" + monitors(1, "owner: '${var.v0}'"),
    ),
    "defaults": ("2,000,000 values", f"{LONG_TEXT}defaults: {{owner: *a}}\n{monitors(10_000)}"),
    "rule sets": (
        "2,000,000 values",
        f"rule_sets: {{all: {RULES}}}\n{monitors(10_000, 'rule_sets: all')}",
    ),
}


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_PROCESSOR_SECONDS, MAX_PROCESSOR_SECONDS))


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_specs_past_a_limit_get_one_short_refusal(tmp_path, case):
    limit, content = PAST_A_LIMIT[case]
    write(tmp_path, {"a.yaml": content.encode()})
    command = [COMMAND, "validate", "--specs", tmp_path]
    outcome = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert outcome.returncode == 1
    refusal, total = outcome.stderr.splitlines()
    assert refusal.startswith("Error: a.yaml") and f"limit of {limit}" in refusal
    assert total == "The specs have 1 error."


def test_a_long_expression_with_a_quote_left_open_is_read_within_the_cap(tmp_path):
    unclosed = "\\'" * 49_000
    write(tmp_path, {"a.yaml": monitors(1, f"slicing_exprs: [({unclosed}, b]")})
    command = [COMMAND, "validate", "--specs", tmp_path]
    outcome = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert "lacks a ')'" in outcome.stderr


def test_files_within_their_limits_count_together(tmp_path, monkeypatch):
    monkeypatch.setattr("reconciler.loader.allowance.MAX_VALUES_IN_ALL", 2_000)
    texts = {
        f"{n}.yaml": f"{aliases(3)}monitors: {{m{n}: {{table_name: t/{n}, owner: *all}}}}"
        for n in range(3)
    }
    desired = loaded(tmp_path, texts)
    assert "limit of 2,000 values" in desired.errors[-1].message
    assert not desired.monitors and files.WHOLE_DIRECTORY in desired.broken_files


def test_too_many_files_load_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILES", 2)
    desired = loaded(tmp_path, {f"{name}.yaml": ORDERS.replace("orders", name) for name in "abc"})
    assert "limit of 2 spec files" in desired.errors[0].message
    assert not desired.monitors
