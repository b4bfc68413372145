"""The `reconciler` command: finds the subcommand, and turns its outcome into an exit code."""

import os
import sys
import threading
from collections.abc import Sequence
from importlib import import_module

import click

from reconciler.app import process
from reconciler.cli import options, output
from reconciler.model.errors import ReconcilerError

# Each command's module, which is imported only when the command runs, and its line in the help.
COMMANDS = {
    "Declare": {
        "init": ("specs", "Write a first spec from a table's schema."),
        "validate": ("specs", "Check the spec files, with no table and no state."),
        "schema": ("specs", "Print the JSON Schema of spec files, for editors."),
        "suggest": ("rules", "Propose rules from a table's data."),
        "plan": ("plans", "Show what applying the specs would change."),
        "apply": ("plans", "Make the stored monitors match the specs."),
        "export": ("monitors", "Print a stored monitor as a spec."),
    },
    "Run": {
        "refresh": ("refreshes", "Bring monitors' metrics and rule results up to date."),
        "check": ("rules", "Judge a monitor's rules now, as a gate in a pipeline."),
        "daemon": ("daemon", "Apply, refresh, alert and serve the dashboard, unattended."),
        "demo": ("demo", "Build a small lake, monitor it and show what was found."),
    },
    "Look": {
        "list": ("monitors", "List the stored monitors."),
        "show": ("monitors", "Show one stored monitor."),
        "metrics": ("metrics", "Print a monitor's profile or drift metrics."),
        "refreshes": ("refreshes", "List, inspect and cancel refreshes."),
        "report": ("reports", "Write a monitor's page as one HTML file."),
        "audit": ("audit", "List who did what, and when."),
    },
    "Respond": {
        "alerts": ("alerts", "List open alerts."),
        "ack": ("rules", "Release a commit that a rule is blocking."),
        "silence": ("alerts", "Mute alerts for a while."),
        "channels": ("alerts", "Send a test message to a channel."),
        "tokens": ("tokens", "Create, list and revoke tokens for the HTTP API."),
    },
}
_MODULES = {name: module for group in COMMANDS.values() for name, (module, _) in group.items()}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(import_module(f"reconciler.cli.{_MODULES[cmd_name]}")).values()
        commands = [member for member in members if isinstance(member, click.Command)]
        groups = [command for command in commands if isinstance(command, click.Group)]
        nested = [command for group in groups for command in group.commands.values()]
        return next(each for each in commands if each.name == cmd_name and each not in nested)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not ctx.resilient_parsing:
            raise click.NoSuchCommand(args[0], possibilities=_MODULES, ctx=ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for title, group in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), line) for name, (_, line) in group.items()])


@click.group(
    "reconciler",
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=options.examples(
        "reconciler demo",
        "reconciler init s3://lake/orders && reconciler apply && reconciler refresh --all",
        'eval "$(_RECONCILER_COMPLETE=bash_source reconciler)"   # completion; also zsh, fish',
    ),
)
@click.version_option(package_name="lakehouse-reconciler", message="%(prog)s %(version)s")
@options.settings
@options.run_settings
def cli() -> None:
    """Keep data-quality monitors on Delta Lake tables in line with a directory of YAML files."""


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command line and return its exit code."""
    colour = False if os.environ.get("NO_COLOR") else None
    try:
        code = cli.main(arguments, "reconciler", standalone_mode=False, color=colour)
    except click.ClickException as error:
        error.show()  # click would exit with 2, which here means "changes" or "blocked"
    except click.Abort:
        output.echo("Interrupted.", err=True)
    except Exception as error:
        if os.environ.get("RECONCILER_DEBUG"):
            raise
        output.echo(f"Error: {_explain(error)}", err=True)
    else:
        return code if isinstance(code, int) else 0
    return 1


def _explain(error: Exception) -> str:
    if isinstance(error, ReconcilerError | OSError):
        return str(error)
    return (
        f"{type(error).__name__}: {error}\n"
        "This is a fault in reconciler. Set RECONCILER_DEBUG=1 to see where it happened."
    )


def main() -> None:
    process.tune()
    code = run()
    if code == 1 and threading.active_count() > 1:
        # A refresh that timed out may leave threads stuck in a read, which Python would wait for.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
    process.prepare_to_exit()
    sys.exit(code)
