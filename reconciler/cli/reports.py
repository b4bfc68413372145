"""`report`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from reconciler.cli import options, output
from reconciler.report.selection import PERIODS

if TYPE_CHECKING:
    from reconciler.app.api import Reconciler


@click.command(
    "report",
    epilog=options.examples(
        "reconciler report orders --out orders.html",
        "reconciler report orders --out apac.html --slice region=APAC --column amount",
    ),
)
@click.argument("name", shell_complete=options.complete_monitor)
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The HTML file to write.",
)
@click.option("--granularity", default="", help="Of the windows, such as '1 day'.")
@click.option("--period", type=click.Choice(list(PERIODS)), help="How far back the charts go.")
@click.option("--slice", default="", metavar="EXPR=VALUE", help="Chart one slice.")
@click.option("--model", default="", help="Chart one model.")
@click.option("--against", type=click.Choice(["previous", "baseline"]), help="For drift.")
@click.option("--column", default="", help="The column to show in detail.")
@click.option("--metric", default="", help="The metric to chart, such as avg.")
@click.option("--window", default="", metavar="TIME", help="The window to show in detail.")
@click.option("--rule", default="", help="The rule whose verdicts to chart.")
@options.json_option
@options.pass_reconciler
def report(
    reconciler: "Reconciler", /, name: str, out: Path, as_json: bool, **selection: str | None
) -> None:
    """Write a monitor's page as one HTML file that needs no server and no network.

    It holds values from the table, such as the most frequent ones.
    """
    path = reconciler.report(name, out, **{key: value or "" for key, value in selection.items()})
    if as_json:
        output.print_json({"monitor": name, "path": str(path)})
    else:
        output.echo(f"Wrote {path}.")
