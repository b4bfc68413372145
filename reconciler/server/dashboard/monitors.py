"""The overview, a monitor's page, and its buttons."""

from contextlib import suppress
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from reconciler.app import reports
from reconciler.app.pages.monitor import RUNS_SHOWN, monitor_view
from reconciler.app.pages.overview import overview
from reconciler.model.errors import ConflictError
from reconciler.report import rendering
from reconciler.report.selection import Selection
from reconciler.report.views import Search
from reconciler.server.access import FilteringOperator, FilteringViewer, Operator, Viewer
from reconciler.server.queues import READ_TURN

routes = APIRouter()

Selected = Annotated[Selection, Depends()]


@routes.get("/")
def overview_page(access: FilteringViewer, search: Annotated[Search, Depends()]) -> Response:
    return HTMLResponse(rendering.page("overview", access.caller, view=overview(access, search)))


@routes.get("/monitors/{name}", dependencies=[READ_TURN])
def monitor_page(access: Viewer, name: str, selection: Selected) -> Response:
    view = monitor_view(access.reconciler, access.monitor(name), selection)
    return HTMLResponse(rendering.monitor_page(view, access.caller))


@routes.get("/monitors/{name}/runs")
def run_states(access: Viewer, name: str) -> dict[int, str]:
    """An open page asks for these, and loads itself again when they change."""
    return {run.refresh_id: run.state for run in access.reconciler.refreshes(name, RUNS_SHOWN)}


@routes.get("/monitors/{name}/report", dependencies=[READ_TURN])
def download_report(access: Viewer, name: str, selection: Selected) -> Response:
    attachment = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}.html"}
    return HTMLResponse(reports.html(access.reconciler, name, selection), headers=attachment)


@routes.post("/monitors/{name}/refresh")
def start_refresh(access: Operator, name: str, selection: Selected) -> Response:
    access.reconciler.refresh(name, wait=False)
    return _back_to(name, selection)


@routes.post("/refreshes/{refresh_id}/cancel")
def cancel_refresh(access: FilteringOperator, refresh_id: int, selection: Selected) -> Response:
    name = access.refresh(refresh_id).monitor
    with suppress(ConflictError):  # it has just ended, as the page will show
        access.reconciler.cancel_refresh(refresh_id)
    return _back_to(name, selection)


def _back_to(name: str, selection: Selection) -> Response:
    return RedirectResponse(f"/monitors/{quote(name)}{selection.query()}", 303)
