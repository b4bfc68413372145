"""Keep a state at the newest revision.

Revisions are the files `versions/NNNN_topic.py`, whose id is NNNN. So the newest is known from a
directory listing, and Alembic, which is slow to import, loads only when there is work for it.
"""

import threading
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text

from reconciler.model.errors import ReconcilerError

FOLDER = Path(__file__).parent
# Not Alembic's default name, which another application in the same database may be using.
VERSION_TABLE = "reconciler_revision"
_POSTGRES_LOCK = 0x7265636F6E63696C
_ALEMBIC_GLOBALS = threading.Lock()


def revisions() -> list[str]:
    """Every revision that this release knows, oldest first."""
    return sorted(file.name[:4] for file in FOLDER.glob("versions/[0-9][0-9][0-9][0-9]_*.py"))


def bring_up_to_date(engine: Engine, label: str) -> None:
    """Migrate in one transaction. Of processes that start at once, one works and the rest wait."""
    with engine.connect() as connection:
        if _is_current(connection.execution_options(read_only=True), label):
            return
    with _ALEMBIC_GLOBALS, engine.connect() as connection:
        # Closed afterwards, so that the setting below never reaches the pool.
        connection.detach()
        if engine.dialect.name == "sqlite":
            # SQLite alters a table by dropping and making it again, which must not cascade.
            connection.connection.cursor().execute("PRAGMA foreign_keys = OFF")
        with connection.begin():
            if engine.dialect.name == "postgresql":
                connection.execute(text(f"SELECT pg_advisory_xact_lock({_POSTGRES_LOCK})"))
            if not _is_current(connection, label):
                _upgrade(connection)


def _is_current(connection: Connection, label: str) -> bool:
    if not inspect(connection).has_table(VERSION_TABLE):
        return False
    stored = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    known = revisions()
    if stored is not None and stored not in known:
        raise ReconcilerError(
            f"The state at {label} was written by a newer release (revision {stored}; "
            f"this one knows up to {known[-1]}). Upgrade reconciler to use it."
        )
    return bool(stored == known[-1])


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
