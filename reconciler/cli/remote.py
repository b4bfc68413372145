"""`check --server`: the gate of a daemon elsewhere, called as the local one is."""

import os
import time
from collections.abc import Sequence
from datetime import datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from reconciler.model.access import TOKEN_VARIABLE
from reconciler.model.errors import ReconcilerError

if TYPE_CHECKING:
    from requests import PreparedRequest, Response

    from reconciler.model.rule_results import Check

MOST_RETRIES = 12
LONGEST_WAIT_SECONDS = 60

_CONNECT_SECONDS = 10
_USUAL_WAIT_SECONDS = 5

server_option = click.option(
    "--server",
    metavar="URL",
    envvar="RECONCILER_SERVER",
    help=f"Ask this daemon, with the token in {TOKEN_VARIABLE}.  [RECONCILER_SERVER]",
)


class Server:
    def __init__(self, url: str) -> None:
        self._url = url.strip().rstrip("/")
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not self._url.lower().startswith(("http://", "https://")) or "@" in self._url:
            raise ReconcilerError("Write --server as http://HOST:PORT or https://HOST.")
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise ReconcilerError(f"Set {TOKEN_VARIABLE} to an operator's token for {self._url}.")

    def check(
        self,
        name: str,
        *,
        at: datetime | None = None,
        rules: Sequence[str] = (),
        samples: int = 0,
        dry_run: bool = False,
    ) -> "Check":
        from reconciler.model.rule_results import Check

        asked = {
            "at": at and at.isoformat(),
            "rules": rules,
            "samples": samples,
            "dry_run": dry_run,
        }
        answer = self._post_patiently(f"/api/v1/monitors/{quote(name, safe='')}/check", asked)
        try:
            if answer.ok:
                return Check.model_validate_json(answer.content)
            message = answer.json()["message"]
        except (ValueError, KeyError, TypeError):
            message = (
                f"{self._url} answered {answer.status_code} {answer.reason}, and not with a check. "
                "Is that the daemon's address?"
            )
        raise ReconcilerError(message)

    def _post_patiently(self, path: str, body: dict[str, Any]) -> "Response":
        """A daemon that is too busy has done nothing, so it is safe to ask again."""
        for _ in range(MOST_RETRIES):
            answer = self._post(path, body)
            if answer.status_code != HTTPStatus.TOO_MANY_REQUESTS:
                return answer
            asked = answer.headers.get("Retry-After", "")
            seconds = min(
                float(asked) if asked.isdecimal() else _USUAL_WAIT_SECONDS, LONGEST_WAIT_SECONDS
            )
            click.echo(f"{self._url} is busy. Trying again in {seconds:g} s.", err=True)
            time.sleep(seconds)
        return self._post(path, body)

    def _post(self, path: str, body: dict[str, Any]) -> "Response":
        import requests

        try:
            # The daemon ends a check at the monitor's timeout, so we wait as long as it does.
            return requests.post(
                self._url + path,
                json=body,
                auth=self._authorise,  # a plain header would lose to an entry in .netrc
                timeout=(_CONNECT_SECONDS, None),
                allow_redirects=False,
            )
        except requests.RequestException as error:
            raise ReconcilerError(f"No answer from {self._url}: {_first_cause(error)}") from None

    def _authorise(self, request: "PreparedRequest") -> "PreparedRequest":
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def _first_cause(error: BaseException) -> BaseException:
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return error
