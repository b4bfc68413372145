"""The audit log: who did what, and when. Rows are only ever added, and outlive their monitor."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import JSON, BigInteger, Column, Integer
from sqlmodel import Field, Session, SQLModel, col, select

from reconciler.model.errors import ReconcilerError, did_you_mean

_CHANGES = ("create", "update", "replace", "move", "delete")
_RUN_STEPS = ("queued", "started", "succeeded", "skipped", "failed", "canceled", "requeued")
#: Each kind of thing that is acted on, and what can happen to it.
ACTIONS = {
    **dict.fromkeys(("monitor", "catalog", "channel", "notifications"), _CHANGES),
    "specs": ("rejected", "recovered"),
    **dict.fromkeys(("refresh", "check"), (*_RUN_STEPS, "dropped")),
    "alert": ("opened", "escalated", "resolved", "lapsed"),
    "silence": ("created", "ended"),
    "delivery": ("sent", "failed", "dropped"),
    "gate": ("ack",),
    "token": ("created", "revoked"),
}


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
    """An entry must match every field that is set. Raises for a value that no entry can have."""

    names: Collection[str] | None = None
    kind: str | None = None
    action: str | None = None
    actor: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    #: An entry's id. Pass the last one of a page to get the next page.
    before: int | None = None
    kinds: Collection[str] | None = None

    def __post_init__(self) -> None:
        _check_known("kind", self.kind, ACTIONS)
        if self.kind:
            _check_known(f"{self.kind} action", self.action, ACTIONS[self.kind])
        else:
            _check_known("action", self.action, set(chain(*ACTIONS.values())))
        if any(time and time.tzinfo is None for time in (self.since, self.until)):
            raise ReconcilerError("`since` and `until` need a time zone, such as tzinfo=UTC.")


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

    Whatever belongs to a monitor goes under the monitor's `name`, so that one filter finds it all.
    """
    assert action in ACTIONS[kind]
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


def _check_known(what: str, wanted: str | None, known: Collection[str]) -> None:
    if wanted is not None and wanted not in known:
        hint = did_you_mean(wanted, known) or f" Choose from: {', '.join(sorted(known))}."
        raise ReconcilerError(f"The audit log has no {what} '{wanted}'.{hint}")
