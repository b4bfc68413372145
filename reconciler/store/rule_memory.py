"""Each monitor's checkpoints and remembered measures, as one versioned document."""

import json

from sqlmodel import Field, Session, SQLModel

from reconciler.model.rule_memory import FORMAT, RuleMemory
from reconciler.store import monitors  # noqa: F401  (the table that the foreign key names)
from reconciler.store.database import StateError


class RuleMemoryRow(SQLModel, table=True):
    __tablename__ = "rule_memory"

    monitor_id: int = Field(foreign_key="monitors.id", ondelete="CASCADE", primary_key=True)
    document: str


def load(session: Session, monitor_id: int) -> RuleMemory:
    row = session.get(RuleMemoryRow, monitor_id)
    document = json.loads(row.document) if row else {}
    if document.get("format", FORMAT) > FORMAT:
        raise StateError("A newer release of reconciler has run these rules. Upgrade to run them.")
    return RuleMemory.model_validate(document)


def save(session: Session, monitor_id: int, memory: RuleMemory) -> None:
    session.merge(RuleMemoryRow(monitor_id=monitor_id, document=memory.model_dump_json()))
