"""`daemon`."""

import sys
from typing import TYPE_CHECKING

import click

from reconciler.cli import options

if TYPE_CHECKING:
    from reconciler.app.api import Reconciler


def _address(_context: click.Context, _option: click.Parameter, text: str) -> tuple[str, int]:
    host, _, port = text.strip().removeprefix("http://").removesuffix("/").rpartition(":")
    if not (port.isdecimal() and len(port) <= 5 and int(port) <= 65535):
        raise click.BadParameter("write it as HOST:PORT, such as 127.0.0.1:8080.")
    return host.strip("[]") or "127.0.0.1", int(port)


def _seconds(_context: click.Context, _option: click.Parameter, text: str) -> float:
    from reconciler.model.durations import parse_duration

    try:
        return parse_duration(text).total_seconds()
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command(
    "daemon",
    epilog=options.examples(
        "reconciler daemon", "reconciler daemon --listen 0.0.0.0:8080 --workers 8"
    ),
)
@click.option(
    "--listen",
    metavar="HOST:PORT",
    envvar="RECONCILER_LISTEN",
    default="127.0.0.1:8080",
    callback=_address,
    help="Where to serve HTTP.  [RECONCILER_LISTEN; default: 127.0.0.1:8080]",
)
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    metavar="N",
    envvar="RECONCILER_WORKERS",
    default=4,
    help="How many refreshes run at once.  [RECONCILER_WORKERS; default: 4]",
)
@click.option(
    "--poll-interval",
    metavar="DURATION",
    envvar="RECONCILER_POLL_INTERVAL",
    default="10 seconds",
    callback=_seconds,
    help="How often to look for commits on object stores.  "
    "[RECONCILER_POLL_INTERVAL; default: 10 seconds]",
)
@click.option(
    "--log-format",
    type=click.Choice(["json", "text"], case_sensitive=False),
    envvar="RECONCILER_LOG_FORMAT",
    help="[RECONCILER_LOG_FORMAT; default: text on a terminal, else json]",
)
@options.run_settings
@options.pass_reconciler
def daemon(
    reconciler: "Reconciler",
    listen: tuple[str, int],
    workers: int,
    poll_interval: float,
    log_format: str | None,
) -> None:
    """Apply the specs as they change, refresh, alert and serve HTTP, until stopped."""
    from reconciler.app import process
    from reconciler.daemon import service

    process.settle_in()
    log_format = log_format or ("text" if sys.stderr.isatty() else "json")
    service.run(reconciler, *listen, workers, poll_interval, log_format)
