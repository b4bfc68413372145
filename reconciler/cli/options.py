"""What all commands share: the settings, `--json`, and an example in each one's help."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import click

if TYPE_CHECKING:
    from reconciler.app.api import Reconciler

P = ParamSpec("P")
F = TypeVar("F", bound=Callable[..., Any])

#: Exit code for "there are changes" and "blocked by a rule". Every error is 1.
EXIT_ATTENTION = 2

_SETTINGS = "reconciler.settings"


def _remember(context: click.Context, option: click.Parameter, value: Any) -> None:
    """Settings gather in `meta`, which all levels of a command line share. The last one wins."""
    if not value:
        return
    given = context.meta.setdefault(_SETTINGS, {})
    given[option.name] = (*given.get(option.name, ()), *value) if option.multiple else value


def _setting(*names: str, **more: Any) -> Callable[[F], F]:
    return click.option(*names, expose_value=False, callback=_remember, **more)


class _Assignment(click.ParamType[tuple[str, str]]):
    name = "NAME=VALUE"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, str]:
        name, equals, assigned = value.partition("=")
        if not (name.strip() and equals):
            self.fail("write it as NAME=VALUE.", param, ctx)
        return name.strip(), assigned


def settings(command: F) -> F:
    """Accept the settings here too, so that they may stand before or after a command's name."""
    options: list[Callable[[F], F]] = [
        _setting(
            "--specs",
            type=click.Path(),
            metavar="DIR",
            help="Directory of spec files.  [RECONCILER_SPECS; default: specs]",
        ),
        _setting(
            "--home",
            type=click.Path(),
            metavar="DIR",
            help="Where state and metrics go.  [RECONCILER_HOME; default: .reconciler]",
        ),
        _setting(
            "--state",
            metavar="URL",
            help="State database.  [RECONCILER_STATE; default: SQLite in the home]",
        ),
        _setting("--target", metavar="NAME", help="Target of the specs.  [RECONCILER_TARGET]"),
        _setting(
            "--var",
            "variables",
            type=_Assignment(),
            multiple=True,
            help="Set a variable of the specs.  [RECONCILER_VAR_name]",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def run_settings(command: F) -> F:
    """The further settings of commands that scan tables and send notifications."""
    cluster: Callable[[F], F] = _setting(
        "--cluster", metavar="ADDRESS", help="Scan on a Dask cluster.  [RECONCILER_CLUSTER]"
    )
    callbacks: Callable[[F], F] = _setting(
        "--callback-module",
        "callback_modules",
        metavar="MODULE",
        multiple=True,
        help="Allow callbacks from this module.  [RECONCILER_CALLBACK_MODULES]",
    )
    return cluster(callbacks(command))


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON and nothing else.")


def open_reconciler(context: click.Context) -> "Reconciler":
    """A Reconciler with the settings of this command line, closed when the command ends."""
    from reconciler.app.api import Reconciler

    given = context.meta.get(_SETTINGS, {})
    reconciler = Reconciler(**given | {"variables": dict(given.get("variables", ()))})
    return context.with_resource(reconciler)


def pass_reconciler(command: Callable[Concatenate["Reconciler", P], None]) -> Callable[P, None]:
    """Add the settings to a command, and pass it a Reconciler as its first argument."""

    @wraps(command)
    def with_reconciler(*arguments: P.args, **options: P.kwargs) -> None:
        command(open_reconciler(click.get_current_context()), *arguments, **options)

    return settings(with_reconciler)


def examples(*lines: str) -> str:
    """An epilog for `click.command` that shows command lines, unwrapped."""
    heading = "Example:" if len(lines) == 1 else "Examples:"
    return "\n".join(["\b", heading, *(f"  {line}" for line in lines)])


def complete_monitor(context: click.Context, _option: click.Parameter, typed: str) -> list[str]:
    """Shell completion for an argument that names a monitor."""
    from reconciler.model.errors import ReconcilerError

    reconciler = open_reconciler(context)
    if not reconciler.has_state:
        return []
    try:
        return [monitor.name for monitor in reconciler.list() if monitor.name.startswith(typed)]
    except ReconcilerError:
        return []


class PastTime(click.ParamType[datetime]):
    """An ISO date or time, in UTC unless it says otherwise, or a duration before now."""

    name = "TIME"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> datetime:
        from reconciler.model.durations import parse_duration

        with suppress(ValueError, OverflowError):
            instant = datetime.fromisoformat(value.strip())
            return instant.astimezone(UTC) if instant.tzinfo else instant.replace(tzinfo=UTC)
        try:
            return datetime.now(UTC) - parse_duration(value.strip().removesuffix(" ago"))
        except (ValueError, OverflowError):
            self.fail("write a time (2026-03-01T09:00) or a duration (2 days).", param, ctx)
