"""Stored monitors as users see them. Needs no secret and opens no table."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from reconciler.app.locations import Locator
from reconciler.app.workspace import Workspace
from reconciler.model.monitor import PROFILE_KINDS
from reconciler.planning.stored import Manager, MonitorStatus, StoredMonitor
from reconciler.store import monitors


@dataclass(frozen=True)
class MonitorInfo:
    name: str
    status: MonitorStatus
    monitor_version: int
    table_name: str
    #: snapshot, time_series or inference_log. None for a monitor that only has rules.
    profile: str | None
    #: Paths or URIs. Each table appears with the first refresh that has rows for it.
    profile_metrics_table_name: str
    drift_metrics_table_name: str
    rule_results_table_name: str
    quarantine_table_name: str
    owner: str | None
    #: What starts its refreshes: `schedule`, `on_commit`, both or neither.
    triggers: tuple[str, ...]
    paused: bool
    managed_by: Manager
    source_file: str | None
    created_at: datetime
    updated_at: datetime
    spec: dict[str, Any]


def list_monitors(workspace: Workspace) -> list[MonitorInfo]:
    if not workspace.has_state:
        return []
    with workspace.database.read() as session:
        found = monitors.all_monitors(session)
    locator = Locator.stored(workspace)
    return [describe(monitor, locator) for monitor in found]


def show_monitor(workspace: Workspace, name: str) -> MonitorInfo:
    with workspace.database.read() as session:
        monitor = monitors.get(session, name)
    return describe(monitor, Locator.stored(workspace))


def describe(monitor: StoredMonitor, locator: Locator) -> MonitorInfo:
    spec = monitor.spec
    outputs = locator.outputs(locator.placement(monitor), credentials=False)
    return MonitorInfo(
        name=monitor.name,
        status=monitor.status,
        monitor_version=monitor.monitor_version,
        table_name=spec.table_name,
        profile=next((kind for kind in PROFILE_KINDS if getattr(spec, kind)), None),
        profile_metrics_table_name=outputs.profile.uri,
        drift_metrics_table_name=outputs.drift.uri,
        rule_results_table_name=outputs.rule_results.uri,
        quarantine_table_name=outputs.quarantine.uri,
        owner=spec.owner,
        triggers=tuple(field for field in ("schedule", "on_commit") if getattr(spec, field)),
        paused=spec.paused,
        managed_by=monitor.managed_by,
        source_file=monitor.source_file,
        created_at=monitor.created_at,
        updated_at=monitor.updated_at,
        spec=spec.model_dump(mode="json", by_alias=True, exclude_defaults=True),
    )
