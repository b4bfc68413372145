"""The metrics that can be charted, and their values. A name is dotted, as in `recall.macro`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.metrics.schema import TABLE_ROW
from reconciler.metrics.segments import Array
from reconciler.model.rule_metrics import WINDOW_ALIASES
from reconciler.model.rules import RuleSpec

_BOOKKEEPING = ("logging_table_commit_version", "monitor_version")


@dataclass(frozen=True)
class Metric:
    path: tuple[str, ...]
    is_drift: bool
    of_table: bool

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def token(self) -> str:
        """Its name in a URL. A custom metric may exist for the table and for columns alike."""
        return f"{TABLE_ROW}.{self.name}" if self.of_table else self.name


def metric_token(rule: RuleSpec) -> str:
    """That of the metric which a window rule judges."""
    name = WINDOW_ALIASES.get(rule.metric, rule.metric)
    return name if rule.column_names else f"{TABLE_ROW}.{name}"


def numeric_paths(rows: pa.Table) -> Iterator[tuple[str, ...]]:
    """Where the rows hold numbers: in columns, in their members, and under the keys of maps."""
    for name in rows.column_names:
        if name not in _BOOKKEEPING:
            yield from _beneath((name,), rows[name].combine_chunks())


def numbers(rows: pa.Table, path: tuple[str, ...]) -> Array:
    """One for each row, with NaN where it has none that can be drawn."""
    if path[0] not in rows.column_names or pa.types.is_null(rows[path[0]].type):
        return np.full(len(rows), np.nan)
    values = rows[path[0]]
    for step in path[1:]:
        values = _member(values, step)
    found = values.cast(pa.float64(), safe=False).to_numpy()
    return np.where(np.isfinite(found), found, np.nan)


def _beneath(path: tuple[str, ...], values: pa.Array) -> Iterator[tuple[str, ...]]:
    kind, steps = values.type, []
    if pa.types.is_struct(kind):
        steps = kind.names
    elif pa.types.is_map(kind) and pa.types.is_string(kind.key_type):
        steps = sorted(values.keys.unique().to_pylist())
    elif _is_number(kind):
        yield path
    for step in steps:
        yield from _beneath((*path, step), _member(values, step))


def _member(values: pa.Array, name: str) -> pa.Array:
    if pa.types.is_map(values.type):
        return pc.map_lookup(values, name, "first")
    return pc.struct_field(values, [name])


def _is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)
