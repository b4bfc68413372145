"""What all commands share, and the commands that only look."""

import json
from datetime import UTC, datetime

import click
import pytest

from reconciler.cli import main, output
from tests.cli.running import invoke
from tests.plans.specs import LOCKED_CATALOG, applied, snapshot, write

COMMANDS = [name for group in main.COMMANDS.values() for name in group]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_in_its_help(project, name):
    command = main.cli.get_command(click.Context(main.cli), name)
    for words in [[name], *([name, inner] for inner in getattr(command, "commands", ()))]:
        outcome = invoke(project, *words, "--help")
        assert outcome.code == 0
        assert f"reconciler {name}" in outcome.out.partition("Example")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["plna"], "Did you mean 'plan'?"),
        (["plan", "--nope"], "No such option"),
        (["show"], "Missing argument"),
        (["show", "nope"], "no monitor named 'nope'"),
        (["plan", "--var", "lake"], "NAME=VALUE"),
        (["plan", "--json", "--markdown"], "not both"),
        (["plan", "--backtest", "soon"], "backtest"),
        (["plan", "--backtest", "1 day", "--offline"], "offline"),
        (["apply", "absent.json"], "Cannot read the plan"),
        (["audit", "--since", "whenever"], "a duration"),
        (["audit", "--since", "0001-01-01T00:00+05:00"], "a duration"),
        (["list", "--state", "mysql://127.0.0.1/db"], "SQLite or PostgreSQL"),
    ],
)
def test_every_error_exits_with_one(project, arguments, message):
    outcome = invoke(project, *arguments)
    assert (outcome.code, outcome.out) == (1, "")
    assert message in outcome.err and "fault in reconciler" not in outcome.err


def test_a_fault_shows_no_traceback_unless_asked(project, monkeypatch):
    monkeypatch.setattr("reconciler.app.inventory.list_monitors", lambda _: 1 / 0)
    outcome = invoke(project, "list")
    assert outcome.code == 1 and outcome.err.startswith("Error: ZeroDivisionError")
    with pytest.raises(ZeroDivisionError):
        invoke(project, "list", RECONCILER_DEBUG="1")


def test_settings_stand_before_or_after_the_command_and_beat_the_environment(project):
    monitor = {"table_name": "${var.a}/${var.b}/${var.c}", "snapshot": {}}
    write(project, variables=dict.fromkeys("abc", "default"), monitors={"m": monitor})
    home, variables = project.root / "other", {"RECONCILER_VAR_a": "no", "RECONCILER_VAR_c": "z"}
    arguments = ["--var", "a=x", "--home", home, "apply", "--auto-approve", "--var", "b=y=1"]
    assert invoke(project, *arguments, **variables).code == 0

    assert invoke(project, "list", "--json").json == []
    assert not project.home.exists()
    assert invoke(project, "show", "m", "--home", home, "--json").json["table_name"] == "x/y=1/z"


def test_list_and_show_need_no_secret(project):
    applied(
        project,
        catalogs={"main": LOCKED_CATALOG},
        monitors={"b": snapshot("t", output_schema_name="main.out"), "a": snapshot("u")},
    )
    first, second = invoke(project, "list", "--json").json
    assert second == invoke(project, "show", "b", "--json").json
    assert (second["status"], second["monitor_version"]) == ("PENDING", 0)
    assert second["drift_metrics_table_name"] == "s3://bucket/out/t_drift_metrics"
    assert first["profile_metrics_table_name"] == f"{project.home}/metrics/a/u_profile_metrics"
    assert invoke(project, "list").out.splitlines()[1].split()[:3] == ["a", "PENDING", "0"]
    assert "output_schema_name: main.out" in invoke(project, "show", "b").out


def test_audit_filters_and_pages(project):
    applied(project, monitors={name: snapshot(name) for name in "abc"})
    applied(project, monitors={name: snapshot(name, owner="me") for name in "ab"})

    def found(*arguments):
        entries = invoke(project, "audit", "--json", *arguments).json
        return [f"{entry['action']} {entry['name']}" for entry in entries]

    assert found("a") == ["update a", "create a"]
    assert found("--action", "delete", "--since", "1 hour ago") == ["delete c"]
    assert found("--until", "2020-01-01") == []
    page = invoke(project, "audit", "--limit", "4")
    assert "owner: its metrics stay valid" in page.out and "--before 3" in page.err
    assert found("--before", "3") == ["create b", "create a"]


def test_the_shell_completes_commands_and_monitors(project):
    applied(project, monitors={"orders": snapshot("a"), "refunds": snapshot("b")})

    def completions(words):
        asked = {"COMP_WORDS": words, "COMP_CWORD": str(len(words.split()) - 1)}
        printed = project.run(_RECONCILER_COMPLETE="bash_complete", **asked).stdout
        return [line.partition(",")[2] for line in printed.split()]

    assert completions("reconciler pl") == ["plan"]
    assert completions("reconciler show or") == ["orders"]


def test_json_is_always_valid(capsys):
    output.print_json({"nan": float("nan"), "at": datetime(2026, 1, 2, tzinfo=UTC), "b": b"\xff"})
    printed = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert printed == {"nan": "NaN", "at": "2026-01-02T00:00:00Z", "b": "ff"}


def test_tables_align_numbers_and_wide_letters(capsys):
    output.print_table(["name", "rows"], [("注文", 1234), ("a\nb", None)])
    assert capsys.readouterr().out == "NAME   ROWS\n注文  1,234\na\\nb      -\n"
