"""Monitors and refreshes as the older API shows them. The SDK reads an unknown enum as None."""

from datetime import datetime
from typing import Any

from reconciler.app.catalog_tables import CatalogTables
from reconciler.app.inventory import describe
from reconciler.model.errors import NotFoundError
from reconciler.model.monitor import PROFILE_KINDS, MonitorSpec
from reconciler.model.runs import Refresh, RunState
from reconciler.planning.stored import MonitorStatus, StoredMonitor
from reconciler.server.databricks.settings import OURS_IN_A_PROFILE, Settings

Json = dict[str, Any]

_LOOKED_AT_FOR_A_FAILURE = 25


def settings_of(spec: MonitorSpec) -> Json:
    fields = spec.model_dump(
        mode="json",
        include={*Settings.model_fields} - {"notifications"},
        exclude={kind: {*OURS_IN_A_PROFILE} for kind in PROFILE_KINDS},
        exclude_none=True,
    )
    if log := fields.get("inference_log"):
        log["problem_type"] = f"PROBLEM_TYPE_{log['problem_type'].upper()}"
    for metric in fields["custom_metrics"]:
        metric["type"] = f"CUSTOM_METRIC_TYPE_{metric['type'].upper()}"
    if addresses := spec.notifications.on_failure.email_addresses:
        fields["notifications"] = {"on_failure": {"email_addresses": addresses}}
    return fields


def monitor_info(tables: CatalogTables, monitor: StoredMonitor) -> Json:
    info = describe(monitor, tables.locator)
    reply = settings_of(monitor.spec) | {
        "table_name": info.table_name,
        "status": f"MONITOR_STATUS_{info.status}",
        "monitor_version": info.monitor_version,
        "profile_metrics_table_name": tables.output_name(monitor, info.profile_metrics_table_name),
        "drift_metrics_table_name": tables.output_name(monitor, info.drift_metrics_table_name),
        "dashboard_id": monitor.name,
    }
    if monitor.status is MonitorStatus.ERROR:
        recent = tables.access.reconciler.refreshes(monitor.name, _LOOKED_AT_FOR_A_FAILURE)
        failures = (each.message for each in recent if each.state is RunState.FAILED)
        reply["latest_monitor_failure_msg"] = next(failures, None)
    return reply


def refresh_info(refresh: Refresh) -> Json:
    """Its trigger may be DATA_CHANGE, which only the newer API has."""
    state, message = refresh.state, refresh.message
    if state is RunState.SKIPPED:
        state, message = RunState.SUCCESS, f"Skipped: there was nothing to do. {message}".strip()
    return {
        "refresh_id": refresh.refresh_id,
        "state": state,
        "trigger": refresh.trigger,
        "start_time_ms": _milliseconds(refresh.queued_at),
        "end_time_ms": refresh.ended_at and _milliseconds(refresh.ended_at),
        "message": message or None,
    }


def refresh_of(tables: CatalogTables, table: str, refresh_id: int) -> Refresh:
    monitor = tables.monitor(table)
    found = tables.access.reconciler.get_refresh(refresh_id)
    if found.monitor != monitor.name:
        raise NotFoundError(f"There is no refresh {refresh_id}.")
    return found


def _milliseconds(instant: datetime) -> int:
    return int(instant.timestamp() * 1000)
