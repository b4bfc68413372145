"""Refreshes."""

from fastapi import APIRouter

from reconciler.model.access import Role
from reconciler.model.runs import Refresh
from reconciler.server.access import FilteringOperator, FilteringViewer, Operator, Viewer
from reconciler.server.api.bodies import Body
from reconciler.server.paging import Page, Paging

routes = APIRouter(tags=["refreshes"])


class NewRefresh(Body):
    full: bool = False
    discard_history: bool = False


@routes.get("/monitors/{name}/refreshes")
def list_refreshes(access: Viewer, paging: Paging, name: str) -> Page[Refresh]:
    """Newest first."""
    found = access.reconciler.refreshes(name, paging.limit, before=paging.number)
    return paging.page(found, lambda refresh: refresh.refresh_id)


@routes.post("/monitors/{name}/refreshes", status_code=202)
def start_refresh(access: Operator, name: str, body: NewRefresh | None = None) -> Refresh:
    """Queue a refresh. `discard_history` cannot be undone, and needs an admin."""
    body = body or NewRefresh()
    if body.discard_history:
        access.caller.require(Role.ADMIN)
    (queued,) = access.reconciler.refresh(
        name, full=body.full, discard_history=body.discard_history, wait=False
    )
    return queued


@routes.get("/refreshes/{refresh_id}")
def get_refresh(access: FilteringViewer, refresh_id: int) -> Refresh:
    return access.refresh(refresh_id)


@routes.post("/refreshes/{refresh_id}/cancel")
def cancel_refresh(access: FilteringOperator, refresh_id: int) -> Refresh:
    """Refused once it has ended."""
    return access.reconciler.cancel_refresh(access.refresh(refresh_id).refresh_id)
