"""The HTTP application that the daemon serves."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.gzip import GZipMiddleware

from reconciler.app.api import Reconciler
from reconciler.app.identity import Identities
from reconciler.server import access, api, dashboard, databricks, errors, guard, health, login
from reconciler.server.queues import Queues


def create_app(
    reconciler: Reconciler, vitals: health.Health, admin_token: str | None = None
) -> FastAPI:
    """`admin_token` is accepted beside the stored tokens."""
    app = FastAPI(
        title="reconciler",
        version=version("lakehouse-reconciler"),
        dependencies=[Depends(access.deny_by_default)],
        # FastAPI's documentation pages load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
    )
    app.state.reconciler = reconciler
    app.state.queues = Queues()
    identities = Identities(reconciler, admin_token)
    app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=errors.MAX_BODY_BYTES)
    app.add_middleware(guard.Guard, identities=identities)  # the last one added runs first
    errors.install(app)

    app.include_router(health.router(reconciler, vitals))
    app.include_router(login.router(identities))
    app.include_router(api.router())
    app.include_router(databricks.router())
    app.include_router(dashboard.router())
    return app
