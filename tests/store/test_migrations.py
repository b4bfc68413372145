import pkgutil
import subprocess
import sys
from importlib import import_module

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text
from sqlmodel import SQLModel

import reconciler.store
from reconciler.model.errors import ReconcilerError
from reconciler.store.database import Database
from reconciler.store.migrations import runner

OPEN = """
import sys
from reconciler.store import ledger
from reconciler.store.database import Database
print("ready", flush=True)
sys.stdin.read()
with Database(sys.argv[1]).read() as session:
    print(ledger.read(session).lineage, "alembic" in sys.modules)
"""


def open_at_once(url, processes):
    started = [
        subprocess.Popen(
            [sys.executable, "-c", OPEN, url],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for _ in range(processes)
    ]
    assert [process.stdout.readline() for process in started] == ["ready\n"] * processes
    for process in started:
        process.stdin.close()
    printed = [process.stdout.read().split() for process in started]
    assert [process.wait() for process in started] == [0] * processes
    return printed


def test_migrations_build_exactly_the_models(database):
    for module in pkgutil.iter_modules(reconciler.store.__path__):
        import_module(f"reconciler.store.{module.name}")
    with database.engine.connect() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": runner.VERSION_TABLE}
        )
        assert compare_metadata(context, SQLModel.metadata) == []


def test_file_names_give_the_order_that_alembic_follows():
    chain = [script.revision for script in ScriptDirectory(runner.FOLDER).walk_revisions()]
    assert chain[::-1] == runner.revisions()


def test_processes_that_start_at_once_migrate_once(state_url):
    printed = open_at_once(state_url, 3)
    assert len({lineage for lineage, _ in printed}) == 1
    assert sorted(loaded_alembic for _, loaded_alembic in printed) == ["False", "False", "True"]


def test_a_newer_state_is_refused(database, state_url):
    with database.transaction() as session:
        session.exec(text(f"UPDATE {runner.VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(ReconcilerError, match=r"newer release \(revision 9999"):
        Database(state_url)
