"""`refresh` and `refreshes`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from reconciler.cli import options, output
from reconciler.cli.progress import progress_bar
from reconciler.model.runs import Refresh, RunState

if TYPE_CHECKING:
    from reconciler.app.api import Reconciler


@click.command(
    "refresh",
    epilog=options.examples("reconciler refresh orders", "reconciler refresh --all --json"),
)
@click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=options.complete_monitor)
@click.option("--all", "everything", is_flag=True, help="Refresh every monitor.")
@click.option("--full", is_flag=True, help="Read the table again, not only what has changed.")
@click.option(
    "--discard-history", is_flag=True, help="Drop windows whose rows the table no longer holds."
)
@click.option("--no-wait", is_flag=True, help="Queue the refreshes for the daemon.")
@options.json_option
@options.run_settings
@options.pass_reconciler
def refresh(
    reconciler: "Reconciler",
    names: tuple[str, ...],
    everything: bool,
    full: bool,
    discard_history: bool,
    no_wait: bool,
    as_json: bool,
) -> None:
    """Bring monitors' metrics and rule results up to date.

    Exits with 1 if any refresh fails or is canceled. A failing rule does not fail a refresh.
    """
    with progress_bar() as progress:
        results = reconciler.refresh(
            *names,
            all=everything,
            full=full,
            discard_history=discard_history,
            wait=not no_wait,
            progress=progress,
        )
    if as_json:
        output.print_json(results)
    else:
        _print_table(results, "There are no monitors. Run `reconciler apply` first.")
    unsuccessful = [each for each in results if each.state in (RunState.FAILED, RunState.CANCELED)]
    for each in results:
        if each in unsuccessful:
            output.echo(f"Error: {each.monitor}: {each.message}", err=True)
        elif each.message and not as_json:
            output.echo(f"{each.monitor}: {each.message}")
    if unsuccessful:
        click.get_current_context().exit(1)


@click.group(
    "refreshes",
    epilog=options.examples("reconciler refreshes list orders", "reconciler refreshes cancel 42"),
)
@options.settings
def refreshes() -> None:
    """List, inspect and cancel refreshes."""


@refreshes.command("list", epilog=options.examples("reconciler refreshes list orders --limit 5"))
@click.argument("name", shell_complete=options.complete_monitor)
@click.option(
    "--limit",
    type=click.IntRange(1, 2**31),
    metavar="N",
    help="Only the newest N.  [default: 25, or all with --json]",
)
@options.json_option
@options.pass_reconciler
def list_refreshes(reconciler: "Reconciler", name: str, limit: int | None, as_json: bool) -> None:
    """List a monitor's refreshes, newest first."""
    if as_json:
        output.print_json(reconciler.refreshes(name, limit))
    else:
        _print_table(reconciler.refreshes(name, limit or 25), f"'{name}' has not been refreshed.")


@refreshes.command("get", epilog=options.examples("reconciler refreshes get 42"))
@click.argument("refresh_id", metavar="ID", type=int)
@options.json_option
@options.pass_reconciler
def get_refresh(reconciler: "Reconciler", refresh_id: int, as_json: bool) -> None:
    """Show one refresh, with its message."""
    _print_one(reconciler.get_refresh(refresh_id), as_json)


@refreshes.command("cancel", epilog=options.examples("reconciler refreshes cancel 42"))
@click.argument("refresh_id", metavar="ID", type=int)
@options.json_option
@options.pass_reconciler
def cancel_refresh(reconciler: "Reconciler", refresh_id: int, as_json: bool) -> None:
    """Stop a pending or running refresh."""
    _print_one(reconciler.cancel_refresh(refresh_id), as_json)


def _print_table(results: Sequence[Refresh], empty: str) -> None:
    headings = (
        "id",
        "monitor",
        "state",
        "trigger",
        "started",
        "seconds",
        "version",
        "rows",
        "files",
    )
    rows = [
        (
            str(each.refresh_id),
            each.monitor,
            each.state,
            each.trigger,
            each.started_at,
            _seconds(each),
            each.table_version,
            each.rows_read,
            each.files_read,
        )
        for each in results
    ]
    output.print_table(headings, rows, empty)


def _print_one(result: Refresh, as_json: bool) -> None:
    if as_json:
        output.print_json(result)
        return
    output.print_fields(
        [
            ("Refresh", str(result.refresh_id)),
            ("Monitor", f"{result.monitor} (version {result.monitor_version})"),
            ("State", result.state),
            ("Trigger", f"{result.trigger} ({result.reason})"),
            ("Attempt", result.attempt),
            ("Scheduled", result.scheduled_at),
            ("Started", result.started_at),
            ("Seconds", _seconds(result)),
            ("Table version", result.table_version),
            ("Rows read", result.rows_read),
            ("Files read", result.files_read),
            ("Message", result.message or None),
        ]
    )


def _seconds(result: Refresh) -> float | None:
    return result.duration_seconds and round(result.duration_seconds, 2)
