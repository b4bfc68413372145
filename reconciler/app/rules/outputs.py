"""The Delta tables of results and of quarantined rows.

Files are staged first, the state then commits to them under a sequence number, and only then are
they published. So after a crash at any point, each row appears exactly once.
"""

import base64
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any

import pyarrow as pa

from reconciler.lake.errors import MissingFileError
from reconciler.lake.evolution import normalised
from reconciler.lake.location import Location
from reconciler.lake.log import Commit
from reconciler.lake.output import OutputTable
from reconciler.lake.selection import Cutoff, Replace
from reconciler.lake.staging import StagedFile
from reconciler.metrics.schema import WINDOW
from reconciler.metrics.windows import micros
from reconciler.model.rule_memory import Publication, RuleMemory
from reconciler.model.rule_results import RuleResult
from reconciler.model.rules import RuleSpec

FILE_BYTES = 32 << 20
EXPIRES_AT = "_expires_at"

_TEXT, _LONG, _DOUBLE = pa.string(), pa.int64(), pa.float64()
_INSTANT = pa.timestamp("us", "UTC")
RESULTS = pa.schema(
    {
        "judged_at": _INSTANT,
        "run_id": _LONG,
        "rule": _TEXT,
        "status": _TEXT,
        "value": _DOUBLE,
        "exact_value": _TEXT,
        "metric": _TEXT,
        "column_name": _TEXT,
        "scope": _TEXT,
        "strength": _TEXT,
        "blocks": pa.bool_(),
        "threshold": _TEXT,
        "baseline": _DOUBLE,
        "lower": _DOUBLE,
        "upper": _DOUBLE,
        "partition": _TEXT,
        "window": WINDOW,
        "group": _TEXT,
        "table_version": _LONG,
        "commit_version": _LONG,
        "rows": _LONG,
        "ignored_nulls": _LONG,
        "explanation": _TEXT,
    }
)
_STAMP = pa.schema(
    {
        "_rule": _TEXT,
        "_source_version": _LONG,
        "_committed_at": _INSTANT,
        "_quarantined_at": _INSTANT,
        EXPIRES_AT: _INSTANT,
    }
)


class _Journal:
    """A table that is only appended to, through the state."""

    def __init__(self, location: Location, kind: str, memory: RuleMemory) -> None:
        self._table, self._kind, self._memory = OutputTable(location, kind), kind, memory
        self._staged: list[StagedFile] = []
        self._is_promised = False
        self._sequence: int | None = None

    def catch_up(self) -> None:
        if self._kind in self._memory.outstanding:
            self._last_sequence()

    def publish(self) -> None:
        """After the memory has been committed."""
        if self._is_promised:
            self._publish(self._memory.outstanding[self._kind])
            self._is_promised = False

    def _last_sequence(self) -> int:
        """The first call publishes what a run that died had committed to."""
        if self._sequence is None:
            published = self._table.published() or 0
            outstanding = self._memory.outstanding.pop(self._kind, None)
            if outstanding and outstanding.sequence > published:
                # The files go only with the whole table, or when the output has moved.
                with suppress(MissingFileError):
                    self._publish(outstanding)
                    published = outstanding.sequence
            self._sequence = published
        return self._sequence

    def _promise(self, schema: pa.Schema, expire_before: int | None = None) -> None:
        self._sequence = self._last_sequence() + 1
        self._memory.outstanding[self._kind] = Publication(
            sequence=self._sequence,
            files=[file.to_json() for file in self._staged],
            arrow_schema=base64.b64encode(schema.serialize()).decode(),
            expire_before=expire_before,
        )
        self._staged, self._is_promised = [], True

    def _stage(self, rows: pa.Table) -> None:
        self._last_sequence()
        self._staged.append(self._table.stage(rows))

    def _publish(self, publication: Publication) -> None:
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(publication.arrow_schema)))
        before = publication.expire_before
        self._table.publish(
            publication.sequence,
            schema,
            [StagedFile.from_json(file) for file in publication.files],
            Replace(cutoff=Cutoff(EXPIRES_AT, before) if before else None),
        )


class Results(_Journal):
    def __init__(self, location: Location, memory: RuleMemory) -> None:
        super().__init__(location, "rule_results", memory)

    def promise(self, results: Sequence[RuleResult], run_id: int) -> None:
        self.catch_up()
        if results:
            self._stage(pa.Table.from_pylist([_row(each, run_id) for each in results], RESULTS))
            self._promise(RESULTS)


class Quarantine(_Journal):
    """`source` has the columns that may be copied."""

    def __init__(
        self, location: Location, memory: RuleMemory, source: pa.Schema, now: datetime
    ) -> None:
        super().__init__(location, "quarantine", memory)
        self._source, self._now = source, now
        self._held: list[pa.RecordBatch] = []
        self._copied_before: dict[str, set[tuple[object, ...]]] = {
            rule: set() for rule in memory.checkpoints
        }

    @cached_property
    def _schema(self) -> pa.Schema:
        copied = (
            pa.field(
                f"{each.name}_source" if each.name.lower() in _STAMP.names else each.name, each.type
            )
            for each in self._source
        )
        return normalised(pa.schema([*_STAMP, *copied]))

    def has(self, rule: RuleSpec, commit: Commit) -> bool:
        """A rule that starts over, as after a lost state, may have copied these rows before."""
        if rule.name not in self._copied_before:
            self.catch_up()
            key = ["_source_version", "_committed_at"]
            rows = self._table.read(key, equal={"_rule": rule.name})
            commits = rows.group_by(key).aggregate([]).to_pylist() if rows.num_rows else []
            self._copied_before[rule.name] = {tuple(row.values()) for row in commits}
        return (commit.version, commit.timestamp) in self._copied_before[rule.name]

    def add(self, rule: RuleSpec, commit: Commit, rows: pa.RecordBatch) -> None:
        retention = rule.quarantine_retention
        expiry = None if retention is None else self._now + retention
        stamp = (rule.name, commit.version, commit.timestamp, self._now, expiry)
        stamps = [
            pa.repeat(pa.scalar(value, kind), rows.num_rows)
            for value, kind in zip(stamp, _STAMP.types, strict=True)
        ]
        batch = pa.record_batch([*stamps, *rows.columns], names=self._schema.names)
        self._held.append(batch.cast(self._schema))
        if sum(each.nbytes for each in self._held) >= FILE_BYTES:
            self._stage_held()

    def promise(self, may_expire: bool) -> None:
        self.catch_up()
        self._stage_held()
        if self._staged or (may_expire and self._has_expired_rows()):
            self._promise(self._schema, micros(self._now))

    def _has_expired_rows(self) -> bool:
        expired = self._table.read([EXPIRES_AT], between={EXPIRES_AT: (None, self._now)})
        return bool(expired.num_rows)

    def _stage_held(self) -> None:
        if self._held:
            self._stage(pa.Table.from_batches(self._held))
            self._held = []


def _row(result: RuleResult, run_id: int) -> dict[str, Any]:
    window = {"start": result.window_start, "end": result.window_end}
    return vars(result) | {
        "run_id": run_id,
        "status": result.status.value,
        "value": None if result.value is None else float(result.value),
        "column_name": result.column,
        "window": window if result.window_start else None,
        "commit_version": result.commit.version if result.commit else None,
    }
