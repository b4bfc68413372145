"""Which manifest of summaries is in force for each monitor. Setting it commits a refresh."""

from sqlalchemy import delete, insert, select
from sqlmodel import Field, Session, SQLModel

from reconciler.store.monitors import MonitorRow


class ManifestRow(SQLModel, table=True):
    __tablename__ = "manifests"

    monitor_id: int = Field(
        foreign_key=f"{MonitorRow.__tablename__}.id", ondelete="CASCADE", primary_key=True
    )
    name: str


_TABLE = SQLModel.metadata.tables["manifests"]


def current(session: Session, monitor_id: int) -> str | None:
    query = select(_TABLE.c.name).where(_TABLE.c.monitor_id == monitor_id)
    name: str | None = session.connection().scalar(query)
    return name


def set_current(session: Session, monitor_id: int, name: str) -> None:
    session.connection().execute(delete(_TABLE).where(_TABLE.c.monitor_id == monitor_id))
    session.connection().execute(insert(_TABLE), {"monitor_id": monitor_id, "name": name})
