"""`demo`."""

import shlex
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click

from reconciler.cli import options, output

if TYPE_CHECKING:
    from reconciler.demo.tour import Incident

_NEXT = {
    "reconciler daemon": "the live dashboard: http://127.0.0.1:8080",
    "reconciler check orders --samples 3": "the rows that block the gate",
    "reconciler metrics orders --column amount": "a column, day by day",
    "reconciler plan": "after you edit a threshold in specs/",
}


@click.command("demo", epilog=options.examples("reconciler demo", "reconciler demo --dir ~/shop"))
@click.option(
    "--dir",
    "directory",
    type=click.Path(path_type=Path),
    metavar="DIR",
    default="reconciler-demo",
    help="A new or empty folder, or an earlier demo's.  [default: reconciler-demo]",
)
@options.json_option
def demo(directory: Path, as_json: bool) -> None:
    """Build a small lake with planted incidents, monitor it and show what was found.

    It needs no network, and uses no specs, state or setting of yours. A second run starts afresh.
    """
    from reconciler.demo.tour import Tour

    def tell(text: str) -> None:
        output.echo(text, err=as_json)

    tour = Tour(directory)
    with tour.reconciler:
        tell(f"1. Wrote five weeks of a shop's data to Delta tables: {tour.build_lake():,} rows.")
        tell(f"2. Applied the specs of the monitors {', '.join(tour.apply())}.")
        tour.refresh()
        tell("3. Profiled the tables, measured their drift and judged the rules.")
        loaded = tour.load_bad_data()
        read = sum(refresh.rows_read for refresh in tour.refresh())
        tell(f"4. Loaded {loaded:,} more rows, some of them bad. The next refresh read {read:,}.")
        incidents, check, report = tour.incidents(), tour.check(), tour.write_report()
    if as_json:
        found = {"incidents": incidents, "check": check}
        output.print_json({"directory": tour.directory, "report": report, **found})
        return

    output.echo("\nWhat the rules found", bold=True)
    for incident in incidents:
        _print_incident(incident)
    verdict = "is now blocked, with exit code 2" if check.blocked else "passes"
    output.echo(f"\nA pipeline that runs `reconciler check {check.monitor}` {verdict}.")
    output.echo(f"The charts are in {directory / report.name}.")
    output.echo("\nNext", bold=True)
    output.echo(f"  cd {shlex.quote(str(directory))}")
    for command, purpose in _NEXT.items():
        output.echo(f"  {command:<{max(map(len, _NEXT))}}  # {purpose}")
    output.echo("The daemon writes the token to log in with to .reconciler/admin-token.")


def _print_incident(incident: "Incident") -> None:
    result, more = incident.first, incident.breaches - 1
    heading = f"\n  {incident.monitor}: {result.rule} is {result.status}"
    colour = "yellow" if result.status == "orange" else "red"
    output.echo(heading + (f", and {more:,} more after it" if more else ""), colour=colour)
    output.echo(textwrap.indent(textwrap.fill(result.explanation, 92), "    "))
