"""`export`."""

from typing import TYPE_CHECKING

import click

from reconciler.cli import options, output

if TYPE_CHECKING:
    from reconciler.app.api import Reconciler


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
