"""What every request passes before it reaches a route, or its body is read."""

from contextlib import nullcontext
from urllib.parse import quote

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reconciler.app.identity import Identities
from reconciler.model.access import Caller, ForbiddenError
from reconciler.model.errors import ReconcilerError
from reconciler.server import errors, queues

COOKIE = "reconciler_login"

# The Databricks SDK asks for the last of these before it sends a token. None holds any data.
_PUBLIC_PATHS = {"/healthz", "/readyz", "/login", "/logout", "/.well-known/databricks-config"}
_PUBLIC_FOLDER = "/assets/"
_READING = {"GET", "HEAD"}
_HEADERS = {
    # Inline styles are for Plotly, which writes a style element.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer, browsers would send our own forms with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Guard:
    """Sets `request.state.caller`, which is None on public paths and on no others."""

    def __init__(self, app: ASGIApp, identities: Identities) -> None:
        self._app = app
        self._identities = identities
        self._requests = queues.Limit("requests", queues.MOST_REQUESTS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})
        request, started = Request(scope), False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            # Probes must get through, and a caller with no token must not be able to hold a place.
            with nullcontext() if _is_public(scope["path"]) else self._requests.admit():
                answer = await self._turn_away(request) or self._app
                await answer(scope, receive, send_with_headers)
        except Exception as error:
            if started:
                raise
            await errors.explain(request, error)(scope, receive, send_with_headers)

    async def _turn_away(self, request: Request) -> Response | None:
        path, query = request.scope["path"], request.scope["query_string"]
        if "\0" in path or b"%00" in query:  # PostgreSQL cannot even compare with it
            raise ReconcilerError("An address cannot contain a NUL character.")
        # A body that does not declare its length is cut off as it is read.
        if int(request.headers.get("content-length", 0)) > errors.MAX_BODY_BYTES:
            raise HTTPException(413)
        if _is_public(path):
            _refuse_other_sites(request, demand_proof=False)
            request.state.caller = None
        elif caller := await run_in_threadpool(self._identify, request):
            request.state.caller = caller
        elif errors.is_browsing(request):
            wanted = quote(path).encode() + b"?" * bool(query) + query
            after = f"?next={quote(wanted, safe='')}" if request.method in _READING else ""
            return RedirectResponse(f"/login{after}", 303)
        else:
            message = "This needs a valid token, sent as 'Authorization: Bearer TOKEN'."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        return None

    def _identify(self, request: Request) -> Caller | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._identities.of_token(token.strip())
        if cookie := request.cookies.get(COOKIE):
            _refuse_other_sites(request, demand_proof=True)
            return self._identities.of_cookie(cookie)
        return None


def _is_public(path: str) -> bool:
    return path in _PUBLIC_PATHS or path.startswith(_PUBLIC_FOLDER)


def _refuse_other_sites(request: Request, *, demand_proof: bool) -> None:
    """Browsers say where a change comes from, in headers that no page can set.

    SameSite would not do alone: another port or subdomain counts as the same site.
    """
    if request.method in _READING:
        return
    if site := request.headers.get("sec-fetch-site"):
        ours = site == "same-origin"
    elif origin := request.headers.get("origin"):
        ours = origin.partition("://")[2] == request.headers.get("host")
    else:
        ours = not demand_proof
    if not ours:
        raise ForbiddenError("This request did not come from the dashboard, so it was refused.")
