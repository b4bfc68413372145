"""The alerts page, and silencing."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from reconciler.report import rendering
from reconciler.server.access import FilteringOperator, FilteringViewer, Operator

routes = APIRouter()

PAGE_SIZE = 50


@routes.get("/alerts")
def alerts_page(
    access: FilteringViewer,
    monitor: str = "",
    resolved: bool = False,
    before: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
) -> Response:
    found = access.alerts(monitor or None, resolved=resolved, before=before, limit=PAGE_SIZE + 1)
    page = rendering.page(
        "alerts",
        access.caller,
        alerts=found[:PAGE_SIZE],
        has_more=len(found) > PAGE_SIZE,
        silences=access.silences(monitor or None),
        monitor=monitor,
        resolved=resolved,
    )
    return HTMLResponse(page)


@routes.post("/monitors/{name}/silence")
def start_silence(
    access: Operator,
    name: str,
    duration: Annotated[str, Form()] = "",
    reason: Annotated[str, Form()] = "",
    rule: Annotated[str, Form()] = "",
) -> Response:
    access.reconciler.silence(name, duration, reason, rule or None)
    return RedirectResponse("/alerts", 303)


@routes.post("/silences/{silence_id}/end")
def end_silence(access: FilteringOperator, silence_id: int) -> Response:
    access.reconciler.end_silence(access.silence(silence_id).silence_id)
    return RedirectResponse("/alerts", 303)
