"""The HTTP application that the daemon serves."""

from importlib.metadata import version

from fastapi import FastAPI

from reconciler.app.api import Reconciler
from reconciler.server import health


def create_app(reconciler: Reconciler, vitals: health.Health) -> FastAPI:
    # FastAPI's documentation pages load their scripts from the internet.
    app = FastAPI(
        title="reconciler", version=version("lakehouse-reconciler"), docs_url=None, redoc_url=None
    )
    app.include_router(health.router(reconciler, vitals))
    return app
