"""The audit log: who did what, and when. Rows are only ever added, and outlive their monitor."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import JSON, BigInteger, Column, Integer
from sqlmodel import Field, Session, SQLModel, col, select


class AuditRow(SQLModel, table=True):
    __tablename__ = "audit"

    id: int | None = Field(
        default=None,
        sa_column=Column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    )
    at: datetime = Field(index=True)
    actor: str
    action: str
    kind: str
    name: str = Field(index=True)
    summary: str
    details: dict[str, Any] = Field(sa_type=JSON)
    git_commit: str | None


@dataclass(frozen=True)
class AuditEntry:
    id: int
    at: datetime
    actor: str
    action: str
    kind: str
    name: str
    summary: str
    details: dict[str, Any]
    git_commit: str | None


@dataclass(frozen=True)
class AuditFilter:
    """An entry must match every field that is set."""

    names: Collection[str] | None = None
    kind: str | None = None
    action: str | None = None
    actor: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    #: An entry's id. Pass the last one of a page to get the next page.
    before: int | None = None
    kinds: Collection[str] | None = None


def record(
    session: Session,
    *,
    actor: str,
    kind: str,
    action: str,
    name: str,
    summary: str = "",
    details: Mapping[str, object] | None = None,
    git_commit: str | None = None,
) -> None:
    """Add an entry in the transaction that makes the change. The caller masks secrets.

    `kind` is what was acted on (monitor, refresh, alert…) and `action` what happened to it.
    Whatever belongs to a monitor goes under the monitor's `name`, so that one filter finds it all.
    """
    session.add(
        AuditRow(
            at=datetime.now(UTC),
            actor=actor,
            action=action,
            kind=kind,
            name=name,
            # PostgreSQL cannot store NUL, which an error message may quote from the data.
            summary=summary.replace("\0", "\ufffd"),
            details=from_json(to_json(details or {}, inf_nan_mode="strings")),
            git_commit=git_commit,
        )
    )


def entries(session: Session, wanted: AuditFilter, limit: int) -> list[AuditEntry]:
    """The newest entries that match."""
    query = select(AuditRow).order_by(col(AuditRow.id).desc()).limit(limit)
    if wanted.names is not None:
        query = query.where(col(AuditRow.name).in_(wanted.names))
    if wanted.kind is not None:
        query = query.where(AuditRow.kind == wanted.kind)
    if wanted.kinds is not None:
        query = query.where(col(AuditRow.kind).in_(wanted.kinds))
    if wanted.action is not None:
        query = query.where(AuditRow.action == wanted.action)
    if wanted.actor is not None:
        query = query.where(AuditRow.actor == wanted.actor)
    if wanted.since is not None:
        query = query.where(AuditRow.at >= wanted.since)
    if wanted.until is not None:
        query = query.where(AuditRow.at < wanted.until)
    if wanted.before is not None:
        query = query.where(col(AuditRow.id) < wanted.before)
    return [AuditEntry(**row.model_dump()) for row in session.exec(query)]
