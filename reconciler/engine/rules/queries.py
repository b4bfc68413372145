"""Measures that are a query: keys that another table lacks, and a user's own SELECT."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction

import pyarrow as pa

from reconciler.engine.rules.frames import Column
from reconciler.engine.rules.measures import Measure, State
from reconciler.engine.rules.tallies import KeyTally, Tallied
from reconciler.expressions.columns import take
from reconciler.lake.errors import MissingFileError, StorageError, UnreadableTableError
from reconciler.lake.files import DataFile
from reconciler.lake.reader import TableReader
from reconciler.model.errors import ReconcilerError


@dataclass(frozen=True)
class Referenced:
    """The key of one version of another table."""

    table_id: str
    version: int
    key: tuple[Column, ...]
    reader: TableReader = field(compare=False, repr=False)
    files: list[DataFile] = field(compare=False, repr=False)

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(f"k{place}", column.type) for place, column in enumerate(self.key)])

    def batches(self) -> Iterator[pa.RecordBatch]:
        columns = list(dict.fromkeys(column.path[0] for column in self.key))
        try:
            for batch in self.reader.read(self.files, columns):
                yield pa.record_batch(
                    [take(batch, each.path) for each in self.key], self.schema.names
                )
        except UnreadableTableError as error:
            # Damage to this table is the trouble of one rule, and not of the whole run.
            raise ReconcilerError(str(error)) from None
        except MissingFileError as error:
            # It must not pass for a file of the commit that is judged. The run can be retried.
            raise StorageError(str(error)) from None


@dataclass(frozen=True)
class Orphans(Tallied):
    """The rows whose key is not in the referenced table."""

    referenced: Referenced

    def finish(self, tally: KeyTally) -> State:
        from reconciler.expressions import sandbox

        with sandbox.connect() as database:
            database.register("keys", tally.collector.schema, tally.keys)
            database.register("referenced", self.referenced.schema, self.referenced.batches())
            found = database.query(
                "SELECT CAST(coalesce(sum(n), 0) AS BIGINT) FROM keys "
                f"ANTI JOIN referenced USING ({', '.join(tally.collector.names)})"
            )
        return (Fraction(found[0][0].as_py()),)


@dataclass(frozen=True)
class Select(Measure):
    """It streams the scope's rows by itself."""

    sql: str
    schema: pa.Schema = field(compare=False, repr=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.schema.names)

    def run(self, batches: Iterable[pa.RecordBatch]) -> State:
        from reconciler.expressions import queries, sandbox

        with sandbox.connect() as database:
            database.register(queries.SOURCE, self.schema, batches)
            found = database.query(f"SELECT * FROM ({self.sql}) LIMIT 2")
        if found.num_rows > 1:
            raise ReconcilerError("The query must give one number, but it gives several rows.")
        value = found[0][0].as_py() if found.num_rows else None
        if isinstance(value, float):
            if not math.isfinite(value):
                raise ReconcilerError(f"The query must give a finite number, but it gives {value}.")
            value = repr(value)
        return () if value is None else (Fraction(value),)
