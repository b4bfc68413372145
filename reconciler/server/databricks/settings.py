"""From the settings that Databricks has to a spec, which has more."""

from collections.abc import Collection
from typing import Any, TypeVar

from pydantic import ValidationError

from reconciler.app.catalog_tables import CatalogTables
from reconciler.loader.bundles import EVENTS, MONITOR_FIELDS
from reconciler.loader.dump import monitor_fields
from reconciler.loader.explaining import explain
from reconciler.model.base import Many, Spec, Text, Texts
from reconciler.model.custom_metrics import CustomMetric
from reconciler.model.errors import ReconcilerError
from reconciler.model.monitor import PROFILE_KINDS, MonitorSpec
from reconciler.model.notifications import Email
from reconciler.model.problems import format_field
from reconciler.model.profiles import InferenceLog, Snapshot, TimeSeries
from reconciler.model.schedule import Schedule

S = TypeVar("S", bound=Spec)

#: Taken and not used. Some mean nothing here, and the rest come back from a `get`.
PASSED_OVER = MONITOR_FIELDS | {
    "dashboard_id",
    "drift_metrics_table_name",
    "effective_warehouse_id",
    "monitor_version",
    "profile_metrics_table_name",
    "status",
    "table_name",
}
# An update that leaves these out keeps them, since the SDK has no way to send them.
_SET_AT_CREATION = ("assets_dir", "skip_builtin_dashboard")
OURS_IN_A_PROFILE = ("lookback", "judge_after")


class _Addresses(Spec):
    email_addresses: Many[Email] = ()


class _Notifications(Spec):
    on_failure: _Addresses = _Addresses()


class Settings(Spec):
    """As the older API names them."""

    output_schema_name: Text
    assets_dir: Text | None = None
    skip_builtin_dashboard: bool = False
    baseline_table_name: Text | None = None
    snapshot: Snapshot | None = None
    time_series: TimeSeries | None = None
    inference_log: InferenceLog | None = None
    slicing_exprs: Texts = ()
    custom_metrics: Many[CustomMetric] = ()
    schedule: Schedule | None = None
    notifications: _Notifications = _Notifications()

    @classmethod
    def parse(cls, body: dict[str, Any]) -> "Settings":
        given = _without(body, PASSED_OVER)
        if isinstance(events := given.get("notifications"), dict):
            given["notifications"] = _without(events, EVENTS)
        schedule = given.get("schedule")
        if isinstance(schedule, dict) and schedule.get("pause_status") == "UNSPECIFIED":
            given["schedule"] = _without(schedule, ["pause_status"])
        settings = _validated(cls, given)
        if sum(kind in given for kind in PROFILE_KINDS) != 1:
            raise ReconcilerError(f"Give exactly one of {', '.join(PROFILE_KINDS)}.")
        return settings

    def spec(
        self, tables: CatalogTables, table: str, present: MonitorSpec | None = None
    ) -> MonitorSpec:
        """These replace all of the present ones. What Databricks has no field for is kept."""
        old = monitor_fields(present) if present else {}
        new = self.model_dump(mode="json", exclude_unset=True)
        replaced = Settings.model_fields.keys() - {*_SET_AT_CREATION}
        fields = {**_without(old, replaced), **new, "table_name": table}

        for kind in new.keys() & old.keys() & {*PROFILE_KINDS}:
            kept = {key: old[kind][key] for key in OURS_IN_A_PROFILE if key in old[kind]}
            fields[kind] = kept | new[kind]
        events = old.get("notifications", {})
        on_failure = events.get("on_failure", {}) | dict(self.notifications.on_failure)
        fields["notifications"] = events | {"on_failure": on_failure}
        # Names have no case at Databricks, but the folders that they lead to do.
        spellers = {"output_schema_name": tables.schema, "baseline_table_name": tables.spelling}
        for field in spellers.keys() & new.keys():
            is_same = new[field].lower() == old.get(field, "").lower()
            fields[field] = old[field] if is_same else spellers[field](new[field])
        return _validated(MonitorSpec, fields)


def _without(fields: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys and value is not None}


def _validated(model: type[S], fields: dict[str, Any]) -> S:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        lines = (
            ": ".join(filter(None, [format_field(field), message]))
            for field, message in explain(error, model, fields)
        )
        raise ReconcilerError("\n".join(lines)) from None
