"""`alerts`, `silence` and `channels`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from reconciler.cli import options, output
from reconciler.model.alerts import Silence

if TYPE_CHECKING:
    from reconciler.app.api import Reconciler


@click.command(
    "alerts", epilog=options.examples("reconciler alerts", "reconciler alerts orders --all")
)
@click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=options.complete_monitor)
@click.option("--all", "resolved", is_flag=True, help="Include alerts that have been resolved.")
@click.option("--limit", type=click.IntRange(1, 2**31), metavar="N", help="Only the newest N.")
@options.json_option
@options.pass_reconciler
def alerts(
    reconciler: "Reconciler",
    names: tuple[str, ...],
    resolved: bool,
    limit: int | None,
    as_json: bool,
) -> None:
    """List the open alerts of some monitors or of all, newest first."""
    found = reconciler.alerts(*names, resolved=resolved, limit=limit)
    if as_json:
        output.print_json(found)
        return
    headings = ("monitor", "rule", "partition", "status", "state", "since", "explanation")
    rows = [
        (
            each.monitor,
            each.rule or "(refresh)",
            each.partition or None,
            each.severity,
            each.state,
            each.opened_at,
            " ".join(each.explanation.split()),
        )
        for each in found
    ]
    output.print_table(headings, rows, "There are no alerts.")


@click.command(
    "silence",
    epilog=options.examples(
        'reconciler silence orders --for "2 hours" --reason "backfill of March"',
        'reconciler silence orders --rule null_count_id --for "1 day" --reason "fix on its way"',
        "reconciler silence --list",
        "reconciler silence --end 3",
    ),
)
@click.argument("name", required=False, shell_complete=options.complete_monitor)
@click.option("--rule", metavar="RULE", help="Mute this rule alone.")
@click.option("--for", "duration", metavar="DURATION", help="How long, such as '2 hours'.")
@click.option("--reason", metavar="TEXT", help="Why, for the audit log.")
@click.option("--list", "listing", is_flag=True, help="List the silences in force.")
@click.option("--end", type=int, metavar="ID", help="End a silence now.")
@options.json_option
@options.pass_reconciler
def silence(
    reconciler: "Reconciler",
    name: str | None,
    rule: str | None,
    duration: str | None,
    reason: str | None,
    listing: bool,
    end: int | None,
    as_json: bool,
) -> None:
    """Mute a monitor's alerts for a while. Rules are still judged, and `check` still blocks."""
    creating = (duration, reason, rule) != (None, None, None)
    if creating + listing + (end is not None) > 1:
        raise click.UsageError("Create a silence, --list them or --end one: one at a time.")
    if end is not None:
        result = reconciler.end_silence(end)
    elif listing or not (name or creating):
        _print(reconciler.silences(name), as_json)
        return
    elif name and duration and reason:
        result = reconciler.silence(name, duration, reason, rule)
    else:
        raise click.UsageError("A silence needs a monitor's NAME, --for and --reason.")
    if as_json:
        output.print_json(result)
    else:
        _print([result], as_json=False)


@click.group("channels", epilog=options.examples("reconciler channels test oncall"))
@options.settings
def channels() -> None:
    """Work with the channels that messages go to."""


@channels.command("test", epilog=options.examples("reconciler channels test oncall"))
@click.argument("name")
@options.json_option
@options.pass_reconciler
def test_channel(reconciler: "Reconciler", name: str, as_json: bool) -> None:
    """Send a test message to a channel that has been applied."""
    reconciler.test_channel(name)
    if as_json:
        output.print_json({"channel": name, "sent": True})
    else:
        output.echo(f"Sent a test message to '{name}'.")


def _print(silences: Sequence[Silence], as_json: bool) -> None:
    if as_json:
        output.print_json(silences)
        return
    rows = [
        (each.silence_id, each.monitor, each.rule, each.expires_at, each.created_by, each.reason)
        for each in silences
    ]
    headings = ("id", "monitor", "rule", "until", "by", "reason")
    output.print_table(headings, rows, "No silence is in force.")
