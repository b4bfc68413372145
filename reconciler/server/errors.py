"""Errors as responses: a page for a browser, and for programs the body that Databricks sends.

For minutes, and POSTs too, the Databricks SDK retries 429, 503 and whatever says "Unexpected
error". So we send 429 only for a request that has done nothing, and the others never.
"""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from reconciler.app.managed import AlreadyExistsError
from reconciler.model.access import ForbiddenError
from reconciler.model.errors import ConflictError, NotFoundError, ReconcilerError
from reconciler.model.problems import format_field
from reconciler.report import rendering
from reconciler.store.database import StateError

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 1024 * 1024

# The first class that fits decides.
_OURS: list[tuple[type[ReconcilerError], int, str]] = [
    (ForbiddenError, 403, "PERMISSION_DENIED"),
    (NotFoundError, 404, "RESOURCE_DOES_NOT_EXIST"),
    (AlreadyExistsError, 409, "RESOURCE_ALREADY_EXISTS"),
    (ConflictError, 409, "INVALID_STATE"),
    (StateError, 500, "INTERNAL_ERROR"),
    (ReconcilerError, 400, "INVALID_PARAMETER_VALUE"),
]
_CODES = {
    400: "INVALID_PARAMETER_VALUE",
    401: "UNAUTHENTICATED",
    404: "ENDPOINT_NOT_FOUND",
    429: "REQUEST_LIMIT_EXCEEDED",
}
_MOST_COMPLAINTS = 10


class ErrorBody(BaseModel):
    error_code: str
    message: str


def install(app: FastAPI) -> None:
    for kind in (ReconcilerError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, explain)


def is_browsing(request: Request) -> bool:
    is_api = request.scope["path"].startswith("/api/")
    return not is_api and "text/html" in request.headers.get("accept", "")


def explain(request: Request, error: Exception) -> Response:
    match error:
        case ReconcilerError():
            status, code = next(each[1:] for each in _OURS if isinstance(error, each[0]))
            if isinstance(error, StateError):  # its text has the database's address
                log.error("A request failed", exc_info=error)
                return _respond(request, status, code, "The server cannot reach its state.")
            return _respond(request, status, code, str(error))
        case RequestValidationError():
            return _respond(request, 400, _CODES[400], _complaints(error))
        case HTTPException(status_code=413):
            message = f"A request's body has at most {MAX_BODY_BYTES:,} bytes."
            return _respond(request, 413, _CODES[400], message)
        case HTTPException(status_code=status):
            code = _CODES.get(status, HTTPStatus(status).name)
            return _respond(request, status, code, str(error.detail), error.headers)
        case _:
            log.error("A request failed", exc_info=error, extra={"path": request.scope["path"]})
            message = "This is a fault in reconciler. The daemon's log says where it happened."
            return _respond(request, 500, "INTERNAL_ERROR", message)


def _complaints(error: RequestValidationError) -> str:
    return "\n".join(
        f"The body is not valid JSON: {each['ctx']['error']}."
        if each["type"] == "json_invalid"
        else f"{format_field(each['loc'][1:]) or each['loc'][0]}: "
        + each["msg"].removeprefix("Value error, ")
        for each in error.errors()[:_MOST_COMPLAINTS]
        if each["type"] != "default_factory_not_called"  # it only follows from another
    )


def _respond(
    request: Request, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    message = message.encode(errors="replace").decode()  # it may quote a lone surrogate from JSON
    if is_browsing(request):
        return HTMLResponse(rendering.error_page(status, message), status, headers)
    message = message.replace("Unexpected error", "unexpected error")  # a library's words
    return JSONResponse({"error_code": code, "message": message}, status, headers)
