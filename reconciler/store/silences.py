"""Silences. One that is ended early expires at that moment."""

from datetime import datetime

from sqlalchemy import delete
from sqlmodel import Field, Session, SQLModel, col, select

from reconciler.model.alerts import Silence
from reconciler.store.monitors import MonitorRow


class SilenceRow(SQLModel, table=True):
    __tablename__ = "silences"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int = Field(default=None, primary_key=True)
    monitor_id: int = Field(foreign_key="monitors.id", ondelete="CASCADE", index=True)
    rule: str | None
    reason: str
    created_by: str
    created_at: datetime
    expires_at: datetime

    def covers(self, monitor_id: int, rule: str | None) -> bool:
        return self.monitor_id == monitor_id and self.rule in (None, rule)

    def silence(self, monitor: str) -> Silence:
        fields = self.model_dump(exclude={"id", "monitor_id"})
        return Silence(silence_id=self.id, monitor=monitor, **fields)


def in_force(
    session: Session, now: datetime, monitor_id: int | None = None
) -> list[tuple[SilenceRow, str]]:
    """Silences with their monitors' names, oldest first."""
    query = select(SilenceRow, MonitorRow.name).join(MonitorRow).where(SilenceRow.expires_at > now)
    if monitor_id is not None:
        query = query.where(SilenceRow.monitor_id == monitor_id)
    return [(row, name) for row, name in session.exec(query.order_by(col(SilenceRow.id)))]


def prune(session: Session, before: datetime) -> None:
    session.connection().execute(delete(SilenceRow).where(col(SilenceRow.expires_at) < before))
