"""Stored monitors. Other tables refer to `monitors.id`, which a move keeps and nothing reuses."""

from datetime import UTC, datetime

from sqlalchemy import JSON, Row, delete, insert, select, update
from sqlmodel import Field, Session, SQLModel, col

from reconciler.model.errors import NotFoundError, did_you_mean
from reconciler.planning.stored import Manager, MonitorStatus, StoredMonitor


class MonitorRow(SQLModel, table=True):
    __tablename__ = "monitors"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int | None = Field(default=None, primary_key=True)
    name: str = Field(unique=True)
    document: str
    monitor_version: int
    status: str
    managed_by: str
    source_file: str | None
    fed_by: list[str] = Field(sa_type=JSON)
    folder: str
    created_at: datetime
    updated_at: datetime


# Plain rows, since ORM objects cost several times as much and every plan reads them all.
_TABLE = SQLModel.metadata.tables["monitors"]


def all_monitors(session: Session) -> list[StoredMonitor]:
    """In order of name. No spec is parsed until it is asked for."""
    rows = session.connection().execute(select(_TABLE))
    return sorted(map(_stored, rows), key=lambda monitor: monitor.name)


def get(session: Session, name: str) -> StoredMonitor:
    row = session.connection().execute(select(_TABLE).where(_TABLE.c.name == name)).first()
    if row is None:
        names = session.connection().scalars(select(_TABLE.c.name))
        hint = did_you_mean(name, names) or " If it is in the specs, run `reconciler apply` first."
        raise NotFoundError(f"There is no monitor named '{name}'.{hint}")
    return _stored(row)


def by_id(session: Session, monitor_id: int, *, lock: bool = False) -> StoredMonitor | None:
    """With `lock`, no apply can change or delete the monitor until the transaction ends."""
    query = select(_TABLE).where(_TABLE.c.id == monitor_id)
    row = session.connection().execute(query.with_for_update() if lock else query).first()
    return _stored(row) if row else None


def check_has_rule(monitor: StoredMonitor, rule: str) -> None:
    known = [each.name for each in monitor.spec.rules]
    if rule not in known:
        hint = did_you_mean(rule, known)
        raise NotFoundError(f"'{monitor.name}' has no rule named '{rule}'.{hint}")


def set_status(session: Session, monitor: StoredMonitor, status: MonitorStatus) -> None:
    """Note how a refresh ended, unless the monitor has been replaced since it began."""
    session.exec(
        update(MonitorRow)
        .where(col(MonitorRow.id) == monitor.id)
        .where(col(MonitorRow.monitor_version) == monitor.monitor_version)
        .values(status=status)
    )


def create(session: Session, **columns: object) -> None:
    now = datetime.now(UTC)
    first = {"monitor_version": 0, "status": MonitorStatus.PENDING}
    session.connection().execute(
        insert(_TABLE), first | {"created_at": now, "updated_at": now} | columns
    )


def change(
    session: Session, monitor_id: int, *, recompute: bool = False, **columns: object
) -> None:
    """Set the given columns. With `recompute`, the version rises and a refresh is due."""
    if recompute:
        columns |= {
            "monitor_version": _TABLE.c.monitor_version + 1,
            "status": MonitorStatus.PENDING,
        }
    statement = update(_TABLE).where(_TABLE.c.id == monitor_id)
    session.connection().execute(statement.values(columns))


def remove(session: Session, monitor_id: int) -> None:
    session.connection().execute(delete(_TABLE).where(_TABLE.c.id == monitor_id))


def _stored(row: Row[*tuple[object, ...]]) -> StoredMonitor:
    columns = row._asdict()
    columns.update(status=MonitorStatus(row.status), managed_by=Manager(row.managed_by))
    return StoredMonitor(**columns)
