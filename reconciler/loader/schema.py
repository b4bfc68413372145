"""The JSON Schema of a spec file, with which editors complete and check it."""

from datetime import timedelta
from typing import Any

from pydantic import BaseModel, Field
from pydantic.json_schema import GenerateJsonSchema

from reconciler.loader import bundles
from reconciler.loader.declarations import UNREAD_KEYS
from reconciler.model.base import Many, Spec, Texts
from reconciler.model.catalogs import CatalogSpec
from reconciler.model.durations import format_duration
from reconciler.model.monitor import MonitorSpec
from reconciler.model.notifications import ChannelSpec, SpecNotifications
from reconciler.model.rules import RuleSpec

_PLACEHOLDER = {"type": "string", "pattern": r"\$\{"}
# Defaults and targets hold only some of these models' fields, and a monitor may inherit the rest.
_PARTIAL = ("Monitor", "TimeSeries", "InferenceLog", "Schedule", "ChannelSpec", "UnitySpec")


class Monitor(MonitorSpec):
    """What to measure on one table, when, and whom to tell."""

    rule_sets: Texts = Field(default=(), description="Declared rule sets to add to the rules.")


class Resources(BaseModel):
    """As in a Databricks bundle. Other kinds of resource are passed over."""

    quality_monitors: dict[str, Monitor] = {}


class _Sections(Spec):
    variables: dict[str, Any] = Field(default={}, description="Values to use as ${var.name}.")
    catalogs: dict[str, CatalogSpec] = Field(default={}, description="Names for tables.")
    channels: dict[str, ChannelSpec | str] = Field(default={}, description="Where messages go.")
    notifications: SpecNotifications | None = None
    defaults: Monitor | None = Field(default=None, description="Fields for every monitor.")
    rule_sets: dict[str, Many[RuleSpec]] = Field(default={}, description="Rules to share.")
    monitors: dict[str, Monitor] = Field(default={}, description="One for each table.")
    resources: Resources | None = None


class Target(_Sections):
    """What differs in one environment."""

    default: bool = Field(default=False, description="Use this target when none is named.")


class SpecFile(_Sections):
    """A spec file for reconciler."""

    targets: dict[str, Target | None] = Field(default={}, description="Chosen with --target.")


class _AsWritten(GenerateJsonSchema):
    """Describes values as they stand in a file, where a variable may take the place of any."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        described = self.generate_inner(schema["schema"])
        default = schema.get("default")
        if isinstance(default, timedelta):
            default = format_duration(default)
        return {**described, "default": default} if isinstance(default, str | int) else described

    def bool_schema(self, schema: Any) -> dict[str, Any]:
        return {"anyOf": [super().bool_schema(schema), _PLACEHOLDER]}

    def int_schema(self, schema: Any) -> dict[str, Any]:
        return {"anyOf": [super().int_schema(schema), _PLACEHOLDER]}

    def str_schema(self, schema: Any) -> dict[str, Any]:
        return {**super().str_schema(schema), "type": ["string", "number", "boolean"]}


def json_schema() -> dict[str, Any]:
    schema = SpecFile.model_json_schema(schema_generator=_AsWritten)
    models = schema["$defs"]
    for name in _PARTIAL:
        del models[name]["required"]
    for model, keys in (
        (schema, {*bundles.TOP_LEVEL_KEYS, UNREAD_KEYS.pattern}),
        (models["Target"], bundles.TARGET_KEYS),
        (models["Monitor"], {*bundles.MONITOR_FIELDS, "lifecycle"}),
        (models["Notifications"], bundles.EVENTS),
    ):
        # A pattern accepts these keys without the editor proposing them.
        model["patternProperties"] = {f"^({'|'.join(sorted(keys))})$": {}}
    return {"$schema": _AsWritten.schema_dialect, **schema}
