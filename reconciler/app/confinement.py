"""What a spec that comes over HTTP may refer to. Spec files are reviewed; requests are not."""

import re
from collections.abc import Iterator

from reconciler.model.access import Caller
from reconciler.model.addresses import name_parts
from reconciler.model.errors import ReconcilerError
from reconciler.model.monitor import MonitorSpec

TABLE, SCHEMA = "catalog.schema.table", "catalog.schema"

# Each part becomes a segment of a path or a URI, where a dot, a slash or a % could lead elsewhere.
_PART = re.compile(r"[\w-]{1,255}")


def catalog_name(text: str, form: str, field: str = "") -> str:
    """The name without backticks, if it has the `form`. Only a declared catalog can resolve it."""
    parts = name_parts(text.strip())
    if len(parts) != len(form.split(".")) or not all(map(_PART.fullmatch, parts)):
        raise ReconcilerError(
            f"{field}{': ' * bool(field)}'{text[:200]}' is not of the form {form}, in letters, "
            "digits, '_' and '-'. The API reaches only into declared catalogs, and takes no paths."
        )
    return ".".join(parts)


def check(caller: Caller, name: str, spec: MonitorSpec, present: MonitorSpec | None = None) -> None:
    """Raises unless the caller may create this monitor, or turn the `present` one into it."""
    if "${env:" in spec.model_dump_json():
        raise ReconcilerError("${env:...} can be used only in spec files.")
    for event, recipients in spec.notifications.events():
        if recipients.callbacks:
            raise ReconcilerError(f"notifications.{event}: Callbacks need a spec file.")
    tables = set(_tables(spec))
    if not caller.covers(name, spec.owner):
        raise caller.beyond_limits(f"'{name}'")
    # Otherwise a limited token could read any table, through a monitor of its own.
    for table in sorted(tables.difference(_tables(present) if present else ())):
        if not caller.covers(table.lower()):
            raise caller.beyond_limits(f"the table {table}")


def _tables(spec: MonitorSpec) -> Iterator[str]:
    """Those that it reads, and one that stands for those that it writes."""
    table = catalog_name(spec.table_name, TABLE, "table_name")
    yield table
    if spec.baseline_table_name:
        yield catalog_name(spec.baseline_table_name, TABLE, "baseline_table_name")
    for position, rule in enumerate(spec.rules):
        if rule.references:
            yield catalog_name(rule.references.table_name, TABLE, f"rules[{position}].references")
    if spec.output_schema_name:
        schema = catalog_name(spec.output_schema_name, SCHEMA, "output_schema_name")
        yield f"{schema}.{spec.output_prefix or table.rpartition('.')[2]}_profile_metrics"
