"""Where Unity Catalog keeps a table. Managed tables live at paths that nobody could guess."""

from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from reconciler.lake.errors import StorageError, TableNotFoundError, UnreadableTableError
from reconciler.model.secrets import scrub

_TIMEOUT_SECONDS = (5, 30)
_RETRY = Retry(
    total=3,
    backoff_factor=0.2,
    status_forcelist=(429, 500, 502, 503, 504),
    respect_retry_after_header=False,
    raise_on_status=False,
)


def storage_location(host: str, token: str | None, full_name: str) -> str:
    """The URI of `catalog.schema.table`. The host and the token have their secrets resolved."""
    table = _describe(host, token and token.strip(), full_name)
    kind = str(table.get("table_type") or "table").lower().replace("_", " ")
    data_format = str(table.get("data_source_format") or "DELTA")
    if kind.endswith("view"):
        raise UnreadableTableError(
            f"{full_name} is a {kind}, which has no Delta log to read. "
            "Monitor the tables that it selects from."
        )
    if data_format != "DELTA" and not data_format.startswith("DELTA_UNIFORM"):
        raise UnreadableTableError(f"{full_name} is stored as {data_format}, not as Delta.")
    if not table.get("storage_location"):
        raise UnreadableTableError(f"Unity Catalog gives no storage location for {full_name}.")
    return str(table["storage_location"])


def _describe(host: str, token: str | None, full_name: str) -> dict[str, Any]:
    url = f"{host.rstrip('/')}/api/2.1/unity-catalog/tables/{quote(full_name, safe='')}"
    failure = f"Cannot look up {full_name} in Unity Catalog"
    if token and not (token.isascii() and token.isprintable()):
        raise StorageError(f"{failure}: the token holds a line break or a character beyond ASCII.")
    try:
        with requests.Session() as session:
            session.mount(url, HTTPAdapter(max_retries=_RETRY))
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            response = session.get(
                url, headers=headers, timeout=_TIMEOUT_SECONDS, allow_redirects=False
            )
    except requests.RequestException as error:
        raise StorageError(f"{failure}: {scrub(str(error), [token or ''])}") from None

    status = f"{response.status_code} {response.reason}"
    if response.status_code == HTTPStatus.NOT_FOUND:
        raise TableNotFoundError(f"Unity Catalog has no table {full_name}.")
    if response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        raise StorageError(f"{failure}: {status}. Check the token, and that it may see the table.")
    if response.status_code != HTTPStatus.OK:
        raise StorageError(f"{failure}: the server answered {status}.")
    try:
        return dict(response.json())
    except (TypeError, ValueError):
        raise StorageError(f"{failure}: the answer describes no table. Check the host.") from None
