"""What scripts ask before they get to monitors."""

from fastapi import APIRouter

from reconciler.server.access import FilteringViewer
from reconciler.server.databricks.replies import Json
from reconciler.server.databricks.tables import ToRead

routes = APIRouter()


@routes.get("/.well-known/databricks-config")
async def host_settings() -> Json:
    """The SDK asks as it starts, with no token, and warns if there is no answer."""
    return {}


@routes.get("/api/2.0/preview/scim/v2/Me")
def current_user(access: FilteringViewer) -> Json:
    name = access.caller.name
    return {"id": name, "userName": name, "displayName": name, "active": True}


@routes.get("/api/2.1/unity-catalog/tables/{table}")
def get_table(tables: ToRead, table: str) -> Json:
    full_name = tables.spelling(table)
    catalog, schema, name = full_name.split(".")
    return {
        "table_id": tables.hand_out_id(full_name),
        "full_name": full_name,
        "catalog_name": catalog,
        "schema_name": schema,
        "name": name,
        "table_type": "EXTERNAL",
        "data_source_format": "DELTA",
        "storage_location": tables.location(full_name),
    }


@routes.get("/api/2.1/unity-catalog/schemas/{schema}")
def get_schema(tables: ToRead, schema: str) -> Json:
    full_name = tables.schema(schema)
    catalog, name = full_name.split(".")
    return {
        "schema_id": tables.hand_out_id(full_name),
        "full_name": full_name,
        "catalog_name": catalog,
        "name": name,
    }
