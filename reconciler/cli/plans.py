"""`plan` and `apply`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from reconciler.cli import options, output, plan_view
from reconciler.model.errors import ReconcilerError
from reconciler.planning.plan import Plan

if TYPE_CHECKING:
    from reconciler.app.api import Reconciler


@click.command(
    "plan",
    epilog=options.examples(
        "reconciler plan",
        "reconciler plan --out plan.json && reconciler apply plan.json",
        "reconciler plan --base ../main/specs --markdown",
    ),
)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Save the plan.")
@click.option("--detailed-exitcode", is_flag=True, help="Exit with 2 if there are changes.")
@click.option("--offline", is_flag=True, help="Open no table and resolve no secret.")
@click.option(
    "--base",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Compare with the specs in another checkout, offline and with no state.",
)
@click.option("--markdown", is_flag=True, help="Print Markdown for a pull request.")
@click.option(
    "--backtest", metavar="DURATION", help="Show how new and changed rules would have judged."
)
@options.json_option
@options.pass_reconciler
def plan(
    reconciler: "Reconciler",
    out: Path | None,
    detailed_exitcode: bool,
    offline: bool,
    base: Path | None,
    markdown: bool,
    backtest: str | None,
    as_json: bool,
) -> None:
    """Show what applying the specs would change."""
    if markdown and as_json:
        raise click.UsageError("Choose --markdown or --json, not both.")
    made = reconciler.plan(offline=offline, base=base, backtest=backtest, out=out)
    if as_json:
        output.print_json(made)
    else:
        click.echo(plan_view.as_markdown(made) if markdown else plan_view.as_text(made))
    if out:
        output.echo(f"Saved to {out}. Pass that file to `reconciler apply`.", err=True)
    if detailed_exitcode and made.has_changes:
        click.get_current_context().exit(options.EXIT_ATTENTION)


@click.command(
    "apply",
    epilog=options.examples(
        "reconciler apply", "reconciler apply --auto-approve", "reconciler apply plan.json"
    ),
)
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--auto-approve", is_flag=True, help="Do not ask.")
@click.option(
    "--allow-mass-delete",
    is_flag=True,
    help="Allow deleting all monitors, or more than half and more than three.",
)
@options.json_option
@options.pass_reconciler
def apply(
    reconciler: "Reconciler",
    file: Path | None,
    auto_approve: bool,
    allow_mass_delete: bool,
    as_json: bool,
) -> None:
    """Make the stored monitors match the specs.

    Shows the plan and asks first, unless FILE, a plan saved with `plan --out`, is given.
    """
    asks = not (file or auto_approve)
    proposed = _propose(reconciler, allow_mass_delete, err=as_json) if asks else file
    done = reconciler.apply(proposed, allow_mass_delete)
    if as_json:
        output.print_json(done)
        return
    if not asks:
        click.echo(plan_view.as_text(done))
    if done.has_changes:
        output.echo(f"\n{plan_view.applied(done)}", colour="green", bold=True)


def _propose(reconciler: "Reconciler", allow_mass_delete: bool, *, err: bool) -> Plan:
    """Show the plan, and return it once it is approved."""
    proposed = reconciler.plan()
    click.echo(plan_view.as_text(proposed), err=err)
    if proposed.mass_delete and not allow_mass_delete:
        raise ReconcilerError("Nothing was changed. These deletes need --allow-mass-delete.")
    if proposed.has_changes:
        click.echo("\nApply these changes? Type 'yes' to go on: ", nl=False, err=True)
        answer = sys.stdin.readline() if sys.stdin else ""
        if not answer:
            click.echo(err=True)
            raise ReconcilerError("Nothing was changed. In a script, pass --auto-approve.")
        if answer.strip().lower() not in ("yes", "y"):
            raise ReconcilerError("Not approved, so nothing was changed.")
    return proposed
