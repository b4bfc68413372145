"""The dashboard's routes: pages for a browser, and the forms on them."""

from fastapi import APIRouter

from reconciler.server.dashboard import alerts, assets, audit, monitors


def router() -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    for part in (monitors, alerts, audit, assets):
        routes.include_router(part.routes)
    return routes
