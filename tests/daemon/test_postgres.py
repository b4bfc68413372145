"""Daemons that share a PostgreSQL state."""

import os
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from tests.daemons import Daemon, hanging, has_ended, reaches, until, worker_of
from tests.turns import HOOK, NO_NULLS, cron, declare_channels

SCRIPT = Path(__file__).parents[2] / ".ci" / "postgres"


def declare(project, name, **fields):
    project.write(name, {"id": [1, 2]})
    project.declare(name, output_schema_name=str(project.lake / "out"), **fields)


def test_of_two_daemons_one_is_killed_mid_run(project, postgres_url, clock, monkeypatch):
    monkeypatch.setenv("RECONCILER_STATE", postgres_url)
    clock.set("2030-01-01T00:10Z")
    names = ("orders", "users")
    for name in names:
        declare(project, name, snapshot={}, schedule=cron("0 0 * * * ?"), retries=0)

    def completed(name):
        runs = [each for each in project.api.refreshes(name) if each.state == "SUCCESS"]
        return sorted(each.scheduled_at.hour for each in runs if each.trigger == "SCHEDULE")

    def fire(hour):
        clock.advance("1 hour")
        until(lambda: all(hour in completed(name) for name in names))

    with ExitStack() as running:
        running.callback(project.api.close)
        daemons = [running.enter_context(Daemon(project, **clock.environment)) for _ in range(2)]
        until(lambda: [each.status[-6:] for each in project.api.list()] == ["ACTIVE"] * 2)
        fire(1)

        # A file that no run has read yet.
        project.write("orders", {"id": [3]}, mode="overwrite")
        project.table("orders").vacuum(0, dry_run=False, enforce_retention_duration=False)
        with hanging(project, "orders"):
            clock.advance("1 hour")
            stuck = until(
                lambda: (run := project.api.refreshes("orders")[0]).state == "RUNNING" and run
            )
            until(lambda: 2 in completed("users"))
            worker = worker_of(project, stuck)
            survivor, victim = sorted(daemons, key=lambda each: each.process.pid == worker.ppid())
            # So that it takes over only when the table can be read again.
            paused = psutil.Process(survivor.process.pid)
            paused.suspend()
            victim.kill()
            until(lambda: has_ended(worker))
        paused.resume()
        survivor.until(lambda: 2 in completed("orders"))
        fire(3)

        assert [completed(name) for name in names] == [[1, 2, 3]] * 2
        assert project.api.get_refresh(stuck.refresh_id).state == "FAILED"
        declare(project, "refunds", rules=[NO_NULLS])
        survivor.until(lambda: project.api.show("refunds"))


class OwnServer:
    def __init__(self, folder):
        self._data = f"{folder}/data"
        self._environment = os.environ | {"RECONCILER_TEST_POSTGRES_DIR": folder}
        self.url = self.script().strip()

    def script(self, *arguments):
        return subprocess.check_output([SCRIPT, *arguments], env=self._environment, text=True)

    def crash(self):
        """One backend is killed, so the server drops every connection and recovers from its log."""
        server = psutil.Process(int(Path(self._data, "postmaster.pid").read_text().split()[0]))
        before = server.children()
        next(each for each in before if "checkpointer" in " ".join(each.cmdline())).kill()
        until(lambda: all(map(has_ended, before)))


@pytest.fixture
def own_server():
    if not os.environ.get("RECONCILER_TEST_POSTGRES"):
        pytest.skip("RECONCILER_TEST_POSTGRES is not set")
    # Not under pytest's folder, which the server's user may not enter.
    server = OwnServer(tempfile.mkdtemp(prefix="reconciler-postgres-"))
    yield server
    server.script("stop")


def test_a_daemon_rides_out_a_restart_of_the_server(project, own_server, webhook, monkeypatch):
    monkeypatch.setenv("RECONCILER_STATE", own_server.url)
    declare_channels(project, hook=webhook.url)
    declare(project, "orders", rules=[NO_NULLS], notifications={"on_alert": HOOK})
    declare(project, "stuck", snapshot={})
    with hanging(project, "stuck"), Daemon(project, workers=2) as daemon, project.api:
        stuck = daemon.until(lambda: project.api.refreshes("stuck"))[0]
        worker = worker_of(project, daemon.until(reaches(project, stuck.refresh_id, "RUNNING")))
        daemon.until(lambda: project.api.show("orders").status.endswith("ACTIVE"))

        own_server.crash()
        project.write("orders", {"id": [3, None]})
        assert daemon.get("/healthz").ok
        daemon.until(lambda: webhook.titles == ["[RED] orders: null_count_id"])

        project.api.cancel_refresh(stuck.refresh_id)
        declare(project, "users", rules=[NO_NULLS])
        daemon.until(lambda: project.api.show("users").status.endswith("ACTIVE"))
        daemon.until(lambda: has_ended(worker))
        assert daemon.get("/readyz").ok
        assert daemon.stop() == 0
    assert own_server.url.split(":")[2].partition("@")[0] not in daemon.log
