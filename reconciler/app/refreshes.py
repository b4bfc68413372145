"""Asking for refreshes, looking them up and cancelling them."""

from collections.abc import Sequence

from reconciler.app import foreground, transitions
from reconciler.app.runs import ProgressListener
from reconciler.app.transitions import Transitions
from reconciler.app.workspace import Workspace
from reconciler.model.errors import ConflictError, ReconcilerError
from reconciler.model.runs import Reason, Refresh, RunState
from reconciler.planning.stored import StoredMonitor
from reconciler.store import monitors, runs
from reconciler.store.database import Session


def chosen(workspace: Workspace, names: Sequence[str], everything: bool) -> list[StoredMonitor]:
    """All names are checked before any monitor is refreshed."""
    if bool(names) == everything:
        raise ReconcilerError("Name the monitors to refresh, or ask for all of them with --all.")
    with workspace.database.read() as session:
        if everything:
            return monitors.all_monitors(session)
        return [monitors.get(session, name) for name in dict.fromkeys(names)]


def run_now(
    workspace: Workspace,
    wanted: Sequence[StoredMonitor],
    full: bool,
    discard_history: bool,
    listener: ProgressListener | None,
) -> list[Refresh]:
    return [
        foreground.refresh(
            workspace, monitor, full=full, discard_history=discard_history, listener=listener
        )
        for monitor in wanted
    ]


def queue(
    workspace: Workspace, wanted: Sequence[StoredMonitor], full: bool, discard_history: bool
) -> list[Refresh]:
    queued = []
    for monitor in wanted:
        with transitions.existing(workspace, monitor) as steps:
            row = steps.queue(Reason.REQUEST, full=full, discard_history=discard_history)
        queued.append(row.refresh(monitor.name))
    return queued


def history(session: Session, name: str, limit: int | None, before: int | None) -> list[Refresh]:
    rows = runs.history(session, monitors.get(session, name).id, limit, before)
    return [row.refresh(name) for row in rows]


def cancel(workspace: Workspace, refresh_id: int) -> Refresh:
    """From now on it can commit nothing. Whoever is running it sees the new state and stops."""
    with workspace.database.transaction() as session:
        name = runs.get(session, refresh_id).monitor
        steps = Transitions.named(session, name, workspace.actor)
        row = runs.find(session, refresh_id)
        if row is None or RunState(row.state).finished:
            state = runs.get(session, refresh_id).state
            raise ConflictError(f"Refresh {refresh_id} has already ended as {state}.")
        steps.cancel(row, f"It was canceled by {workspace.actor}.")
    return row.refresh(name)
