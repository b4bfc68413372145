"""A monitor's page as one file: on request, and in its `assets_dir` after each run."""

import logging
import re
from pathlib import Path

from reconciler.app.workspace import Workspace
from reconciler.model.errors import ReconcilerError
from reconciler.report.selection import Selection
from reconciler.store import monitors

log = logging.getLogger(__name__)


def html(workspace: Workspace, name: str, selection: Selection, *, strict: bool = False) -> str:
    """With `strict`, a selection that the monitor does not have is an error and not a notice."""
    from reconciler.app.pages.monitor import monitor_view
    from reconciler.report import rendering

    with workspace.database.read() as session:
        monitor = monitors.get(session, name)
    view = monitor_view(workspace, monitor, selection)
    if view.unreadable:
        raise ReconcilerError(view.unreadable)
    if strict and view.notices:
        raise ReconcilerError(" ".join(view.notices))
    return rendering.report(view)


def write(workspace: Workspace, name: str, out: Path, selection: Selection) -> None:
    content = html(workspace, name, selection, strict=True)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(content, encoding="utf-8")
    except OSError as error:
        raise ReconcilerError(f"Cannot write the report to {out}: {error.strerror}.") from None


def keep_current(workspace: Workspace, monitor_id: int) -> None:
    """The run has ended by now, so a report that cannot be written is only logged."""
    with workspace.database.read() as session:
        monitor = monitors.by_id(session, monitor_id)
    if not monitor or not monitor.spec.assets_dir or monitor.spec.skip_builtin_dashboard:
        return
    from reconciler.lake.location import Location
    from reconciler.lake.storage import Storage

    # Databricks' folders are absolute, as in /Workspace/Shared.
    folder = workspace.home.joinpath("assets", *re.split(r"[/\\]", monitor.spec.assets_dir))
    try:
        content = html(workspace, monitor.name, Selection())
        Storage(Location(str(folder))).write(f"{monitor.name}.html", content.encode())
    except Exception as error:
        log.warning("The report of %s in %s is not up to date: %s", monitor.name, folder, error)
