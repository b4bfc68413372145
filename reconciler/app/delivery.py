"""Emptying the outbox: at least once, in order within a thread, and each destination on its own."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from random import uniform

from reconciler.app.workspace import Workspace
from reconciler.model.errors import ConflictError, ReconcilerError, did_you_mean
from reconciler.notify.messages import DeliveryError, Message, NotAllowedError, UndeliverableError
from reconciler.store import audit, locks, outbox, resources
from reconciler.store.database import Session
from reconciler.store.outbox import OutboxRow

log = logging.getLogger(__name__)

#: A message is dropped once it is this old and has also been tried this often.
GIVE_UP_AFTER = timedelta(hours=24)
MIN_ATTEMPTS = 10
#: How long a command waits for another process that is sending to the same destination.
LOCK_SECONDS = 30


def flush(workspace: Workspace, monitor_id: int) -> None:
    """Try all that is queued for one monitor, due or not: with no daemon, nobody else will."""
    with workspace.database.read() as session:
        destinations = outbox.destinations(session, monitor_id=monitor_id)
    if not destinations:
        return

    def flush_one(destination: str) -> None:
        with suppress(ConflictError), _sending_lock(workspace, destination, LOCK_SECONDS):
            while _send_next(workspace, destination, None, monitor_id):
                pass

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(flush_one, destinations))


def drain(workspace: Workspace, destination: str) -> None:
    """Send what is due for one destination, up to its first failure."""
    with suppress(ConflictError), _sending_lock(workspace, destination, 0):
        while _send_next(workspace, destination, datetime.now(UTC), None):
            pass


def test_channel(workspace: Workspace, name: str) -> None:
    """Send a message now, past the outbox. Raises `DeliveryError` if it does not arrive."""
    body = f"{workspace.actor} is testing the channel '{name}'. Nothing is wrong."
    message = Message("info", "Test message from reconciler", body, {"event": "test"})
    destination = f"channel:{name}"
    try:
        _send(workspace, destination, message)
    except DeliveryError as error:
        with workspace.database.transaction() as session:
            _audit(session, workspace, "failed", destination, message, str(error))
        raise DeliveryError(f"Cannot send to '{name}'. {error}") from None
    with workspace.database.transaction() as session:
        _audit(session, workspace, "sent", destination, message)


def _sending_lock(workspace: Workspace, destination: str, timeout: float) -> locks.Lock:
    return locks.hold(workspace.database, f"delivery to {destination}", timeout)


def _send_next(
    workspace: Workspace, destination: str, due_by: datetime | None, monitor_id: int | None
) -> bool:
    """Whether there is any point in going on to another message."""
    with workspace.database.read() as session:
        row = outbox.next_for(session, destination, due_by=due_by, monitor_id=monitor_id)
    if row is None:
        return False
    message = Message(**row.message)
    try:
        _send(workspace, destination, message)
    except DeliveryError as error:
        # A callback that a command may not call is left for the daemon.
        by_daemon = due_by is not None
        hopeless = isinstance(error, UndeliverableError) or (
            by_daemon and isinstance(error, NotAllowedError)
        )
        return _note_failure(workspace, row, message, error, hopeless)
    with workspace.database.transaction() as session:
        outbox.remove(session, row)
        _audit(session, workspace, "sent", destination, message)
    log.info("Sent '%s' to %s", message.title, destination)
    return True


def _note_failure(
    workspace: Workspace, row: OutboxRow, message: Message, error: DeliveryError, hopeless: bool
) -> bool:
    now = datetime.now(UTC)
    dropped = hopeless or (row.attempts >= MIN_ATTEMPTS and now > row.queued_at + GIVE_UP_AFTER)
    with workspace.database.transaction() as session:
        if dropped:
            outbox.remove(session, row)
        else:
            delay = min(timedelta(seconds=2 ** min(row.attempts, 10)), outbox.MAX_RETRY_DELAY)
            outbox.postpone(session, row, now + delay * uniform(1, 1.1))
        action = "dropped" if dropped else "failed"
        _audit(session, workspace, action, row.destination, message, str(error))
    fate = "It is dropped." if dropped else "It stays queued."
    log.warning("Cannot send '%s' to %s. %s %s", message.title, row.destination, error, fate)
    return dropped


def _send(workspace: Workspace, destination: str, message: Message) -> None:
    try:
        _send_by_kind(workspace, destination, message)
    except ReconcilerError:
        raise
    except Exception as error:
        # It must back off like any other failure. Its text may quote a URL.
        raise DeliveryError(f"Sending raised {type(error).__name__}.") from None


def _send_by_kind(workspace: Workspace, destination: str, message: Message) -> None:
    from reconciler.notify import templates

    message = templates.worded(message)
    kind, _, name = destination.partition(":")
    if kind == "callback":
        from reconciler.notify import callbacks

        callbacks.send(name, message, workspace.callback_modules)
        return
    from reconciler.notify import services

    if kind == "email":
        services.send_email(name, message)
        return
    with workspace.database.read() as session:
        channels = resources.channels(session)
    if name not in channels:
        hint = did_you_mean(name, channels) or " If it is in the specs, run `reconciler apply`."
        raise UndeliverableError(f"There is no channel named '{name}'.{hint}")
    services.send_to_channel(channels[name].url, message)


def _audit(
    session: Session,
    workspace: Workspace,
    action: str,
    destination: str,
    message: Message,
    error: str = "",
) -> None:
    audit.record(
        session,
        actor=workspace.actor,
        kind="delivery",
        action=action,
        name=message.context.get("monitor") or destination.partition(":")[2],
        summary=f"{destination}: {error or message.title}",
        details={"destination": destination, "event": message.context["event"], "key": message.key},
    )
