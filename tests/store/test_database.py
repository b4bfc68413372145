import pickle
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import pytest
from sqlalchemy import text

from reconciler.app.workspace import Workspace
from reconciler.model.errors import NotFoundError, ReconcilerError
from reconciler.planning.stored import Manager, MonitorStatus
from reconciler.store import audit, ledger, monitors
from reconciler.store.audit import AuditFilter
from reconciler.store.database import Database, StateError


def create(session, name):
    monitors.create(
        session, name=name, document="{}", managed_by=Manager.SPECS, fed_by=[], folder=name
    )


def add_monitor(database, name):
    with database.transaction() as session:
        create(session, name)
        return monitors.get(session, name)


def test_a_failed_transaction_leaves_nothing(database):
    with pytest.raises(ZeroDivisionError), database.transaction() as session:
        create(session, "orders")
        raise ZeroDivisionError
    with database.read() as session:
        assert monitors.all_monitors(session) == []


def test_a_read_sees_one_moment_and_does_not_hold_up_a_writer(database):
    with database.read() as session:
        assert monitors.all_monitors(session) == []
        add_monitor(database, "orders")
        assert monitors.all_monitors(session) == []


def test_writers_that_read_first_lose_no_update(database):
    def count_up(_):
        with database.transaction() as session:
            found = ledger.read(session, lock=True)
            ledger.write(session, replace(found, serial=found.serial + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_up, range(20)))
    with database.read() as session:
        assert ledger.read(session).serial == 20


def test_times_come_back_in_utc(database):
    tokyo = datetime(2026, 3, 1, 9, 0, 0, 123456, timezone(timedelta(hours=9)))
    with database.transaction() as session:
        ledger.write(session, replace(ledger.read(session), applied_at=tokyo))
    with database.read() as session:
        assert ledger.read(session).applied_at.isoformat() == "2026-03-01T00:00:00.123456+00:00"


def test_the_id_of_a_deleted_monitor_is_not_used_again(database):
    first = add_monitor(database, "orders")
    with database.transaction() as session:
        monitors.remove(session, first.id)
    assert add_monitor(database, "orders").id > first.id


def test_a_run_of_an_older_version_does_not_set_the_status(database):
    old = add_monitor(database, "orders")
    with database.transaction() as session:
        monitors.change(session, old.id, recompute=True)
        monitors.set_status(session, old, MonitorStatus.ERROR)
        new = monitors.by_id(session, old.id)
        assert (new.monitor_version, new.status) == (1, "PENDING")
        monitors.set_status(session, new, MonitorStatus.ACTIVE)
        assert monitors.by_id(session, old.id, lock=True).status == "ACTIVE"


def test_a_misspelt_monitor_gets_a_suggestion(database):
    add_monitor(database, "orders")
    with database.read() as session, pytest.raises(NotFoundError, match="Did you mean 'orders'"):
        monitors.get(session, "ordres")


def test_a_spec_from_a_newer_release_is_refused_clearly(database):
    monitor = replace(add_monitor(database, "orders"), document='{"table_name": "t", "new": 1}')
    with pytest.raises(ReconcilerError, match=r"monitor 'orders' cannot be read .* upgrade"):
        _ = monitor.spec


def test_audit_entries_are_filtered_and_paged_newest_first(database):
    with database.transaction() as session:
        for number in range(6):
            audit.record(
                session,
                actor="ci" if number < 2 else "daemon",
                kind="refresh" if number % 2 else "monitor",
                action=("create", "queued", "update", "started", "delete", "failed")[number],
                name="orders" if number % 3 else "refunds",
                summary="a\0b",
                details={"value": float("nan")},
            )

    def steps(limit=10, **wanted):
        with database.read() as session:
            found = audit.entries(session, AuditFilter(**wanted), limit)
        assert all(entry.details == {"value": "NaN"} for entry in found)
        return [entry.id - 1 for entry in found]

    assert steps(limit=2) == [5, 4]
    assert steps(limit=2, before=5) == [3, 2]
    assert steps(names=["refunds"]) == [3, 0]
    assert steps(kind="refresh", actor="daemon") == [5, 3]
    assert steps(action="queued") == [1]
    assert steps(since=datetime.now(UTC)) == []
    assert len(steps(until=datetime.now(UTC))) == 6


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ({"kind": "monitors"}, "no kind 'monitors'. Did you mean 'monitor'"),
        ({"kind": "xyz"}, "Choose from: alert, catalog"),
        ({"action": "faild"}, "no action 'faild'. Did you mean 'failed'"),
        ({"kind": "monitor", "action": "created"}, "Did you mean 'create'"),
        ({"since": datetime(2026, 1, 1)}, "need a time zone"),
    ],
)
def test_an_audit_filter_that_nothing_can_match_is_an_error(wanted, message):
    with pytest.raises(ReconcilerError, match=message):
        AuditFilter(**wanted)


def test_a_home_may_look_like_a_connection_string(tmp_path):
    with Workspace(home=tmp_path / "env=prod") as workspace:
        assert workspace.database.path == tmp_path / "env=prod/state.db"


def test_callback_modules_may_be_given_as_one_text():
    assert Workspace(callback_modules="acme, ops").callback_modules == ("acme", "ops")


def test_sqlite_is_private_and_in_wal_mode(tmp_path):
    database = Database(str(tmp_path / "odd name?#%.db"))
    with database.read() as session:
        assert session.exec(text("PRAGMA journal_mode")).scalar() == "wal"
        assert session.exec(text("PRAGMA foreign_keys")).scalar() == 1
    assert (tmp_path / "odd name?#%.db").stat().st_mode & 0o077 == 0


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    file = tmp_path / "notes.txt"
    file.write_text("not a database, but worth keeping" * 10)
    with pytest.raises(StateError, match=r"notes\.txt: file is not a database"):
        Database(str(file))
    assert file.read_text().startswith("not a database")


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("mysql://user:hunter2@127.0.0.1/db", "SQLite or PostgreSQL"),
        ("sqlite://", "needs a file"),
        ("postgresql://user:hunter2@127.0.0.1:port/db", "not a valid database URL"),
        ("postgres://user:hunter2@127.0.0.1:{port}/db", "Cannot use the state"),
        ("postgresql://user@127.0.0.1:{port}/db?password=hunter2", "Cannot use the state"),
        ("postgresql://user:x@hunter2@127.0.0.1:{port}/db", "%40"),
        ("host=127.0.0.1 password=hunter2", "not a valid database URL"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(url, message):
    with socket.socket() as not_listening, pytest.raises(StateError, match=message) as raised:
        not_listening.bind(("127.0.0.1", 0))
        Database(url.format(port=not_listening.getsockname()[1]))
    assert "hunter2" not in str(raised.value)


def test_a_workspace_can_be_sent_to_another_process(tmp_path):
    workspace = Workspace(home=tmp_path / "home", actor="ci")
    add_monitor(workspace.database, "orders")
    with pickle.loads(pickle.dumps(workspace)) as copy, copy.database.read() as session:
        assert (copy.actor, monitors.get(session, "orders").name) == ("ci", "orders")


def test_results_of_a_misspelt_rule_are_an_error_and_those_of_a_removed_one_are_not(project):
    project.write("orders", {"id": [1]})
    project.monitor("orders", rules=[{"name": "old", "metric": "null_count", "column": "id"}])
    project.refresh("orders")
    project.monitor("orders", rules=[{"name": "has_id", "metric": "null_count", "column": "id"}])

    assert project.api.rule_results("orders", "has_id") == []
    assert len(project.api.rule_results("orders", "old")) == 1
    assert project.api.rule_results("orders", "old", offset=1) == []
    with pytest.raises(ReconcilerError, match=r"no rule named 'hasid'\. Did you mean 'has_id'"):
        project.api.rule_results("orders", "hasid")
