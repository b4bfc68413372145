"""Listing incidents, and silencing them."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

from reconciler.app import incidents
from reconciler.app.transitions import Transitions
from reconciler.app.workspace import Workspace
from reconciler.model.alerts import Alert, Silence
from reconciler.model.durations import to_duration
from reconciler.model.errors import NotFoundError, ReconcilerError
from reconciler.notify.messages import tidy
from reconciler.store import audit, monitors, silences
from reconciler.store.database import Session
from reconciler.store.incidents import listed
from reconciler.store.silences import SilenceRow

MAX_SILENCE = timedelta(days=366)


def alerts(
    session: Session, names: Sequence[str], resolved: bool, limit: int | None
) -> list[Alert]:
    wanted = [monitors.get(session, name).id for name in names] if names else None
    return of_monitors(session, wanted, resolved, limit)


def of_monitors(
    session: Session,
    monitor_ids: Collection[int] | None,
    resolved: bool,
    limit: int | None,
    before: int | None = None,
) -> list[Alert]:
    muting = [silence for silence, _ in silences.in_force(session, datetime.now(UTC))]
    return [
        row.alert(name, silenced=any(each.covers(row.monitor_id, row.rule) for each in muting))
        for row, name in listed(session, monitor_ids, resolved, limit, before)
    ]


def in_force(session: Session, name: str | None) -> list[Silence]:
    monitor_id = None if name is None else monitors.get(session, name).id
    rows = silences.in_force(session, datetime.now(UTC), monitor_id)
    return [row.silence(monitor) for row, monitor in rows]


def silence(
    workspace: Workspace, name: str, duration: timedelta | str, reason: str, rule: str | None
) -> Silence:
    try:
        length = to_duration(duration)
    except ValueError as error:
        raise ReconcilerError(str(error)) from None
    if not timedelta() < length <= MAX_SILENCE:
        raise ReconcilerError(f"A silence must last for some time, up to {MAX_SILENCE.days} days.")
    if not reason.strip():
        raise ReconcilerError("A silence needs a reason, for whoever wonders why it is so quiet.")

    with workspace.database.transaction() as session:
        monitor = Transitions.named(session, name, workspace.actor).monitor
        if rule is not None:
            monitors.check_has_rule(monitor, rule)
        now = datetime.now(UTC)
        row = SilenceRow(
            monitor_id=monitor.id,
            rule=rule,
            reason=tidy(reason.strip()),
            created_by=workspace.actor,
            created_at=now,
            expires_at=now + length,
        )
        session.add(row)
        session.flush()
        _audit(session, workspace, "created", row.silence(name))
    return row.silence(name)


def end_silence(workspace: Workspace, silence_id: int) -> Silence:
    """What is still firing is queued for announcement at once."""
    with workspace.database.transaction() as session:
        now = datetime.now(UTC)
        for row, name in silences.in_force(session, now):
            if row.id == silence_id:
                monitor = Transitions.named(session, name, workspace.actor).monitor
                row.expires_at = now
                _audit(session, workspace, "ended", row.silence(name))
                incidents.review(session, monitor)
                return row.silence(name)
    raise NotFoundError(f"No silence {silence_id} is in force.")


def _audit(session: Session, workspace: Workspace, action: str, silence: Silence) -> None:
    audit.record(
        session,
        actor=workspace.actor,
        kind="silence",
        action=action,
        name=silence.monitor,
        summary=f"{silence.rule or 'everything'}: {silence.reason}",
        details=vars(silence),
    )
