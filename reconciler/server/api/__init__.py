"""Our own API: the operations of `Reconciler`, as JSON."""

from fastapi import APIRouter, Depends
from fastapi.security import HTTPBearer

from reconciler.server.api import alerts, installation, monitors, refreshes, rules
from reconciler.server.errors import ErrorBody


def router() -> APIRouter:
    routes = APIRouter(
        prefix="/api/v1",
        dependencies=[Depends(HTTPBearer(auto_error=False))],  # for OpenAPI: the guard checks it
        responses={"4XX": {"model": ErrorBody, "description": "The request was refused."}},
        generate_unique_id_function=lambda route: route.name,
    )
    for topic in (monitors, refreshes, rules, alerts, installation):
        routes.include_router(topic.routes)
    return routes
