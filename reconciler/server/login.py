"""Logging a browser in with a token, and out again."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from reconciler.app.identity import LOGIN_LASTS, Identities
from reconciler.report import rendering
from reconciler.server.guard import COOKIE

# Browsers take //host and /\host for another site, also with a tab or line break in between.
_OWN_PATH = re.compile(r"/(?![/\\])[^\x00-\x1f]*")


def router(identities: Identities) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.get("/login")
    def login_page(after: Annotated[str, Query(alias="next")] = "/") -> Response:
        return HTMLResponse(rendering.login_page(None, _own_path(after)))

    @routes.post("/login")
    def log_in(
        request: Request,
        token: Annotated[str, Form()] = "",
        after: Annotated[str, Form(alias="next")] = "/",
    ) -> Response:
        caller = identities.of_token(token.strip())
        if caller is None:
            page = rendering.login_page("That token is not valid.", _own_path(after))
            return HTMLResponse(page, 401)
        response = RedirectResponse(_own_path(after), 303)
        response.set_cookie(
            COOKIE,
            identities.log_in(caller),
            max_age=int(LOGIN_LASTS.total_seconds()),
            httponly=True,
            samesite="lax",  # so that a link in an alert opens its page
            # Behind a proxy that ends TLS, only the browser knows that it is using HTTPS.
            secure=request.headers.get("origin", str(request.url)).startswith("https:"),
        )
        return response

    @routes.post("/logout")
    def log_out(request: Request) -> Response:
        if cookie := request.cookies.get(COOKIE):
            identities.log_out(cookie)
        response = RedirectResponse("/login", 303)
        response.delete_cookie(COOKIE)
        return response

    return routes


def _own_path(path: str) -> str:
    return path if _OWN_PATH.fullmatch(path) else "/"
