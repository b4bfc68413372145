"""Monitors and their metrics."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from reconciler.app.inventory import MonitorInfo, describe
from reconciler.app.locations import Locator
from reconciler.model.base import Name
from reconciler.model.monitor import MonitorSpec
from reconciler.server.access import Admin, FilteringAdmin, FilteringViewer, Viewer
from reconciler.server.api.bodies import Body, Instant, Values
from reconciler.server.paging import Page, Paging
from reconciler.server.queues import CHANGE_TURN, READ_TURN

routes = APIRouter(prefix="/monitors", tags=["monitors"])


class Replacement(Body):
    spec: MonitorSpec


class NewMonitor(Replacement):
    name: Name


@routes.get("")
def list_monitors(access: FilteringViewer, paging: Paging) -> Page[MonitorInfo]:
    """In order of name."""
    page = paging.by_name(access.monitors(), lambda monitor: monitor.name)
    locator = Locator.stored(access.reconciler)
    return Page([describe(monitor, locator) for monitor in page.items], page.next_page_token)


@routes.post("", status_code=201, dependencies=[CHANGE_TURN])
def create_monitor(access: FilteringAdmin, body: NewMonitor) -> MonitorInfo:
    """It belongs to the API, so spec files do not prune it. Its tables must be in catalogs."""
    access.create(body.name, body.spec)
    return access.reconciler.show(body.name)


@routes.get("/{name}")
def get_monitor(access: Viewer, name: str) -> MonitorInfo:
    return access.reconciler.show(name)


@routes.put("/{name}", dependencies=[CHANGE_TURN])
def replace_monitor(access: Admin, name: str, body: Replacement) -> MonitorInfo:
    """Replace the whole spec. Refused for a monitor from a spec file."""
    access.update(name, lambda _present: body.spec)
    return access.reconciler.show(name)


@routes.delete("/{name}", status_code=204, dependencies=[CHANGE_TURN])
def delete_monitor(access: Admin, name: str) -> None:
    """Its metric tables are kept. Refused for a monitor from a spec file."""
    access.delete(name)


@routes.get("/{name}/metrics", response_model=Page[dict[str, Any]], dependencies=[READ_TURN])
def list_metrics(
    access: Viewer,
    paging: Paging,
    name: str,
    drift: bool = False,
    column: str | None = None,
    slice: Annotated[
        str, Query(description="all, an expression, expression=value, or ''.")
    ] = "all",
    granularity: str | None = None,
    since: Instant | None = None,
    last: Annotated[int | None, Query(ge=1, description="This many of the newest windows.")] = None,
) -> Values:
    """Rows of the profile table or of the drift table, oldest window first."""

    def fetch(offset: int, limit: int) -> list[dict[str, Any]]:
        rows = access.reconciler.metrics(
            name,
            drift=drift,
            column=column,
            slice=slice or None,
            granularity=granularity,
            since=since,
            last=last,
            offset=offset,
            limit=limit,
        )
        return list(rows.to_pylist(maps_as_pydicts="strict"))

    return Values(paging.by_position(fetch))
