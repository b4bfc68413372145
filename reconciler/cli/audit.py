"""`audit`."""

from datetime import datetime
from typing import TYPE_CHECKING

import click

from reconciler.cli import options, output

if TYPE_CHECKING:
    from reconciler.app.api import Reconciler
    from reconciler.store.audit import AuditEntry

_ID = click.IntRange(1, 2**62)


@click.command(
    "audit",
    epilog=options.examples(
        "reconciler audit orders --since '7 days'",
        "reconciler audit --kind monitor --action delete --json",
    ),
)
@click.argument("name", required=False, shell_complete=options.complete_monitor)
@click.option("--kind", help="monitor, catalog, channel, refresh, alert, silence, delivery...")
@click.option("--action", help="create, update, replace, move, delete...")
@click.option("--actor", help="The user, daemon or token that did it.")
@click.option("--since", type=options.PastTime(), help="A time, or a duration before now.")
@click.option("--until", type=options.PastTime(), help="A time, or a duration before now.")
@click.option(
    "--limit", type=_ID, metavar="N", default=50, help="At most N entries.  [default: 50]"
)
@click.option("--before", type=_ID, metavar="ID", help="Only entries older than this one.")
@options.json_option
@options.pass_reconciler
def audit(
    reconciler: "Reconciler",
    name: str | None,
    kind: str | None,
    action: str | None,
    actor: str | None,
    since: datetime | None,
    until: datetime | None,
    limit: int,
    before: int | None,
    as_json: bool,
) -> None:
    """List who did what, and when, newest first. With NAME, only to that monitor.

    The JSON has each change's old and new values.
    """
    found = reconciler.audit(
        name,
        kind=kind,
        action=action,
        actor=actor,
        since=since,
        until=until,
        before=before,
        limit=limit + 1,
    )
    page = found[:limit]
    if as_json:
        output.print_json(page)
    else:
        output.print_table(
            ["id", "at", "actor", "kind", "name", "action", "commit", "summary"],
            map(_row, page),
            empty="No entry matches.",
        )
    if len(found) > limit:
        output.echo(f"For older entries, add --before {page[-1].id}.", err=True)


def _row(entry: "AuditEntry") -> tuple[object, ...]:
    commit, dash, mark = (entry.git_commit or "").partition("-")
    changed = ", ".join(field["field"] for field in entry.details.get("fields", ()))
    return (
        str(entry.id),
        entry.at,
        entry.actor,
        entry.kind,
        entry.name,
        entry.action,
        f"{commit[:8]}{dash}{mark}" or None,
        f"{changed}: {entry.summary}" if changed else entry.summary,
    )
