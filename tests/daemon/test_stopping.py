"""A daemon that is stopped or killed leaves no process behind, and loses no run."""

import multiprocessing

from reconciler.daemon import pool
from tests.daemons import Daemon, hanging, has_ended, reaches, until
from tests.turns import HOOK, declare_channels


def test_a_run_outlives_sigterm_and_sigkill(project, webhook):
    project.write("orders", {"id": [1, 2]})
    declare_channels(project, hook=f"{webhook.url}?rto=600")
    project.declare("orders", snapshot={}, retries=0, notifications={"on_execute": HOOK})
    webhook.hang()

    with hanging(project, "orders"):
        with Daemon(project) as daemon:
            daemon.until(lambda: webhook.attempts)
            children = daemon.children()
            # Neither the run nor the message would end by itself.
            assert daemon.stop() == 0
        until(lambda: all(map(has_ended, children)))
        assert [each.state for each in project.api.refreshes("orders")] == ["PENDING"]
        webhook.recover()

        with Daemon(project) as daemon:
            daemon.until(reaches(project, 1, "RUNNING"))
            children = daemon.children()
        until(lambda: all(map(has_ended, children)))

    with Daemon(project) as daemon:
        daemon.until(reaches(project, 2, "SUCCESS"))
        daemon.until(lambda: len({each["key"] for each in webhook.messages}) == 3)
        assert daemon.stop() == 0
        assert daemon.logged("Stopped")
    assert "process ended" in project.api.get_refresh(1).message


def test_a_worker_that_outlives_its_kill_is_not_waited_for(project, monkeypatch, caplog):
    monkeypatch.setattr(pool, "KILL_SECONDS", 0)
    monkeypatch.setattr(pool.log, "handlers", [caplog.handler])
    workers = pool.Pool(project.api, 1, "json")
    others = set(multiprocessing.active_children())
    workers.resize()
    (process,) = set(multiprocessing.active_children()) - others
    kill = process.kill
    monkeypatch.setattr(process, "kill", lambda: None)
    try:
        workers.close()
        assert process.is_alive() and "has not ended" in caplog.text
    finally:
        kill()
        process.join()
