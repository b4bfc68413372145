"""The newer API's `data_profiling_config`: the older settings, under other names."""

from collections.abc import Mapping

from reconciler.app.catalog_tables import CatalogTables, id_of
from reconciler.loader.explaining import fields_at
from reconciler.model.errors import ReconcilerError, did_you_mean
from reconciler.model.monitor import PROFILE_KINDS, MonitorSpec
from reconciler.server.databricks.replies import Json, settings_of
from reconciler.server.databricks.settings import PASSED_OVER, Settings

ROOT = "data_profiling_config"

_NEWER = {
    "label_col": "label_column",
    "latest_monitor_failure_msg": "latest_monitor_failure_message",
    "model_id_col": "model_id_column",
    "notifications": "notification_settings",
    "output_schema_name": "output_schema_id",
    "prediction_col": "prediction_column",
    "table_name": "monitored_table_name",
    "timestamp_col": "timestamp_column",
}
_OLDER = {newer: older for older, newer in _NEWER.items()}


def from_info(info: Json) -> Json:
    """From a monitor as the older API shows it."""
    config = _renamed(info, _NEWER)
    config["status"] = info["status"].replace("MONITOR", "DATA_PROFILING")
    if schema := info.get("output_schema_name"):
        config["output_schema_id"] = id_of(schema)
    if schedule := config.get("schedule"):
        schedule["pause_status"] = f"CRON_SCHEDULE_PAUSE_STATUS_{schedule['pause_status']}"
    for metric in config["custom_metrics"]:
        metric["type"] = f"DATA_PROFILING_{metric['type']}"
    if log := config.get("inference_log"):
        log["problem_type"] = f"INFERENCE_{log['problem_type']}"
    if windowed := log or config.get("time_series"):
        sizes = (size.upper().replace(" ", "_") for size in windowed["granularities"])
        windowed["granularities"] = [f"AGGREGATION_GRANULARITY_{size}" for size in sizes]
    return config


def to_older(config: Json, tables: CatalogTables) -> Json:
    """Enums need no translation, since specs take every spelling of them."""
    older = _renamed(config, _OLDER)
    if schema_id := config.get("output_schema_id"):
        older["output_schema_name"] = tables.schema_with(str(schema_id).lower())
    return older


def updated(present: MonitorSpec, config: Json, mask: str, tables: CatalogTables) -> MonitorSpec:
    """Each field in the mask becomes what the config has, or else is cleared."""
    paths = _paths(mask)
    # The SDK demands a schema's id in every config, so scripts fill in any where it does not count.
    if not {(), ("output_schema_name",)} & {*paths}:
        config = config | {"output_schema_id": None}
    fields, given = settings_of(present), to_older(config, tables)
    for path in paths:
        if not path:
            fields = dict(given)
            continue
        if path[0] in PROFILE_KINDS and path[0] in given:  # one kind takes another's place
            fields = {k: v for k, v in fields.items() if k == path[0] or k not in PROFILE_KINDS}
        _copy(path, given, fields)
    log = fields.get("inference_log")
    if present.inference_log and isinstance(log, dict):  # this API has no field for it
        log.setdefault("prediction_proba_col", present.inference_log.prediction_proba_col)
    return Settings.parse(fields).spec(tables, present.table_name, present)


def _paths(mask: str) -> list[tuple[str, ...]]:
    """Beneath the root, in the older names. The empty path is all of it."""
    paths = []
    for written in map(str.strip, mask.split(",")):
        root, *steps = written.removesuffix(".*").split(".")
        if root != ROOT and written != "*":
            raise ReconcilerError(f"update_mask: '{written}' does not start with {ROOT}.")
        path = tuple(_OLDER.get(step, step) for step in steps)
        if path and path[0] in PASSED_OVER:
            continue
        for depth, step in enumerate(path):
            known = [] if "custom_metrics" in path[:depth] else fields_at(Settings, path[:depth])
            if step not in known:
                hint = did_you_mean(steps[depth], (_NEWER.get(name, name) for name in known))
                raise ReconcilerError(f"update_mask: There is no field '{written}'.{hint}")
        paths.append(path)
    return paths


def _copy(path: tuple[str, ...], source: object, target: Json) -> None:
    step, value = path[0], source.get(path[0]) if isinstance(source, dict) else None
    if len(path) == 1 and value is None:
        target.pop(step, None)
    elif len(path) == 1:
        target[step] = value
    elif value is not None or step in target:
        if not isinstance(target.get(step), dict):
            target[step] = {}
        _copy(path[1:], value, target[step])


def _renamed(fields: Json, names: Mapping[str, str]) -> Json:
    def keys_of(level: Json) -> Json:
        return {names.get(key, key): value for key, value in level.items()}

    return keys_of({k: keys_of(v) if isinstance(v, dict) else v for k, v in fields.items()})
