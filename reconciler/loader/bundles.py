"""The parts of a Databricks bundle that mean nothing here, and are passed over with one note."""

from typing import Any

from reconciler.model.origins import PlacedDict
from reconciler.model.problems import Problem, ProblemLevel

MONITOR_RESOURCE = "quality_monitors"

_SHARED_KEYS = {"artifacts", "bundle", "permissions", "presets", "run_as", "sync", "workspace"}
TOP_LEVEL_KEYS = _SHARED_KEYS | {"experimental", "include", "python", "scripts"}
TARGET_KEYS = _SHARED_KEYS | {"cluster_id", "compute_id", "git", "mode"}
MONITOR_FIELDS = {"data_classification_config", "latest_monitor_failure_msg", "warehouse_id"}
EVENTS = {"on_new_classification_tag_detected"}
VARIABLE_FIELDS = {"default", "description", "lookup", "type"}


def adapt_monitor(fields: PlacedDict, passed_over: set[str]) -> PlacedDict:
    """A copy without what only Databricks uses."""
    adapted = _without(fields, MONITOR_FIELDS, passed_over)
    if isinstance(events := adapted.get("notifications"), PlacedDict):
        adapted["notifications"] = _without(events, EVENTS, passed_over)
    lifecycle = adapted.get("lifecycle")
    if isinstance(lifecycle, PlacedDict) and lifecycle.keys() == {"prevent_destroy"}:
        del adapted["lifecycle"]
        adapted.put("prevent_destroy", lifecycle["prevent_destroy"], fields.places["lifecycle"])
    return adapted


def variable_value(declared: Any) -> Any:
    """A bundle writes a variable as `{default: ...}`. None if it has no value."""
    if isinstance(declared, dict) and declared.keys() <= VARIABLE_FIELDS:
        return declared.get("default")
    return declared


def note(passed_over: set[str]) -> Problem:
    message = f"Passed over what only Databricks uses: {', '.join(sorted(passed_over))}."
    return Problem(message, severity=ProblemLevel.NOTE)


def _without(mapping: PlacedDict, keys: set[str], passed_over: set[str]) -> PlacedDict:
    kept = mapping.copy()
    for key in keys.intersection(mapping):
        del kept[key]
        passed_over.add(key)
    return kept
