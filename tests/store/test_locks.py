import subprocess
import sys

import pytest

from reconciler.model.errors import ConflictError
from reconciler.store import locks
from reconciler.store.database import Database
from tests.daemons import until

HOLDER = """
import sys
from reconciler.store import database, locks
lock = locks.try_monitor(database.Database(sys.argv[1]), 1)
print(bool(lock), flush=True)
sys.stdin.read()
"""


def test_a_lock_has_one_holder_even_within_a_process(database):
    with locks.hold(database, "apply"):
        with pytest.raises(ConflictError, match="lock on apply"):
            locks.hold(database, "apply", 0)
        locks.hold(database, "another", 0).release()
    locks.hold(database, "apply", 0).release()


def test_a_lock_dies_with_its_process(database, state_url):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, state_url], **pipes) as holder:
        assert holder.stdout.readline() == b"True\n"
        assert locks.try_monitor(database, 1) is None
        holder.kill()
    until(lambda: locks.try_monitor(database, 1)).release()


def test_a_holder_can_find_out_that_its_connection_is_gone(postgres_url):
    database = Database(postgres_url)
    lock = locks.hold(database, "the specs")
    assert lock.still_held()
    with database.engine.connect() as connection:
        connection.exec_driver_sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
    until(lambda: not lock.still_held())
    assert not lock.still_held()
    lock.release()
    locks.hold(database, "the specs", 60).release()
    database.close()
