"""The specs as a whole, the audit log, and the caller."""

from fastapi import APIRouter

from reconciler.app import spec_errors
from reconciler.model.access import Caller
from reconciler.model.problems import SpecError
from reconciler.planning.plan import Plan
from reconciler.server.access import FilteringViewer, Viewer
from reconciler.server.api.bodies import Instant
from reconciler.server.paging import Page, Paging
from reconciler.server.queues import READ_TURN
from reconciler.store.audit import AuditEntry, AuditFilter

routes = APIRouter(tags=["installation"])


@routes.get("/plan", dependencies=[READ_TURN])
def get_plan(access: Viewer) -> Plan:
    """What the spec files would change, with no table opened. Errors in them are `problems`."""
    try:
        return access.reconciler.plan(offline=True)
    except SpecError as error:
        return Plan(problems=error.problems, offline=True)


@routes.get("/spec-errors")
def list_spec_errors(access: Viewer, paging: Paging) -> Page[str]:
    """What the daemon last found wrong with the spec files."""
    with access.reconciler.database.read() as session:
        return paging.of_all(spec_errors.current(session))


@routes.get("/audit")
def list_audit_entries(
    access: FilteringViewer,
    paging: Paging,
    name: str | None = None,
    kind: str | None = None,
    action: str | None = None,
    actor: str | None = None,
    since: Instant | None = None,
    until: Instant | None = None,
) -> Page[AuditEntry]:
    """Newest first."""
    names = None if name is None else [name]
    wanted = AuditFilter(names, kind, action, actor, since, until, paging.number)
    return paging.page(access.audit(wanted, paging.limit), lambda entry: entry.id)


@routes.get("/me")
def get_caller(access: FilteringViewer) -> Caller:
    """What the token grants."""
    return access.caller
