"""Incidents, and what each destination has been told about them."""

from collections.abc import Collection
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy import JSON, Index, delete, func, update
from sqlmodel import Field, Session, SQLModel, col, select

from reconciler.model.alerts import Alert, Severity
from reconciler.store.monitors import MonitorRow

#: So an open incident also heeds what nobody tells it of, such as an edited channel.
REVIEW_AT_LEAST_EVERY = timedelta(minutes=5)


class IncidentRow(SQLModel, table=True):
    __tablename__ = "incidents"
    __table_args__ = (
        Index("ix_incidents_open", "monitor_id", "resolved_at"),
        {"sqlite_autoincrement": True},
    )

    id: int = Field(default=None, primary_key=True)
    monitor_id: int = Field(foreign_key="monitors.id", ondelete="CASCADE")
    #: None when the refresh itself fails.
    rule: str | None
    partition: str
    severity: str
    explanation: str
    reproduce: str
    #: The rule's own channels, which take the place of the monitor's recipients.
    notify: list[str] = Field(sa_type=JSON)
    opened_at: datetime
    #: The scheduled time of the last run that found the breach.
    breached_for: datetime
    #: When it resolves, unless there is another breach.
    resolves_at: datetime | None = None
    #: When its rule moved on to later partitions.
    left_behind_at: datetime | None = None
    #: When the clock next gives it something to say.
    review_at: datetime | None = Field(default=None, index=True)
    resolved_at: datetime | None = None
    resolution: str = ""

    def alert(self, monitor: str, *, silenced: bool = False) -> Alert:
        return Alert(
            alert_id=self.id,
            monitor=monitor,
            rule=self.rule,
            partition=self.partition,
            severity=Severity(self.severity),
            state="resolved" if self.resolved_at else "silenced" if silenced else "firing",
            explanation=self.explanation,
            reproduce=self.reproduce,
            opened_at=self.opened_at,
            resolved_at=self.resolved_at,
            resolution=self.resolution,
        )


class NoticeRow(SQLModel, table=True):
    """A destination believes that an incident is open. It goes when the recovery is queued."""

    __tablename__ = "notices"

    incident_id: int = Field(primary_key=True, foreign_key="incidents.id", ondelete="CASCADE")
    destination: str = Field(primary_key=True)
    #: Shared by the incidents that were announced in one message.
    thread: str
    #: The worst that the destination has heard.
    severity: str
    told_at: datetime


def open_for(session: Session, monitor_id: int) -> list[IncidentRow]:
    query = select(IncidentRow).where(
        IncidentRow.monitor_id == monitor_id, col(IncidentRow.resolved_at).is_(None)
    )
    return sorted(session.exec(query), key=lambda row: row.id)


def notices(session: Session, monitor_id: int) -> list[NoticeRow]:
    query = select(NoticeRow).join(IncidentRow).where(IncidentRow.monitor_id == monitor_id)
    return list(session.exec(query.order_by(col(NoticeRow.incident_id))))


def listed(
    session: Session,
    monitor_ids: Collection[int] | None,
    resolved_too: bool,
    limit: int | None,
    before: int | None = None,
) -> list[tuple[IncidentRow, str]]:
    """Incidents with their monitors' names, newest first."""
    query = select(IncidentRow, MonitorRow.name).join(MonitorRow)
    if monitor_ids is not None:
        query = query.where(col(IncidentRow.monitor_id).in_(monitor_ids))
    if before is not None:
        query = query.where(col(IncidentRow.id) < sa.literal(before, sa.BigInteger))
    if not resolved_too:
        query = query.where(col(IncidentRow.resolved_at).is_(None))
    rows = session.exec(query.order_by(col(IncidentRow.id).desc()).limit(limit))
    return [(row, name) for row, name in rows]


def count_open(session: Session) -> dict[Severity, int]:
    query = select(IncidentRow.severity, func.count()).where(col(IncidentRow.resolved_at).is_(None))
    counts = dict(session.exec(query.group_by(IncidentRow.severity)).all())
    return {severity: counts.get(severity, 0) for severity in Severity}


def monitors_to_review(session: Session, now: datetime) -> list[int]:
    review_at = col(IncidentRow.review_at)
    clock_set_back = review_at > now + 2 * REVIEW_AT_LEAST_EVERY
    query = select(IncidentRow.monitor_id).where((review_at <= now) | clock_set_back)
    return list(session.exec(query.distinct()))


def request_review(session: Session, monitor_id: int, now: datetime) -> None:
    mine = (col(IncidentRow.monitor_id) == monitor_id, col(IncidentRow.resolved_at).is_(None))
    session.connection().execute(update(IncidentRow).where(*mine).values(review_at=now))


def prune(session: Session, before: datetime) -> None:
    session.connection().execute(delete(IncidentRow).where(col(IncidentRow.resolved_at) < before))
