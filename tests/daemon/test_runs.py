"""Runs on a real daemon's workers. The tests share one daemon, each with monitors of its own."""

import json

import pytest

from tests.cli.running import invoke
from tests.daemons import Daemon, hanging, has_ended, reaches, worker_of
from tests.project import Project
from tests.sinks import Webhook
from tests.turns import HOOK, declare_channels

pytestmark = pytest.mark.xdist_group("daemon runs")

EVENTS = dict.fromkeys(("on_execute", "on_success", "on_failure", "on_retry", "on_skipped"), HOOK)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="module")
def webhook():
    with Webhook() as sink:
        yield sink


@pytest.fixture(scope="module")
def daemon(project, webhook):
    declare_channels(project, hook=webhook.url)
    with Daemon(project, workers=2, RECONCILER_TOKEN="t" * 40) as running:
        yield running


@pytest.fixture
def start(project, daemon):
    """Declares a monitor on the table of the same name, and waits for its first refresh."""

    def declare(name, state, **fields):
        project.declare(name, snapshot={}, notifications=EVENTS, **fields)
        first = daemon.until(lambda: project.api.refreshes(name))[-1]
        return daemon.until(reaches(project, first.refresh_id, state))

    return declare


def heard(daemon, webhook, name, count):
    def titles():
        return [title for title in webhook.titles if f"{name}:" in title]

    daemon.until(lambda: len(titles()) >= count)
    return titles()


def test_commits_and_requests_run_on_a_reused_worker(project, daemon, webhook, start):
    project.write("busy", {"id": [1, 2]})
    first = start("busy", "SUCCESS", min_interval="0 seconds")
    project.write("busy", {"id": [3]})
    daemon.until(lambda: len(project.api.refreshes("busy")) == 2)
    (queued,) = invoke(project, "refresh", "busy", "--no-wait", "--json").json
    assert queued["state"] == "PENDING"
    last = daemon.until(reaches(project, queued["refresh_id"], "SUCCESS"))

    history = [(each.trigger, each.rows_read) for each in project.api.refreshes("busy")]
    assert history == [("MANUAL", 0), ("DATA_CHANGE", 1), ("DATA_CHANGE", 2)]
    assert worker_of(project, first) == worker_of(project, last)
    assert worker_of(project, last).ppid() == daemon.process.pid
    said = ["busy: refresh started", "busy: refresh succeeded"] * 3
    assert heard(daemon, webhook, "busy", 6) == said


def test_a_stuck_run_delays_no_other_and_can_be_canceled(project, daemon, start):
    project.write("stuck", {"id": [1]})
    project.write("quick", {"id": [1]})
    with hanging(project, "stuck"):
        running = start("stuck", "RUNNING")
        worker = worker_of(project, running)
        (waiting,) = project.api.refresh("stuck", wait=False)
        start("quick", "SUCCESS")

        for each in (waiting, running):
            canceled = invoke(project, "refreshes", "cancel", each.refresh_id, "--json")
            assert canceled.json["state"] == "CANCELED"
        daemon.until(lambda: has_ended(worker))
    history = [(each.state, bool(each.started_at)) for each in project.api.refreshes("stuck")]
    assert history == [("CANCELED", False), ("CANCELED", True)]
    assert "already ended" in invoke(project, "refreshes", "cancel", running.refresh_id).err


def test_a_timeout_is_a_failure_and_frees_the_worker(project, daemon, webhook, start):
    project.write("slow", {"id": [1]})
    with hanging(project, "slow"):
        failed = start("slow", "FAILED", timeout="1 second", retries=0)
        assert failed.message == "It timed out after 1 second."
        daemon.until(lambda: [e for e in daemon.logged("FAILED") if e["monitor"] == "slow"])
    assert heard(daemon, webhook, "slow", 2)[1] == "[FAILING] slow: refresh"


def test_a_killed_worker_fails_one_run_which_is_retried(project, daemon, webhook, start):
    project.write("greedy", {"id": [1, 2, 3]})
    with hanging(project, "greedy"):
        running = start("greedy", "RUNNING", retry_delay="1 second")
        worker = worker_of(project, running)
        worker.suspend()
    worker.kill()
    failed = daemon.until(reaches(project, running.refresh_id, "FAILED"))
    assert "killed by signal 9" in failed.message
    retry = project.api.refreshes("greedy")[0]
    retry = daemon.until(reaches(project, retry.refresh_id, "SUCCESS"))
    assert (retry.attempt, retry.rows_read, retry.scheduled_at) == (2, 3, failed.scheduled_at)
    outcomes = [title.partition("refresh ")[2] for title in heard(daemon, webhook, "greedy", 4)]
    assert outcomes == ["started", "failed and will be retried", "started", "succeeded"]


def test_deleting_a_monitor_stops_its_run(project, daemon, start):
    project.write("stays", {"id": [1]})
    start("stays", "SUCCESS")
    project.write("doomed", {"id": [1]})
    with hanging(project, "doomed"):
        worker = worker_of(project, start("doomed", "RUNNING"))
        (project.specs / "doomed.json").unlink()
        daemon.until(lambda: has_ended(worker))


def test_probes_metrics_and_logs(project, daemon, start):
    from prometheus_client.parser import text_string_to_metric_families

    project.write("counted", {"id": range(1000)})
    refresh = start("counted", "SUCCESS")
    (entry,) = daemon.until(
        lambda: [each for each in daemon.logged("SUCCESS") if each["monitor"] == "counted"]
    )
    assert (entry["refresh_id"], entry["rows_read"]) == (refresh.refresh_id, 1000)
    assert all({"time", "level"} <= json.loads(line).keys() for line in daemon.log.splitlines())
    assert daemon.get("/healthz").json() == daemon.get("/readyz").json() == {"status": "ok"}

    text = daemon.get("/metrics", headers={"Authorization": f"Bearer {'t' * 40}"}).text
    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    monitors = [value for key, value in values.items() if key[0] == "reconciler_monitors"]
    assert sum(monitors) == len(project.api.list())
    assert values["reconciler_refreshes_total", "SUCCESS"] == len(daemon.logged("SUCCESS"))
    assert values["reconciler_rows_read_total",] >= 1000
    assert values["reconciler_state_up",] == 1


def test_an_address_in_use_is_explained(project, daemon):
    refused = project.run("daemon", "--listen", daemon.url)
    assert refused.returncode == 1
    assert "Address already in use. Choose another address" in refused.stderr
