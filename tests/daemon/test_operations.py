"""Probes, logs, the audit log and pruning."""

import json
import logging
import threading

import pytest
from fastapi.testclient import TestClient

from reconciler.daemon import duties, logs
from reconciler.daemon.loops import Loop
from reconciler.server import health
from reconciler.server.application import create_app
from reconciler.store.database import StateError
from tests.cli.running import invoke
from tests.daemons import until
from tests.turns import HOOK, NO_NULLS, declare_channels


@pytest.fixture
def vitals():
    return health.Health()


@pytest.fixture
def probes(project, vitals):
    app = create_app(project.api, vitals, admin_token="for-tests")
    return TestClient(app, headers={"Authorization": "Bearer for-tests"})


def test_healthz_fails_while_a_loop_is_stuck(probes, vitals):
    released = threading.Event()
    loop = Loop("runs", released.wait, vitals, pause=0.01, patience=0.2)
    loop.start()
    until(lambda: probes.get("/healthz").json() == {"status": "stuck", "loops": ["runs"]})
    assert probes.get("/healthz").status_code == 503
    released.set()
    until(lambda: probes.get("/healthz").status_code == 200)
    loop.stop()


def test_without_its_state_a_daemon_is_alive_but_not_ready(project, probes, vitals, monkeypatch):
    def unreachable():
        raise StateError("The state is down.")

    assert probes.get("/readyz").status_code == 503
    vitals.ready = True
    assert probes.get("/readyz").status_code == 200
    monkeypatch.setattr(project.api.database, "read", unreachable)
    assert [probes.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    assert "reconciler_state_up 0.0" in probes.get("/metrics").text


@pytest.mark.parametrize("log_format", ["json", "text"])
def test_an_event_is_one_line_that_quotes_no_foreign_error(log_format, capsys, monkeypatch):
    logger = logging.getLogger("reconciler")
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(logger, name, getattr(logger, name))
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    logs.configure(log_format)
    logger.error("two\nlines", exc_info=KeyError("hunter2"), extra={"monitor": "orders"})
    (line,) = capsys.readouterr().err.splitlines()
    assert "KeyError" in line
    assert "hunter2" not in line
    assert json.loads(line)["monitor"] if log_format == "json" else "monitor=orders" in line


def test_the_audit_log_tells_the_whole_story(project, webhook, clock):
    clock.set("2030-01-01T00:00Z")
    project.write("orders", {"id": [1, None]})
    declare_channels(project, hook=webhook.url)
    project.monitor("orders", rules=[NO_NULLS], notifications={"on_alert": HOOK})
    clock.advance("1 day")
    project.refresh("orders")
    clock.advance("1 day")
    invoke(project, "silence", "orders", "--for", "1h", "--reason", "x", RECONCILER_ACTOR="robot")

    def story(*filters):
        entries = invoke(project, "audit", *filters, "--json").json
        return [f"{each['kind']} {each['action']}" for each in reversed(entries)]

    refresh = ["refresh started", "alert opened", "refresh succeeded", "delivery sent"]
    assert story("orders") == ["monitor create", *refresh, "silence created"]
    assert story("--action", "create") == ["channel create", "monitor create"]
    assert story("--kind", "alert") == ["alert opened"]
    assert story("--actor", "robot") == story("--since", "2 hours") == ["silence created"]
    assert story("--since", "2030-01-02", "--until", "2030-01-03") == refresh
    assert "For older entries, add --before" in invoke(project, "audit", "--limit", 2).err


def test_old_runs_are_pruned_and_the_audit_log_is_kept(project_on_each_state, clock, monkeypatch):
    project = project_on_each_state
    monkeypatch.setattr(duties, "KEEP_RUNS_AT_LEAST", 2)
    monkeypatch.setattr(duties, "KEEP_RUNS_AT_MOST", 4)
    project.write("orders", {"id": [1, None]})
    project.monitor("orders", rules=[NO_NULLS], output_schema_name=str(project.lake / "out"))
    project.api.refresh("orders", wait=False)
    project.refresh("orders")
    for _ in range(4):
        project.api.cancel_refresh(project.api.refresh("orders", wait=False)[0].refresh_id)
    story = project.api.audit()

    def kept():
        duties.prune(project.api)
        return [each.refresh_id for each in project.api.refreshes("orders")]

    assert kept() == [6, 5, 4, 3, 1]
    clock.advance("100 days")
    assert kept() == [6, 5, 1]
    assert project.api.audit() == story
    assert len(project.api.alerts()) == 1
