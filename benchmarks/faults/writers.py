"""Pipelines that keep writing to the monitored tables, and now and then write a bad row."""

import itertools
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from random import Random

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import DeltaError

from tests.refresh.orders import orders

DAYS = 20
TRIPWIRES = 10
# Few distinct values keep every metric exact, so two ways to compute one must agree.
_ORDERS_A_DAY = 24
_FIRST_BAD_VALUE = 100


def tripwire_name(number: int) -> str:
    return f"tripwire_{number:02}"


def tripwires() -> list[dict]:
    """Each is broken by one append alone, so each alert can be told from all others."""
    return [
        {
            "name": tripwire_name(number),
            "metric": "failed_rows",
            "must": f"items != {_FIRST_BAD_VALUE + number}",
            "scope": "new_rows",
            "resolve_after": "20 seconds",
        }
        for number in range(TRIPWIRES)
    ]


class Writer:
    """`oldest_needed` gives the version from which a vacuum must spare files, or None for none."""

    def __init__(
        self,
        uri: str,
        options: dict[str, str] | None,
        random: Random,
        oldest_needed: Callable[[], int | None],
    ) -> None:
        self.uri, self.done, self.turn = uri, Counter[str](), threading.RLock()
        self._options, self._random, self._oldest_needed = options, random, oldest_needed
        self._ids, self._tripped = itertools.count(0, _ORDERS_A_DAY), 0
        self.append()

    @property
    def table(self) -> DeltaTable:
        return DeltaTable(self.uri, storage_options=self._options)

    def rows(self) -> pa.Table:
        return pa.table(self.table.scan()).cast(orders([]).schema)

    def broken_tripwires(self) -> set[str]:
        values = pc.unique(self.rows()["items"]).to_pylist()
        return {tripwire_name(n - _FIRST_BAD_VALUE) for n in values if n >= _FIRST_BAD_VALUE}

    def step(self, share_of_run: float) -> None:
        operations = [self.append, self.merge, self.compact, self.vacuum]
        (operation,) = self._random.choices(operations, [5, 2, 2, 1])
        if self._tripped < share_of_run * TRIPWIRES:
            operation = self.append_a_bad_row
        # A pipeline suffers from the outages too. What it did commit is in the table.
        with self.turn, suppress(DeltaError, OSError):
            operation()
            self.done[operation.__name__] += 1

    def append(self, rows: pa.Table | None = None) -> None:
        write_deltalake(self.uri, rows or self._new(), mode="append", storage_options=self._options)

    def append_a_bad_row(self) -> None:
        bad = pa.array([_FIRST_BAD_VALUE + self._tripped], pa.int32())
        self.append(self._new()[:1].set_column(4, "items", bad))
        self._tripped += 1

    def merge(self) -> None:
        new = self._new()
        earlier = self._random.randrange(new["id"][0].as_py())
        source = new.set_column(0, "id", pa.array([earlier, *new["id"].to_pylist()[1:]]))
        (
            self.table.merge(source, "s.id = t.id", source_alias="s", target_alias="t")
            .when_matched_update({"amount": "s.amount"})
            .when_not_matched_insert_all()
            .execute()
        )

    def compact(self) -> None:
        self.table.optimize.compact()

    def vacuum(self) -> None:
        table, oldest = self.table, self._oldest_needed()
        spared = None if oldest is None else list(range(oldest, table.version() + 1))
        table.vacuum(0, dry_run=False, enforce_retention_duration=False, keep_versions=spared)

    def _new(self) -> pa.Table:
        return orders([self._random.randrange(DAYS)], _ORDERS_A_DAY, next(self._ids))
