"""The tables and schemas whose ids were handed out, so that an id leads back to its name."""

from sqlalchemy.dialects import postgresql, sqlite
from sqlmodel import Field, Session, SQLModel


class ObjectIdRow(SQLModel, table=True):
    __tablename__ = "object_ids"

    id: str = Field(primary_key=True)
    name: str


def remember(session: Session, object_id: str, name: str) -> None:
    connection = session.connection()
    dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
    row = dialect.insert(ObjectIdRow).values(id=object_id, name=name)
    connection.execute(row.on_conflict_do_nothing())


def name_of(session: Session, object_id: str) -> str | None:
    row = session.get(ObjectIdRow, object_id)
    return row.name if row else None
