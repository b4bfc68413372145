"""`tokens`."""

from typing import TYPE_CHECKING

import click

from reconciler.cli import options, output
from reconciler.model.access import Role

if TYPE_CHECKING:
    from reconciler.app.api import Reconciler


@click.group("tokens", epilog=options.examples("reconciler tokens create ci --role operator"))
@options.settings
def tokens() -> None:
    """Create, list and revoke tokens for the HTTP API and the dashboard."""


@tokens.command(
    "create",
    epilog=options.examples(
        "reconciler tokens create ci --role operator",
        "reconciler tokens create sales --monitor 'sales_*' --owner sales-data",
    ),
)
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice([role.value for role in Role], case_sensitive=False),
    default=Role.VIEWER.value,
    show_default=True,
    help="A viewer reads. An operator also refreshes, checks and silences. "
    "An admin also changes monitors.",
)
@click.option(
    "--monitor",
    "monitors",
    metavar="PATTERN",
    multiple=True,
    help="Limit it to monitors with such a name; * stands for any text. Repeatable.",
)
@click.option(
    "--owner", "owners", metavar="OWNER", multiple=True, help="Limit it by owner. Repeatable."
)
@options.json_option
@options.pass_reconciler
def create(
    reconciler: "Reconciler",
    name: str,
    role: str,
    monitors: tuple[str, ...],
    owners: tuple[str, ...],
    as_json: bool,
) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    made = reconciler.create_token(name, role, monitors, owners)
    if as_json:
        output.print_json(made)
        return
    output.echo(f"Created the {role} token '{name}'. It will not be shown again.", err=True)
    output.echo(made.token)


@tokens.command("list", epilog=options.examples("reconciler tokens list"))
@options.json_option
@options.pass_reconciler
def list_tokens(reconciler: "Reconciler", as_json: bool) -> None:
    """List the stored tokens."""
    found = reconciler.tokens()
    if as_json:
        output.print_json(found)
        return
    rows = [
        (
            each.name,
            each.role,
            ", ".join(each.monitors) or (None if each.limited else "all"),
            ", ".join(each.owners) or None,
            each.created_at,
            each.created_by,
        )
        for each in found
    ]
    headings = ("name", "role", "monitors", "owners", "created", "by")
    output.print_table(headings, rows, "There are no tokens. Run `reconciler tokens create NAME`.")


@tokens.command("revoke", epilog=options.examples("reconciler tokens revoke ci"))
@click.argument("name")
@options.json_option
@options.pass_reconciler
def revoke(reconciler: "Reconciler", name: str, as_json: bool) -> None:
    """Refuse a token from now on, and log out the browsers that used it."""
    revoked = reconciler.revoke_token(name)
    if as_json:
        output.print_json(revoked)
    else:
        output.echo(f"Revoked the token '{name}'.")
