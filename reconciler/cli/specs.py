"""`init`, `validate` and `schema`."""

import os
from typing import TYPE_CHECKING

import click

from reconciler.cli import options, output
from reconciler.model.plurals import counted

if TYPE_CHECKING:
    from reconciler.app.api import Reconciler

_COLOURS = {"error": "red", "warning": "yellow"}


@click.command(
    "init",
    epilog=options.examples(
        "reconciler init lake/orders",
        "reconciler init s3://acme-lake/sales/orders --name sales_orders",
        "reconciler init main.sales.orders --dry-run",
    ),
)
@click.argument("table")
@click.option("--name", help="The monitor's name.  [default: the table's]")
@click.option("--dry-run", is_flag=True, help="Print the spec and write nothing.")
@options.json_option
@options.pass_reconciler
def init(
    reconciler: "Reconciler", table: str, name: str | None, dry_run: bool, as_json: bool
) -> None:
    """Write a first spec for TABLE, a path, a URI or catalog.schema.table.

    The spec is guessed from the table's schema and statistics. No file is overwritten.
    """
    spec = reconciler.init(table, name, dry_run)
    if as_json:
        output.print_json(spec)
    elif dry_run:
        output.echo(spec.text.rstrip())
    else:
        output.echo(f"Wrote {os.path.relpath(spec.file)}:\n", bold=True)
        output.echo(spec.text)
        output.echo(f"Next: reconciler apply, then reconciler refresh {spec.name}")


@click.command(
    "validate",
    epilog=options.examples("reconciler validate", "reconciler validate --target prod --json"),
)
@options.json_option
@options.pass_reconciler
def validate(reconciler: "Reconciler", as_json: bool) -> None:
    """Check the spec files and list every problem. Exits 1 if there is an error.

    It opens no table, state or secret. `plan` also checks the specs against their tables.
    """
    result = reconciler.validate()
    if as_json:
        output.print_json(result)
    else:
        for problem in result.problems:
            colour = _COLOURS.get(problem.severity)
            output.echo(f"{problem.severity.title()}: {problem}", colour=colour, err=True)
        if result.valid:
            found = [
                counted(len(result.monitors), "monitor"),
                counted(len(result.catalogs), "catalog"),
                counted(len(result.channels), "channel"),
            ]
            target = f" for target {result.target}" if result.target else ""
            output.echo(f"The specs are valid{target}: {', '.join(found)}.", colour="green")
        else:
            errors = sum(problem.severity == "error" for problem in result.problems)
            output.echo(f"The specs have {counted(errors, 'error')}.", bold=True, err=True)
    click.get_current_context().exit(0 if result.valid else 1)


@click.command("schema", epilog=options.examples("reconciler schema > reconciler.schema.json"))
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
@options.pass_reconciler
def schema(reconciler: "Reconciler") -> None:
    """Print the JSON Schema of spec files, with which editors complete and check them."""
    output.print_json(reconciler.schema())
