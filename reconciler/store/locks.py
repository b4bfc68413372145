"""Locks that die with their process: a file lock with SQLite, an advisory lock with PostgreSQL.

So nobody ever has to break one, and a free lock proves that its last holder is gone.
"""

import hashlib
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import exc, text

from reconciler.model.errors import ConflictError
from reconciler.store.database import Database, StateError

POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Lock:
    """A held lock. Any thread may release it, once."""

    release: Callable[[], None]
    #: An advisory lock goes with its connection, and only asking finds that out.
    still_held: Callable[[], bool] = lambda: True

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_error: object) -> None:
        self.release()


def of_monitor(monitor_id: int) -> str:
    return f"monitor {monitor_id}"


def try_monitor(database: Database, monitor_id: int) -> Lock | None:
    """The right to run the monitor, or None if somebody else has it."""
    return try_named(database, of_monitor(monitor_id))


def hold(database: Database, name: str, timeout: float = math.inf) -> Lock:
    """Wait for the lock. Raises `ConflictError` if it is still taken after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (lock := try_named(database, name)):
        if time.monotonic() >= deadline:
            raise ConflictError(f"Another process holds the lock on {name}.")
        time.sleep(POLL_SECONDS)
    return lock


def try_named(database: Database, name: str) -> Lock | None:
    key = hashlib.sha256(name.encode()).digest()[:8]
    if database.path is None:
        return _try_advisory(database, int.from_bytes(key, signed=True))
    # Beside the state and not in the home, since processes with different homes may share it.
    return _try_file(Path(f"{database.path.resolve()}.locks", key.hex()))


def _try_file(path: Path) -> Lock | None:
    from filelock import FileLock, Timeout

    lock = FileLock(path, thread_local=False, blocking=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except Timeout:
        return None
    except OSError as error:
        raise StateError(f"Cannot take a lock in {path.parent}: {error.strerror}") from None
    return Lock(lock.release)


def _try_advisory(database: Database, key: int) -> Lock | None:
    def release() -> None:
        # If the connection is broken, the lock has gone with it.
        with connection, suppress(exc.SQLAlchemyError):
            connection.execute(text("SELECT pg_advisory_unlock(:key)"), {"key": key})

    def still_held() -> bool:
        with suppress(exc.SQLAlchemyError):
            return not connection.invalidated and bool(connection.scalar(text("SELECT true")))
        return False

    with database.explained():
        connection = database.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        held = False
        try:
            held = bool(connection.scalar(text("SELECT pg_try_advisory_lock(:key)"), {"key": key}))
        finally:
            if not held:
                connection.close()
    return Lock(release, still_held) if held else None
