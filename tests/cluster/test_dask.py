"""Refreshes on a real Dask cluster of two worker processes, on loopback."""

import os
import signal
import socket
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from deltalake import DeltaTable
from distributed import Client, LocalCluster, WorkerPlugin

from reconciler import Reconciler
from reconciler.engine import cluster as cluster_module
from reconciler.engine import scanner
from reconciler.engine.rules import sources
from tests.project import Project
from tests.refresh.orders import DAILY, SNAPSHOT, assert_same_metrics, counts, latest, orders

FILES = 20


class Saboteur(WorkerPlugin):
    """Kills one worker, once, while it holds finished results and has more to do."""

    def __init__(self, marker):
        self.marker, self.finished = marker, 0

    def transition(self, key, start, finish, **details):
        self.finished += (start, finish) == ("executing", "memory")
        if self.finished == 3:
            try:
                Path(self.marker).touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            host="127.0.0.1",
            n_workers=2,
            threads_per_worker=1,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def a_task_for_each_file(monkeypatch):
    monkeypatch.setattr(scanner, "TASK_BYTES", 1 << 10)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Every file holds every day, so each window is a merge of all tasks."""
    writer = Project(tmp_path_factory.mktemp("shared"))
    for file in range(FILES):
        writer.write("orders", orders(range(4), each=12, first_id=file * 48))
    return str(writer.lake / "orders")


def monitored(folder, table, address=None, **spec):
    project = Project(folder)
    project.api = Reconciler(specs=project.specs, home=project.home, cluster=address)
    project.monitor("orders", table_name=table, **spec)
    return project


def tasks_run(client):
    by_worker = client.run(lambda dask_worker: dask_worker.state.executed_count)
    return np.array(list(by_worker.values()))


@pytest.mark.parametrize("profile", [DAILY, SNAPSHOT], ids=["series", "snapshot"])
def test_the_metrics_are_those_of_one_process(client, table, tmp_path, profile):
    spec = {**profile, "slicing_exprs": ["region", "amount > 10"], "baseline_table_name": table}
    alone = monitored(tmp_path / "alone", table, **spec)
    spread = monitored(tmp_path / "spread", table, client.scheduler.address, **spec)
    before = tasks_run(client)

    assert spread.refresh("orders").rows_read == alone.refresh("orders").rows_read

    assert (tasks_run(client) > before).all()
    comparable = latest if profile is SNAPSHOT else list
    assert_same_metrics(comparable(spread.profile("orders")), comparable(alone.profile("orders")))
    assert_same_metrics(comparable(spread.drift("orders")), comparable(alone.drift("orders")))


def test_rules_count_on_the_workers(client, table, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "TASK_BYTES", 1)
    rules = [
        {"metric": "failed_rows", "must": "items < 4"},
        {"metric": "sum", "column": "items", "expect": "> 0"},
        {"metric": "distinct_count", "column": "amount", "expect": "> 0"},
    ]
    project = monitored(tmp_path, table, client.scheduler.address, rules=rules)
    rows = pa.table(DeltaTable(table).scan()).to_pydict()
    before = tasks_run(client)

    values = [result.value for result in project.api.check("orders").results]

    assert (tasks_run(client) - before).sum() >= FILES
    amounts = set(rows["amount"]) - {None}
    assert values == [rows["items"].count(4), sum(rows["items"]), len(amounts)]


def test_a_killed_worker_changes_no_result(client, tmp_path):
    """The cells are too large to be exact, so even the order of the merges must stay."""
    writer, rng = Project(tmp_path / "writer"), np.random.default_rng(1)
    for _ in range(FILES):
        rows = orders(range(2), each=600)
        writer.write("orders", rows.append_column("noise", pa.array(rng.normal(size=len(rows)))))
    table, marker = str(writer.lake / "orders"), tmp_path / "killed"
    calm, shaken = (
        monitored(tmp_path / name, table, client.scheduler.address, **DAILY)
        for name in ("calm", "shaken")
    )
    calm.refresh("orders")

    client.register_plugin(Saboteur(str(marker)), name="saboteur")
    shaken.refresh("orders")
    client.wait_for_workers(2)
    client.unregister_worker_plugin("saboteur")

    assert marker.exists()
    assert_same_metrics(shaken.profile("orders"), calm.profile("orders"))
    assert_same_metrics(shaken.drift("orders"), calm.drift("orders"))


def test_progress_is_reported_and_a_cancel_stops_the_work(client, table, tmp_path):
    project, seen = monitored(tmp_path, table, client.scheduler.address, **DAILY), []

    def cancel_at_first_result(name, done, total):
        if done and not seen:
            seen.append((done, total))
            project.api.cancel_refresh(project.api.refreshes(name)[0].refresh_id)

    (refresh,) = project.api.refresh("orders", progress=cancel_at_first_result)

    assert refresh.state == "CANCELED"
    assert seen[0][0] < seen[0][1] == FILES
    assert "no metrics yet" in project.run("metrics", "orders").stderr
    project.refresh("orders")
    assert counts(project.profile("orders")) == dict.fromkeys(range(4), FILES * 12)


def test_a_cluster_with_no_workers_runs_into_the_timeout(table, tmp_path):
    options = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(host="127.0.0.1", n_workers=0, **options) as empty:
        project = monitored(tmp_path, table, empty.scheduler_address, timeout="2 seconds", **DAILY)
        (refresh,) = project.api.refresh("orders")

    assert (refresh.state, refresh.message) == ("FAILED", "It timed out after 2 seconds.")


def test_workers_of_another_version_are_refused(client, table, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "_VERSION", "99.0")
    project = monitored(tmp_path, table, client.scheduler.address, **DAILY)

    (refresh,) = project.api.refresh("orders")

    assert refresh.state == "FAILED"
    assert "this process has 99.0" in refresh.message


def test_a_scheduler_that_does_not_answer_is_named(table, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        (refresh,) = monitored(tmp_path, table, address, **DAILY).api.refresh("orders")

    assert refresh.state == "FAILED"
    assert f"Cannot reach the Dask cluster at {address}" in refresh.message
