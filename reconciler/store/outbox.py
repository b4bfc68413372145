"""Messages on their way, each written in the transaction of its event and removed once sent."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import JSON, BigInteger, Column, Integer, delete, func, update
from sqlalchemy.orm import aliased
from sqlmodel import Field, Session, SQLModel, col, select

MAX_RETRY_DELAY = timedelta(minutes=5)


class OutboxRow(SQLModel, table=True):
    __tablename__ = "outbox"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int = Field(
        default=None,
        sa_column=Column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    )
    #: No foreign key: what was queued is still sent if the monitor is deleted.
    monitor_id: int | None = Field(index=True)
    #: A name, never a URL, which is a secret.
    destination: str
    thread: str = Field(index=True)
    message: dict[str, Any] = Field(sa_type=JSON)
    queued_at: datetime
    attempts: int = 0
    not_before: datetime


def destinations(
    session: Session, *, due_by: datetime | None = None, monitor_id: int | None = None
) -> list[str]:
    query = select(OutboxRow.destination).where(*_sendable(due_by, monitor_id))
    return sorted(session.exec(query.distinct()))


def next_for(
    session: Session, destination: str, *, due_by: datetime | None, monitor_id: int | None
) -> OutboxRow | None:
    """Messages that have failed go after fresh ones, so one that is always refused blocks none."""
    query = select(OutboxRow).where(
        OutboxRow.destination == destination, *_sendable(due_by, monitor_id)
    )
    order = (col(OutboxRow.not_before), col(OutboxRow.id))
    return session.exec(query.order_by(*order).limit(1)).first()


def postpone(session: Session, row: OutboxRow, until: datetime) -> None:
    statement = update(OutboxRow).where(col(OutboxRow.id) == row.id)
    session.connection().execute(statement.values(attempts=row.attempts + 1, not_before=until))


def remove(session: Session, row: OutboxRow) -> None:
    session.connection().execute(delete(OutboxRow).where(col(OutboxRow.id) == row.id))


def count(session: Session) -> int:
    return session.exec(select(func.count()).select_from(OutboxRow)).one()


def _sendable(due_by: datetime | None, monitor_id: int | None) -> list[Any]:
    # A recovery must never overtake the alert that it ends.
    earlier = aliased(OutboxRow)
    ahead = select(earlier.id).where(
        earlier.thread == OutboxRow.thread,
        earlier.destination == OutboxRow.destination,
        earlier.id < OutboxRow.id,
    )
    conditions: list[Any] = [~ahead.exists()]
    if due_by is not None:
        # Only a message that has failed ever waits, and never long, whatever the clock has done.
        waiting = col(OutboxRow.not_before).between(due_by, due_by + 2 * MAX_RETRY_DELAY)
        conditions.append((col(OutboxRow.attempts) == 0) | ~waiting)
    if monitor_id is not None:
        conditions.append(OutboxRow.monitor_id == monitor_id)
    return conditions
