"""The state database: SQLite by default, PostgreSQL when several machines share it."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlmodel import Session

from reconciler.model.errors import ReconcilerError
from reconciler.store.migrations import runner

__all__ = ["Database", "Session", "StateError"]

SQLITE_BUSY_SECONDS = 60
# A host that loses power closes no socket. With these, the other end notices within a minute.
_KEEPALIVES = {"keepalives_idle": "30", "keepalives_interval": "10", "keepalives_count": "3"}
_POSTGRES_DEFAULTS = {"connect_timeout": "10", "tcp_user_timeout": "60000", **_KEEPALIVES}


class StateError(ReconcilerError):
    """The state cannot be reached, read or written."""


class Database:
    """An open state at the present revision. Threads share one; each process opens its own."""

    def __init__(self, address: str | Path) -> None:
        """`address` is a database URL or the path of a SQLite file."""
        url = _parse(address)
        #: The SQLite file, or None with PostgreSQL.
        self.path = None if url.drivername != "sqlite" else Path(url.database or "")
        #: Where the state is, without credentials.
        self.label = str(self.path or url.set(query={}).render_as_string(hide_password=True))
        with self.explained():
            self.engine = _sqlite_engine(self.path) if self.path else _postgres_engine(url)
            runner.bring_up_to_date(self.engine, self.label)
        self._reader = self.engine.execution_options(
            **({"read_only": True} if self.path else {"isolation_level": "REPEATABLE READ"})
        )

    @property
    def shared(self) -> bool:
        """Whether other machines, with homes of their own, may be using this state."""
        return self.path is None

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """Commit on leaving, roll back on an error.

        SQLite admits one writer at a time, so keep it short and never nest two.
        """
        with self._session(self.engine) as session, session.begin():
            yield session

    def read(self) -> AbstractContextManager[Session]:
        """A consistent view, which neither waits for writers nor holds them up."""
        return self._session(self._reader)

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the driver's errors, which quote statements and their values, into ours."""
        try:
            yield
        except exc.IntegrityError:
            raise
        except (exc.DBAPIError, sqlite3.Error) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise StateError(f"Cannot use the state at {self.label}: {cause}") from None

    @contextmanager
    def _session(self, engine: Engine) -> Iterator[Session]:
        with self.explained(), Session(engine, expire_on_commit=False) as session:
            yield session


def _parse(address: str | Path) -> URL:
    if isinstance(address, Path):
        return URL.create("sqlite", database=str(address.expanduser().absolute()))
    # Anything else that was meant as a URL must not become a file with a password in its name.
    if not re.search("=|:/|^sqlite:|^:memory:$", address):
        return _parse(Path(address))
    try:
        url = make_url(address)
    except (exc.ArgumentError, ValueError):
        raise StateError(
            "The state is not a valid database URL. "
            "Write sqlite:///path/state.db or postgresql://user:password@host/database."
        ) from None
    if "@" in (url.host or ""):
        raise StateError("In the state's URL, write each @ of the password as %40.")
    backend = url.get_backend_name()
    if backend in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if backend != "sqlite":
        raise StateError(f"The state must be in SQLite or PostgreSQL, not '{backend}'.")
    if not url.database or url.database == ":memory:":
        raise StateError("A SQLite state needs a file, as in sqlite:///path/state.db.")
    return _parse(Path(url.database))


def _postgres_engine(url: URL) -> Engine:
    url = url.update_query_dict({**_POSTGRES_DEFAULTS, **url.query})
    try:
        # Each held lock keeps a connection, so a cap on the pool would be a cap on locks.
        engine = create_engine(url, pool_pre_ping=True, max_overflow=-1, hide_parameters=True)
    except ImportError:
        raise StateError(
            "A PostgreSQL state needs its driver: pip install 'lakehouse-reconciler[postgres]'."
        ) from None
    event.listen(engine, "connect", _configure_postgres)
    return engine


def _configure_postgres(connection: DBAPIConnection, _pool_entry: object) -> None:
    settings = (f"SET tcp_{name} = {value}" for name, value in _KEEPALIVES.items())
    connection.cursor().execute("; ".join(settings))
    connection.commit()


def _sqlite_engine(path: Path) -> Engine:
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Private, since a secret written literally in a spec is stored as written.
            path.touch(mode=0o600)
    except OSError as error:
        raise StateError(f"Cannot create the state at {path}: {error.strerror}") from None
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": SQLITE_BUSY_SECONDS, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,
    )
    event.listen(engine, "connect", partial(_configure_sqlite, path))
    event.listen(engine, "begin", _begin_sqlite)
    return engine


def _configure_sqlite(path: Path, connection: sqlite3.Connection, _pool_entry: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
        from filelock import FileLock

        # Two processes that switch at once fail with "locked", whatever the busy timeout.
        with FileLock(f"{path}.lock"):
            connection.execute("PRAGMA journal_mode = WAL")


def _begin_sqlite(connection: Connection) -> None:
    # A writer takes the lock at once: one that upgrades later fails where it should wait.
    read_only = connection.get_execution_options().get("read_only")
    connection.exec_driver_sql("BEGIN" if read_only else "BEGIN IMMEDIATE")
