"""`w.data_quality`, the newer API. It names a monitor by its table's id."""

from functools import partial
from typing import Annotated, Literal
from uuid import UUID

from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel

from reconciler.app.catalog_tables import CatalogTables, id_of
from reconciler.model.errors import ReconcilerError
from reconciler.model.monitor import MonitorSpec
from reconciler.model.runs import Refresh
from reconciler.planning.stored import StoredMonitor
from reconciler.server.databricks import profiling_config
from reconciler.server.databricks.replies import Json, monitor_info, refresh_info, refresh_of
from reconciler.server.databricks.settings import Settings
from reconciler.server.databricks.tables import ToChange, ToOperate, ToRead
from reconciler.server.paging import Paging

routes = APIRouter(prefix="/api/data-quality/v1/monitors")

_MONITOR = "/{object_type}/{object_id}"
_REFRESH = _MONITOR + "/refreshes/{refresh_id}"

ObjectType = Literal["table", "schema"]


class Changes(BaseModel):
    data_profiling_config: Json = {}


class Monitor(Changes):
    object_type: ObjectType
    object_id: UUID


def _table_id(object_type: ObjectType, object_id: UUID) -> str:
    if object_type == "schema":
        message = "Anomaly detection for a whole schema is not offered. Use rules with 'anomaly'."
        raise HTTPException(501, message)
    return str(object_id)


TableId = Annotated[str, Depends(_table_id)]


@routes.post("")
def create_monitor(tables: ToChange, body: Monitor) -> Json:
    table = tables.table_with(_table_id(body.object_type, body.object_id))
    if not body.data_profiling_config.get("output_schema_id"):
        raise ReconcilerError("data_profiling_config.output_schema_id: This field is required.")
    settings = Settings.parse(profiling_config.to_older(body.data_profiling_config, tables))
    return _monitor(tables, tables.create(table, partial(settings.spec, tables)))


@routes.get("")
def list_monitor(tables: ToRead, paging: Paging) -> Json:
    page = paging.by_name(tables.monitors(), lambda monitor: monitor.name)
    shown = [_monitor(tables, monitor) for monitor in page.items]
    return {"monitors": shown, "next_page_token": page.next_page_token}


@routes.get(_MONITOR)
def get_monitor(tables: ToRead, table_id: TableId) -> Json:
    return _monitor(tables, tables.monitor(tables.table_with(table_id)))


@routes.patch(_MONITOR)
def update_monitor(tables: ToChange, table_id: TableId, update_mask: str, body: Changes) -> Json:
    name = tables.monitor(tables.table_with(table_id)).name

    def edit(present: MonitorSpec) -> MonitorSpec:
        return profiling_config.updated(present, body.data_profiling_config, update_mask, tables)

    return _monitor(tables, tables.access.update(name, edit))


@routes.delete(_MONITOR)
def delete_monitor(tables: ToChange, table_id: TableId) -> Json:
    tables.access.delete(tables.monitor(tables.table_with(table_id)).name)
    return {}


@routes.post(f"{_MONITOR}/refreshes")
def create_refresh(tables: ToOperate, table_id: TableId) -> Json:
    name = tables.monitor(tables.table_with(table_id)).name
    (queued,) = tables.access.reconciler.refresh(name, wait=False)
    return _refresh(table_id, queued)


@routes.get(f"{_MONITOR}/refreshes")
def list_refresh(tables: ToRead, table_id: TableId, paging: Paging) -> Json:
    name = tables.monitor(tables.table_with(table_id)).name
    found = tables.access.reconciler.refreshes(name, paging.limit, before=paging.number)
    page = paging.page(found, lambda refresh: refresh.refresh_id)
    shown = [_refresh(table_id, refresh) for refresh in page.items]
    return {"refreshes": shown, "next_page_token": page.next_page_token}


@routes.get(_REFRESH)
def get_refresh(tables: ToRead, table_id: TableId, refresh_id: int) -> Json:
    return _refresh(table_id, refresh_of(tables, tables.table_with(table_id), refresh_id))


@routes.post(f"{_REFRESH}/cancel")
def cancel_refresh(tables: ToOperate, table_id: TableId, refresh_id: int) -> Json:
    found = refresh_of(tables, tables.table_with(table_id), refresh_id)
    return {
        "refresh": _refresh(table_id, tables.access.reconciler.cancel_refresh(found.refresh_id))
    }


@routes.api_route(_REFRESH, methods=["PATCH", "DELETE"])
def change_refresh(_tables: ToOperate) -> None:
    raise HTTPException(501, "A refresh can be neither updated nor deleted, as at Databricks.")


def _monitor(tables: CatalogTables, monitor: StoredMonitor) -> Json:
    return {
        "object_type": "table",
        "object_id": id_of(monitor.spec.table_name),
        profiling_config.ROOT: profiling_config.from_info(monitor_info(tables, monitor)),
    }


def _refresh(table_id: str, refresh: Refresh) -> Json:
    info = refresh_info(refresh)
    return info | {
        "object_type": "table",
        "object_id": table_id,
        "state": f"MONITOR_REFRESH_STATE_{info['state']}",
        "trigger": f"MONITOR_REFRESH_TRIGGER_{info['trigger']}",
    }
