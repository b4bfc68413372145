"""The monitoring API of Databricks, in both its generations, as its SDK calls it."""

from fastapi import APIRouter

from reconciler.server.databricks import data_quality, lookups, quality_monitors


def router() -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    for service in (quality_monitors, data_quality, lookups):
        routes.include_router(service.routes)
    return routes
