"""The one row that says which state this is and how far it has come."""

from dataclasses import asdict
from datetime import datetime

from sqlalchemy import update
from sqlmodel import Field, Session, SQLModel, select

from reconciler.planning.stored import Ledger


class LedgerRow(SQLModel, table=True):
    __tablename__ = "ledger"

    lineage: str = Field(primary_key=True)
    serial: int
    target: str | None
    specs_directory: str | None
    git_commit: str | None
    applied_by: str | None
    applied_at: datetime | None
    lock_holder: str | None


def read(session: Session, *, lock: bool = False) -> Ledger:
    """With `lock`, no other apply can write until the transaction ends."""
    query = select(LedgerRow)
    return Ledger(**session.exec(query.with_for_update() if lock else query).one().model_dump())


def write(session: Session, ledger: Ledger) -> None:
    session.exec(update(LedgerRow).values(asdict(ledger)))
