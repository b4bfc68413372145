"""`list`, `show` and `export`."""

from textwrap import indent
from typing import TYPE_CHECKING

import click

from reconciler.cli import options, output

if TYPE_CHECKING:
    from reconciler.app.api import Reconciler
    from reconciler.app.inventory import MonitorInfo


@click.command("list", epilog=options.examples("reconciler list", "reconciler list --json"))
@options.json_option
@options.pass_reconciler
def list_monitors(reconciler: "Reconciler", as_json: bool) -> None:
    """List the stored monitors."""
    monitors = reconciler.list()
    if as_json:
        output.print_json(monitors)
        return
    output.print_table(
        ["name", "status", "version", "profile", "rules", "runs", "table"],
        [
            (
                monitor.name,
                monitor.status,
                monitor.monitor_version,
                monitor.profile,
                len(monitor.spec.get("rules", ())),
                _triggers(monitor),
                monitor.table_name,
            )
            for monitor in monitors
        ],
        empty="No monitors yet. Write a spec with `reconciler init TABLE`, then apply it.",
    )


@click.command("show", epilog=options.examples("reconciler show orders"))
@click.argument("name", shell_complete=options.complete_monitor)
@options.json_option
@options.pass_reconciler
def show(reconciler: "Reconciler", name: str, as_json: bool) -> None:
    """Show one stored monitor: its status, its output tables and its spec."""
    from reconciler.loader.dump import to_yaml

    monitor = reconciler.show(name)
    if as_json:
        output.print_json(monitor)
        return
    rules = monitor.spec.get("rules", ())
    quarantines = any(rule.get("quarantine") for rule in rules)
    output.print_fields(
        [
            ("Monitor", monitor.name),
            ("Status", monitor.status),
            ("Version", monitor.monitor_version),
            ("Runs", _triggers(monitor)),
            ("Managed by", monitor.source_file or "the API"),
            ("Created", monitor.created_at),
            ("Updated", monitor.updated_at),
            ("Profile metrics", monitor.profile_metrics_table_name if monitor.profile else None),
            ("Drift metrics", monitor.drift_metrics_table_name if monitor.profile else None),
            ("Rule results", monitor.rule_results_table_name if rules else None),
            ("Quarantine", monitor.quarantine_table_name if quarantines else None),
        ]
    )
    output.echo("Spec:", bold=True)
    output.echo(indent(to_yaml(monitor.spec).rstrip(), "  "))


@click.command(epilog=options.examples("reconciler export main.sales.orders > specs/orders.yaml"))
@click.argument("name", shell_complete=options.complete_monitor)
@options.json_option
@options.pass_reconciler
def export(reconciler: "Reconciler", name: str, as_json: bool) -> None:
    """Print a stored monitor as a spec file. Applying that adopts one made through the API."""
    spec = reconciler.export(name)
    if as_json:
        output.print_json({"monitor": name, "spec": spec})
    else:
        click.echo(spec, nl=False)


def _triggers(monitor: "MonitorInfo") -> str:
    return "paused" if monitor.paused else ", ".join(monitor.triggers) or "by hand"
