"""Monitors that belong to the HTTP API. They go through the same planner and audit as specs."""

from collections.abc import Callable

from reconciler.app import applying
from reconciler.app.drafting import draft, request_for
from reconciler.app.inspection import Inspector
from reconciler.app.workspace import Workspace
from reconciler.model.base import check_name
from reconciler.model.desired import Desired, Key
from reconciler.model.errors import ConflictError, ReconcilerError
from reconciler.model.monitor import MonitorSpec
from reconciler.planning.stored import Manager, Stored, StoredMonitor
from reconciler.store import monitors


class AlreadyExistsError(ConflictError):
    """The name is taken."""


class ManagedBySpecsError(ConflictError):
    """The monitor comes from a spec file, which is the only place to change it."""


def create(workspace: Workspace, name: str, spec: MonitorSpec) -> StoredMonitor:
    """Raises SpecError if the spec does not fit its table, or the table has a monitor."""
    try:
        check_name(name)
    except ValueError as error:
        raise ReconcilerError(str(error)) from None
    with applying.exclusively(workspace) as stored:
        if name in stored.monitors:
            raise AlreadyExistsError(f"Monitor '{name}' already exists.")
        _carry_out(workspace, stored, name, spec)
        return _get(workspace, name)


def update(
    workspace: Workspace, name: str, edit: Callable[[MonitorSpec], MonitorSpec]
) -> StoredMonitor:
    """`edit` turns the present spec into the next under the lock, so two edits lose nothing."""
    with applying.exclusively(workspace) as stored:
        _carry_out(workspace, stored, name, edit(_owned(workspace, name).spec))
        return _get(workspace, name)


def delete(workspace: Workspace, name: str) -> None:
    with applying.exclusively(workspace) as stored:
        _owned(workspace, name)
        _carry_out(workspace, stored, name, None)


def _get(workspace: Workspace, name: str) -> StoredMonitor:
    with workspace.database.read() as session:
        return monitors.get(session, name)


def _owned(workspace: Workspace, name: str) -> StoredMonitor:
    monitor = _get(workspace, name)
    if monitor.managed_by is not Manager.API:
        raise ManagedBySpecsError(
            f"Monitor '{name}' is managed by the spec file {monitor.source_file}. Change it there."
        )
    return monitor


def _carry_out(workspace: Workspace, stored: Stored, name: str, spec: MonitorSpec | None) -> None:
    if spec and spec.moved_from:
        raise ReconcilerError("moved_from can be used only in spec files.")
    desired = Desired({name: spec} if spec else {}, notifications=stored.notifications)
    deletes: list[Key] = [] if spec else [("monitor", name)]
    made = draft(request_for(workspace, desired, stored, frozenset(deletes), Manager.API))
    made.inspect(Inspector(workspace))
    made.raise_for_errors()
    applying.commit(workspace, made.outcome)
