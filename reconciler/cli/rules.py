"""check, ack and suggest."""

from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING

import click

from reconciler.cli import options, output, remote

if TYPE_CHECKING:
    from reconciler.app.api import Reconciler
    from reconciler.model.rule_results import Check, RuleResult

MAX_ROWS_OF_A_RULE = 20


class _Time(click.ParamType[datetime]):
    name = "TIME"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> datetime:
        try:
            return datetime.fromisoformat(value.strip())
        except ValueError:
            self.fail(
                "write it like 2026-03-01, 2026-03-01T00:05 or 2026-03-01T00:05Z.", param, ctx
            )


_rule_option = click.option(
    "--rule", "rules", multiple=True, metavar="RULE", help="Only this rule. May be repeated."
)


@click.command(
    epilog=options.examples(
        "reconciler check orders", "reconciler check orders --at 2026-03-01 --samples 5"
    )
)
@click.argument("name", shell_complete=options.complete_monitor)
@click.option(
    "--at",
    type=_Time(),
    help="The scheduled time, by default in the monitor's zone.  [default: now]",
)
@_rule_option
@click.option("--samples", type=int, default=0, metavar="N", help="Show N bad rows of a failure.")
@click.option("--dry-run", is_flag=True, help="Use the spec files; store and send nothing.")
@remote.server_option
@options.json_option
@options.run_settings
@options.pass_reconciler
def check(
    reconciler: "Reconciler",
    name: str,
    at: datetime | None,
    rules: tuple[str, ...],
    samples: int,
    dry_run: bool,
    server: str | None,
    as_json: bool,
) -> None:
    """Judge a table now: exit 2 if a rule blocks, 1 if it could not be checked."""
    checker = remote.Server(server) if server else reconciler
    result = checker.check(name, at=at, rules=rules, samples=samples, dry_run=dry_run)
    if as_json:
        output.print_json(result)
    elif result.results or not result.warning:
        _print_check(result)
    if result.warning:
        output.echo(result.warning, colour="yellow", err=True)
    click.get_current_context().exit(result.exit_code)


@click.command(epilog=options.examples('reconciler ack orders --reason "Deleted the test orders"'))
@click.argument("name", shell_complete=options.complete_monitor)
@click.option("--reason", required=True, help="Why it is safe to go on, for the audit log.")
@_rule_option
@click.option("--version", type=int, help="Only commits up to this table version.")
@options.json_option
@options.pass_reconciler
def ack(
    reconciler: "Reconciler",
    name: str,
    reason: str,
    rules: tuple[str, ...],
    version: int | None,
    as_json: bool,
) -> None:
    """Release the red commits and schema changes that block check."""
    released = reconciler.ack(name, reason, rules=rules, version=version)
    if as_json:
        output.print_json({"released": released})
        return
    rows = [(result.rule, result.status.value, result.table_version) for result in released]
    output.print_table(["released", "status", "version"], rows, f"Nothing holds {name}.")


@click.command(epilog=options.examples("reconciler suggest main.sales.orders > specs/orders.yaml"))
@click.argument("table")
@click.option("--timezone", metavar="ZONE", help="Where the table's days begin.  [default: UTC]")
@options.json_option
@options.run_settings
@options.pass_reconciler
def suggest(reconciler: "Reconciler", table: str, timezone: str | None, as_json: bool) -> None:
    """Print a spec with rules that a table's rows bear out."""
    found = reconciler.suggest(table, timezone=timezone)
    if as_json:
        output.print_json(found)
    else:
        output.echo(found.spec.rstrip("\n"))


def _print_check(check: "Check") -> None:
    shown = _worst_of_each_rule(check.results)
    rows = [(r.rule, r.status.value, _value(r), r.threshold, r.subject or "table") for r in shown]
    output.print_table(["rule", "status", "value", "threshold", "on"], rows, "Nothing to judge.")
    if len(shown) < len(check.results):
        output.echo(f"{len(check.results) - len(shown):,} more results are in --json.")
    for result in shown:
        if result.status != "pass":
            output.echo(f"\n{result.rule}: {output.printable(result.explanation)}")
        if result.samples:
            _print_samples(result)

    table = f"{check.monitor} at version {check.table_version}"
    if check.blocked:
        output.echo(f"\nBlocked: {table}.", colour="red", bold=True)
    elif check.errored:
        output.echo(f"\nCould not check {table}.", colour="red", bold=True)
    else:
        output.echo(f"\nPassed: {table}.", colour="green", bold=True)
    if any(result.needs_ack for result in check.results):
        output.echo(f'Once that is dealt with: reconciler ack {check.monitor} --reason "..."')


def _print_samples(result: "RuleResult") -> None:
    """Numbers keep their digits as they are, so that an id can be searched for."""
    rows = [
        [Decimal(repr(value)) if type(value) in (int, float) else value for value in row.values()]
        for row in result.samples
    ]
    output.print_table(list(result.samples[0]), rows)


def _value(result: "RuleResult") -> str | None:
    from reconciler.model.rule_metrics import unit_of
    from reconciler.rules.wording import amount

    return None if result.value is None else amount(result.value, unit_of(result.metric))


def _worst_of_each_rule(results: "tuple[RuleResult, ...]") -> "list[RuleResult]":
    by_rule: dict[str, list[RuleResult]] = {}
    for result in results:
        by_rule.setdefault(result.rule, []).append(result)
    return [
        result
        for its in by_rule.values()
        for result in sorted(its, key=lambda r: (not r.blocks, r.status == "pass"))[
            :MAX_ROWS_OF_A_RULE
        ]
    ]
