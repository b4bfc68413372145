"""What the daemons have already reacted to, so that each cause starts one run between them."""

from datetime import UTC, datetime, timedelta

from sqlmodel import Field, Session, SQLModel, col, select

from reconciler.store.monitors import MonitorRow

#: A clock that goes back by less is waited for, so that no firing repeats. By more, it was wrong.
CORRECTION = timedelta(hours=3)
_CLOCK_PRECISION = timedelta(minutes=1)


class TriggerRow(SQLModel, table=True):
    __tablename__ = "triggers"

    monitor_id: int = Field(primary_key=True, foreign_key="monitors.id", ondelete="CASCADE")
    #: The monitor's `updated_at` when its spec was last looked at. The next four are as of then.
    spec_seen_at: datetime | None = None
    monitor_version: int | None = None
    rules_digest: str | None = None
    schedule: str | None = None
    next_firing: datetime | None = Field(default=None, index=True)
    #: The newest commits of the table and its baseline that a run has been queued for.
    heads: str | None = None
    #: When to refresh even if no commit comes.
    due_at: datetime | None = Field(default=None, index=True)
    #: The latest time that the clock has shown while the above were planned.
    clock: datetime = Field(index=True)

    def clock_was_corrected(self, now: datetime) -> bool:
        return self.clock > now + CORRECTION


def of(session: Session, monitor_id: int) -> TriggerRow:
    """The monitor's row, made if need be. The caller holds the lock on the monitor's row."""
    row, now = session.get(TriggerRow, monitor_id), datetime.now(UTC)
    if row is None:
        row = TriggerRow(monitor_id=monitor_id, clock=now)
        session.add(row)
    elif now > row.clock + _CLOCK_PRECISION:
        row.clock = now
    return row


def with_unseen_spec(session: Session) -> list[int]:
    query = select(TriggerRow.monitor_id).where(TriggerRow.spec_seen_at == MonitorRow.updated_at)
    seen = query.where(TriggerRow.monitor_id == MonitorRow.id).exists()
    unseen = select(MonitorRow.id).where(~seen).order_by(col(MonitorRow.id))
    return [monitor_id for monitor_id in session.exec(unseen) if monitor_id is not None]


def with_time_come(session: Session, now: datetime) -> list[int]:
    come = (col(TriggerRow.next_firing) <= now) | (col(TriggerRow.due_at) <= now)
    corrected = col(TriggerRow.clock) > now + CORRECTION
    return list(session.exec(select(TriggerRow.monitor_id).where(come | corrected)))
