"""The audit log's page."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse

from reconciler.report import rendering
from reconciler.server.access import FilteringViewer
from reconciler.store.audit import ACTIONS, AuditFilter

routes = APIRouter()

PAGE_SIZE = 50


@routes.get("/audit")
def audit_page(
    access: FilteringViewer,
    name: str = "",
    kind: str = "",
    actor: str = "",
    before: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
) -> Response:
    name, kind, actor = name.strip(), kind.strip(), actor.strip()
    wanted = AuditFilter(
        names=[name] if name else None, kind=kind or None, actor=actor or None, before=before
    )
    found = access.audit(wanted, PAGE_SIZE + 1)
    page = rendering.page(
        "audit",
        access.caller,
        entries=found[:PAGE_SIZE],
        has_more=len(found) > PAGE_SIZE,
        kinds=list(ACTIONS),
        filters={"name": name, "kind": kind, "actor": actor},
    )
    return HTMLResponse(page)
