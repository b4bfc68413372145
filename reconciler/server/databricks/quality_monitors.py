"""`w.quality_monitors`, the older API. It names a monitor by its table."""

from functools import partial

from fastapi import APIRouter

from reconciler.model.runs import Refresh, Trigger
from reconciler.server.databricks.replies import Json, monitor_info, refresh_info, refresh_of
from reconciler.server.databricks.settings import Settings
from reconciler.server.databricks.tables import ToChange, ToOperate, ToRead

routes = APIRouter(prefix="/api/2.1")

_MONITOR = "/unity-catalog/tables/{table}/monitor"
_LISTED_REFRESHES = 25


@routes.post(_MONITOR)
def create(tables: ToChange, table: str, body: Json) -> Json:
    build = partial(Settings.parse(body).spec, tables)
    return monitor_info(tables, tables.create(table, build))


@routes.get(_MONITOR)
def get(tables: ToRead, table: str) -> Json:
    return monitor_info(tables, tables.monitor(table))


@routes.put(_MONITOR)
def update(tables: ToChange, table: str, body: Json) -> Json:
    changed = tables.access.update(
        tables.monitor(table).name,
        lambda present: Settings.parse(body).spec(tables, present.table_name, present),
    )
    return monitor_info(tables, changed)


@routes.delete(_MONITOR)
def delete(tables: ToChange, table: str) -> Json:
    tables.access.delete(tables.monitor(table).name)
    return {}


@routes.post(f"{_MONITOR}/refreshes")
def run_refresh(tables: ToOperate, table: str) -> Json:
    (queued,) = tables.access.reconciler.refresh(tables.monitor(table).name, wait=False)
    return _shown(queued)


@routes.get(f"{_MONITOR}/refreshes")
def list_refreshes(tables: ToRead, table: str) -> Json:
    found = tables.access.reconciler.refreshes(tables.monitor(table).name, _LISTED_REFRESHES)
    return {"refreshes": list(map(_shown, found))}


@routes.get(_MONITOR + "/refreshes/{refresh_id}")
def get_refresh(tables: ToRead, table: str, refresh_id: int) -> Json:
    return _shown(refresh_of(tables, table, refresh_id))


@routes.post(_MONITOR + "/refreshes/{refresh_id}/cancel")
def cancel_refresh(tables: ToOperate, table: str, refresh_id: int) -> Json:
    tables.access.reconciler.cancel_refresh(refresh_of(tables, table, refresh_id).refresh_id)
    return {}


@routes.post("/quality-monitoring/tables/{table}/monitor/dashboard")
def regenerate_dashboard(tables: ToOperate, table: str) -> Json:
    """Our dashboard is always up to date, so this only says where it is."""
    return {"dashboard_id": tables.monitor(table).name, "parent_folder": "/monitors"}


def _shown(refresh: Refresh) -> Json:
    is_known = refresh.trigger is not Trigger.DATA_CHANGE
    return refresh_info(refresh) | {"trigger": refresh.trigger if is_known else "UNKNOWN_TRIGGER"}
