"""`check --server` gives the output and the exit code of a local check."""

import socket
from types import SimpleNamespace

import pytest

from reconciler.cli import remote as client
from tests.api.sites import ADMIN_TOKEN, new_table
from tests.cli.running import invoke
from tests.project import Project

SQL = "SELECT amount FROM main.sales.gated"  # many rows, where one is due
RULES = [
    {"name": "passes", "metric": "avg", "column": "amount", "expect": "> 1"},
    {"name": "blocks", "metric": "null_count", "column": "id"},
    {"name": "errs", "metric": "custom_sql", "sql": SQL, "expect": "> 0"},
]
AT = ("--at", "2030-03-01T00:05")


@pytest.fixture(scope="module")
def gated(live):
    table = new_table(live.project, "gated")
    live.project.declare("gated", table_name=table, rules=RULES, paused=True, timezone="Asia/Tokyo")
    live.until(lambda: live.project.api.show("gated"))
    return live


@pytest.fixture
def remotely(gated, tmp_path):
    """From a machine that has no specs, no state and no table."""

    def run(*arguments, server=gated.url, token=ADMIN_TOKEN):
        environment = {"RECONCILER_TOKEN": token, "no_proxy": "127.0.0.1"}
        return invoke(Project(tmp_path), "check", *arguments, "--server", server, **environment)

    yield run
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["gated", "--rule", "passes"], 0),
        (["gated", "--samples", 3, *AT], 2),
        (["gated", "--dry-run", *AT], 2),
        (["gated", "--rule", "pases"], 1),
        (["gated", "--rule", "errs"], 1),
        (["gatted"], 1),
    ],
)
def test_the_output_is_that_of_a_local_check(gated, remotely, arguments, code):
    remote = remotely(*arguments)
    assert remote.code == code, remote
    assert remote == invoke(gated.project, "check", *arguments)


def test_so_is_the_json(gated, remotely):
    arguments = ("gated", "--json", "--samples", 3, *AT)
    remote, local = remotely(*arguments).json, invoke(gated.project, "check", *arguments).json
    for result in (*remote["results"], *local["results"]):
        del result["judged_at"]
    assert remote == local
    assert remote["results"][0]["at"] == "2030-02-28T15:05:00Z"


def test_whatever_keeps_it_from_a_verdict_is_an_error(gated, remotely):
    viewer = gated.project.api.create_token("gate-viewer").token
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        for options, cause in [
            ({"token": ""}, "Set RECONCILER_TOKEN"),
            ({"token": "wrong"}, "valid token"),
            ({"token": viewer}, "role operator"),
            ({"server": "localhost:8080"}, "http://HOST:PORT"),
            ({"server": f"http://127.0.0.1:{unserved.getsockname()[1]}"}, "Connection refused"),
        ]:
            outcome = remotely("gated", **options)
            assert (outcome.code, outcome.out, cause in outcome.err) == (1, "", True), outcome


def test_a_page_in_place_of_a_verdict_is_no_pass(remotely, webhook):
    outcome = remotely("gated", server=f"http://{webhook.address}")
    assert (outcome.code, "not with a check" in outcome.err) == (1, True)


@pytest.mark.parametrize(
    ("retry_after", "code", "waited"),
    [(["2", "86400", "soon"], 0, [2, 60, 5]), (["1"] * 13, 1, [1] * 12)],
)
def test_a_busy_daemon_is_asked_again_but_not_for_ever(
    remotely, webhook, monkeypatch, retry_after, code, waited
):
    waits = []
    monkeypatch.setattr(client, "time", SimpleNamespace(sleep=waits.append))
    webhook.answer = remotely("gated", "--rule", "passes", "--json").json
    webhook.retry_after = list(retry_after)
    outcome = remotely("gated", server=f"http://{webhook.address}")
    assert (outcome.code, waits) == (code, waited), outcome
    assert ("Too busy." in outcome.err) == bool(code)
