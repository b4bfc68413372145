"""Whether stored summaries still hold after a table's schema has changed."""

import numpy as np
import pyarrow as pa

from reconciler.engine import index as indexes
from reconciler.engine import ledger as ledgers
from reconciler.engine.binding import Binding
from reconciler.engine.manifest import Coverage, Shape
from reconciler.expressions.columns import field_at
from reconciler.lake.snapshot import Snapshot
from reconciler.metrics import buffers


def begin(binding: Binding, snapshot: Snapshot) -> Coverage:
    shape = _shape(binding, snapshot.schema)
    return Coverage(table_id=snapshot.table_id, version=snapshot.version, shape=shape)


def carry_on(coverage: Coverage | None, binding: Binding, snapshot: Snapshot) -> Coverage | None:
    """None if the table must be read anew. Adding, dropping or widening a column needs no read."""
    if coverage is None or coverage.table_id != snapshot.table_id:
        return None
    old, new = coverage.shape, _shape(binding, snapshot.schema)
    if old.keys != new.keys or any(
        old.columns.get(c, now) != now for c, now in new.columns.items()
    ):
        return None
    identities = {identity for _, identity in old.columns.values() if identity}
    for column in binding.layout.columns:
        if column.name in old.columns:
            continue
        renamed = new.columns[column.name][1] in identities
        covered = np.isin(ledgers.ids(snapshot.keys), coverage.ledger["file"])
        has_values = buffers.bits_of(snapshot.bounds(column.path)[0].is_valid())
        if renamed or column.name in old.dropped or (covered & has_values).any():
            return None
    return coverage.but(shape=new.after(old))


def inherit(coverage: Coverage, binding: Binding, snapshot: Snapshot) -> Coverage | None:
    """For a table that must be read anew, but whose past summaries are still fit to compare with.

    A time series keeps its windows until they are computed again, so that trimmed ones live on.
    """
    begun = begin(binding, snapshot)
    if not begun.shape.is_comparable_to(coverage.shape):
        return None
    begun = begun.but(shape=begun.shape.after(coverage.shape))
    if binding.clock is None:
        return begun
    if coverage.table_id == snapshot.table_id:
        return coverage.but(shape=begun.shape) if coverage.shape.keys == begun.shape.keys else None
    if len(coverage.unsettled):
        return None
    windows = indexes.windows_of(coverage.index)
    return begun.but(index=coverage.index, trimmed=coverage.trimmed, inherited=windows)


def _shape(binding: Binding, schema: pa.Schema) -> Shape:
    def described(field: pa.Field) -> tuple[str, str]:
        return field.metadata[b"spark_type"].decode(), field.metadata.get(b"identity", b"").decode()

    columns = binding.layout.columns
    keys = sorted(binding.key_columns | binding.quality_columns)
    return Shape(
        columns={c.name: (c.encoding, described(field_at(schema, c.path))[1]) for c in columns},
        types={column.name: column.spark_type for column in columns},
        keys={name: described(schema.field(name)) for name in keys},
    )
