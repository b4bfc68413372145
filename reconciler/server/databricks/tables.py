"""What these routes ask of their caller. `CatalogTables` applies the token's limits."""

from typing import Annotated

from fastapi import Depends

from reconciler.app.catalog_tables import CatalogTables
from reconciler.server.access import FilteringAdmin, FilteringOperator, FilteringViewer
from reconciler.server.queues import CHANGE_TURN


async def _to_read(access: FilteringViewer) -> CatalogTables:
    return CatalogTables(access)


async def _to_operate(access: FilteringOperator) -> CatalogTables:
    return CatalogTables(access)


async def _to_change(access: FilteringAdmin, _turn: Annotated[None, CHANGE_TURN]) -> CatalogTables:
    return CatalogTables(access)


ToRead = Annotated[CatalogTables, Depends(_to_read)]
ToOperate = Annotated[CatalogTables, Depends(_to_operate)]
ToChange = Annotated[CatalogTables, Depends(_to_change)]
