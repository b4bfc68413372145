"""Putting messages in the outbox, within the transaction of the event that they describe."""

from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_jsonable_python

from reconciler.model.notifications import Recipients
from reconciler.notify import messages
from reconciler.notify.messages import Message
from reconciler.planning.stored import StoredMonitor
from reconciler.store import outbox, silences
from reconciler.store.database import Session
from reconciler.store.runs import RunRow


def context_of(event: str, monitor: StoredMonitor, run: RunRow | None) -> dict[str, Any]:
    """What templates and callbacks are told."""
    return {
        "event": event,
        "monitor": monitor.name,
        "monitor_version": monitor.monitor_version,
        "table_name": monitor.spec.table_name,
        "owner": monitor.spec.owner,
        **(to_jsonable_python(run.refresh(monitor.name)) if run else {}),
    }


def post(
    session: Session,
    destination: str,
    message: Message,
    monitor_id: int | None,
    templates: Recipients | None,
) -> None:
    if templates is not None:
        message = replace(message, title_template=templates.title, body_template=templates.body)
    now = datetime.now(UTC)
    session.add(
        outbox.OutboxRow(
            monitor_id=monitor_id,
            destination=destination,
            thread=message.thread,
            message=asdict(message),
            queued_at=now,
            not_before=now,
        )
    )


def run_event(
    session: Session, event: str, monitor: StoredMonitor, run: RunRow, *, people: bool = True
) -> None:
    """Callbacks hear of every event. People do unless `people` is false or a silence is on."""
    recipients: Recipients = getattr(monitor.spec.notifications, event)
    if not recipients:
        return
    in_force = silences.in_force(session, datetime.now(UTC), monitor.id)
    muted = not people or any(silence.rule is None for silence, _ in in_force)
    for destination in messages.destinations(recipients):
        if messages.is_callback(destination) or not muted:
            message = messages.about_run(context_of(event, monitor, run))
            post(session, destination, message, monitor.id, recipients)
