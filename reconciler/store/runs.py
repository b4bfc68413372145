"""Runs: the queue while they are pending, the history once they have finished.

Whoever changes a run first locks its monitor's row, so a monitor's changes happen one at a time.
"""

from collections.abc import Collection
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy import BigInteger, Column, Index, Integer, delete, func
from sqlmodel import Field, Session, SQLModel, col, select

from reconciler.model.errors import NotFoundError
from reconciler.model.runs import Reason, Refresh, RunState
from reconciler.store.monitors import MonitorRow

LARGEST_ID = 2**63 - 1
_CLOCK_SKEW = timedelta(seconds=5)
_UNFINISHED = (RunState.PENDING, RunState.RUNNING)
_REFRESHES = tuple(reason for reason in Reason if reason is not Reason.CHECK)


class RunRow(SQLModel, table=True):
    __tablename__ = "runs"
    __table_args__ = (
        Index("ix_runs_history", "monitor_id", "id"),
        Index("ix_runs_queue", "state", "monitor_id"),
        {"sqlite_autoincrement": True},
    )

    id: int = Field(
        default=None,
        sa_column=Column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    )
    monitor_id: int = Field(foreign_key="monitors.id", ondelete="CASCADE")
    monitor_version: int
    state: str = RunState.PENDING
    reason: str
    full: bool = False
    discard_history: bool = False
    attempt: int = 1
    #: It runs in the process of whoever asked for it, who sees a failure and decides on a retry.
    attended: bool = False
    #: Its results are in the state; at most their publication is outstanding.
    committed: bool = False
    scheduled_at: datetime
    queued_at: datetime
    not_before: datetime
    started_at: datetime | None = None
    ended_at: datetime | None = None
    table_version: int | None = Field(default=None, sa_type=BigInteger)
    rows_read: int = Field(default=0, sa_type=BigInteger)
    files_read: int = 0
    message: str = ""

    def refresh(self, monitor: str) -> Refresh:
        took = self.ended_at - self.started_at if self.started_at and self.ended_at else None
        return Refresh(
            refresh_id=self.id,
            monitor=monitor,
            state=RunState(self.state),
            trigger=Reason(self.reason).trigger,
            reason=Reason(self.reason),
            attempt=self.attempt,
            monitor_version=self.monitor_version,
            table_version=self.table_version,
            rows_read=self.rows_read,
            files_read=self.files_read,
            message=self.message,
            scheduled_at=self.scheduled_at,
            queued_at=self.queued_at,
            started_at=self.started_at,
            ended_at=self.ended_at,
            duration_seconds=None if took is None else took.total_seconds(),
        )


def add(session: Session, row: RunRow) -> RunRow:
    session.add(row)
    session.flush()
    return row


def find(session: Session, run_id: int) -> RunRow | None:
    """The run as it is now, even if this session read it before taking the monitor's lock."""
    if not 0 < run_id <= LARGEST_ID:
        return None
    return session.get(RunRow, run_id, populate_existing=True)


def get(session: Session, refresh_id: int) -> Refresh:
    row = find(session, refresh_id)
    if row is None or row.reason == Reason.CHECK:
        raise NotFoundError(f"There is no refresh {refresh_id}.")
    name = session.exec(select(MonitorRow.name).where(MonitorRow.id == row.monitor_id)).one()
    return row.refresh(name)


def history(
    session: Session, monitor_id: int, limit: int | None, before: int | None = None
) -> list[RunRow]:
    """The monitor's refreshes, newest first. `before` is the last id of the previous page."""
    query = select(RunRow).where(RunRow.monitor_id == monitor_id, RunRow.reason != Reason.CHECK)
    if before is not None:
        query = query.where(col(RunRow.id) < sa.literal(before, sa.BigInteger))
    return list(session.exec(query.order_by(col(RunRow.id).desc()).limit(limit)))


def unfinished(session: Session, monitor_id: int) -> list[RunRow]:
    query = select(RunRow).where(
        RunRow.monitor_id == monitor_id, col(RunRow.state).in_(_UNFINISHED)
    )
    return sorted(session.exec(query), key=lambda row: row.id)


def last_ended(
    session: Session, monitor_id: int, reasons: Collection[Reason] = _REFRESHES
) -> RunRow | None:
    """The newest run that started for one of the reasons and has ended."""
    query = select(RunRow).where(
        RunRow.monitor_id == monitor_id,
        col(RunRow.reason).in_(reasons),
        col(RunRow.started_at).is_not(None),
        col(RunRow.ended_at).is_not(None),
    )
    return session.exec(query.order_by(col(RunRow.id).desc()).limit(1)).first()


def running(session: Session) -> list[RunRow]:
    return list(session.exec(select(RunRow).where(RunRow.state == RunState.RUNNING)))


def due(session: Session, now: datetime, busy: Collection[int], limit: int) -> list[RunRow]:
    """Runs that may start, at most one for a monitor and none for the `busy` monitors.

    First scans go last, so that a thousand new monitors do not hold up an alert.
    """
    active = select(RunRow.monitor_id).where(RunRow.state == RunState.RUNNING)
    clock_set_back = col(RunRow.queued_at) > now + _CLOCK_SKEW
    oldest = (
        select(func.min(RunRow.id))
        .where(RunRow.state == RunState.PENDING, (col(RunRow.not_before) <= now) | clock_set_back)
        .where(col(RunRow.monitor_id).not_in(active), col(RunRow.monitor_id).not_in(busy))
        .group_by(col(RunRow.monitor_id))
    )
    query = select(RunRow).where(col(RunRow.id).in_(oldest))
    order = (col(RunRow.reason) == Reason.NEW_MONITOR, col(RunRow.not_before))
    return list(session.exec(query.order_by(*order).limit(limit)))


def count_unfinished(session: Session) -> dict[RunState, int]:
    query = select(RunRow.state, func.count()).where(col(RunRow.state).in_(_UNFINISHED))
    counts = dict(session.exec(query.group_by(RunRow.state)).all())
    return {state: counts.get(state, 0) for state in _UNFINISHED}


def prune(session: Session, monitor_id: int, before: datetime, keep: int) -> None:
    """Forget finished runs that ended before the instant, but not the newest `keep` of all."""
    mine = col(RunRow.monitor_id) == monitor_id
    newest = select(RunRow.id).where(mine).order_by(col(RunRow.id).desc())
    if (first := session.exec(newest.offset(keep).limit(1)).first()) is not None:
        old = (col(RunRow.id) <= first, col(RunRow.ended_at) < before)
        session.connection().execute(delete(RunRow).where(mine, *old))


def monitors_with_more_than(session: Session, count: int) -> list[int]:
    query = select(RunRow.monitor_id).group_by(col(RunRow.monitor_id))
    return list(session.exec(query.having(func.count() > count)))
