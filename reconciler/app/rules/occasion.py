"""One occasion of judging: the table version, the time, and what earlier ones left behind."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fractions import Fraction
from functools import cached_property
from typing import Any

from reconciler.app.rules.history import History, digest, series_of
from reconciler.engine.rules.binding import BoundRule, Table
from reconciler.engine.rules.commit_log import CommitLog
from reconciler.engine.rules.meter import Meter
from reconciler.engine.rules.readings import Reading
from reconciler.engine.rules.scans import Progress
from reconciler.engine.tasks import Executor
from reconciler.lake.errors import UnreadableTableError
from reconciler.model.conditions import exact_text
from reconciler.model.errors import BindError, NotFoundError
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_memory import UNBOUND, Entry, RuleMemory
from reconciler.model.rule_results import CommitInfo, RuleResult
from reconciler.model.rules import RuleSpec
from reconciler.rules import fixed, verdicts, wording
from reconciler.rules.series import Series
from reconciler.rules.verdicts import Verdict

#: What binding a rule can raise, which is then that rule's error alone.
UNBINDABLE = (BindError, NotFoundError, UnreadableTableError)
# Seconds. A wrong time zone explains up to a day.
_CLOCKS_DIFFER_BY = 86_400


@dataclass
class Occasion:
    """`at` is the scheduled time, from which partitions are computed. `memory` is updated."""

    table: Table
    at: datetime
    created_at: datetime
    executor: Executor
    memory: RuleMemory
    history: History
    progress: Progress = lambda done, total: None
    judges_absence: bool = True
    explains: bool = True
    samples: int = 0
    clock: datetime = field(default_factory=lambda: datetime.now(UTC))
    due: list[datetime] = field(default_factory=list)
    """When a verdict may change with no commit."""

    def __post_init__(self) -> None:
        memory, snapshot = self.memory, self.table.snapshot
        memory.turn_to(snapshot.table_id, snapshot.version, digest(snapshot.location.address))
        self.log = CommitLog(snapshot)
        self.meter = Meter(snapshot, self.log, self.executor, memory.measures, self.progress)

    @cached_property
    def last_change(self) -> CommitInfo | None:
        return self.log.last_change(self.memory.version, self.memory.last_change)

    @property
    def is_backfill(self) -> bool:
        return self.at < (self.memory.scheduled_at or self.at)

    def close(self, forget_unused: bool) -> None:
        memory = self.memory
        memory.last_change = self.last_change
        memory.version, memory.judged_at = self.table.snapshot.version, self.clock
        if not self.is_backfill:
            memory.scheduled_at = min(self.at, self.clock)
        memory.measures = ({} if forget_unused else memory.measures) | self.meter.to_remember

    def bind(
        self, rules: Iterable[RuleSpec], failed: Callable[[RuleSpec, str], object]
    ) -> Iterator[BoundRule]:
        for rule in rules:
            try:
                yield BoundRule(rule, self.table)
            except UNBINDABLE as error:
                failed(rule, str(error))

    def entry(
        self,
        rule: RuleSpec,
        slot: str,
        reading: Reading,
        verdict: Verdict,
        holds: bool = False,
        **subject: Any,
    ) -> Entry:
        """`subject` has the fields of the result that say what was judged."""
        value, status = reading.value, verdict.status
        blocks = verdicts.blocks(rule, status) and rule.scope != "window"
        fields: Mapping[str, Any] = {"at": self.at, "table_version": self.table.snapshot.version}
        result = RuleResult(
            rule=rule.name,
            status=status,
            value=None if value is None else number(value),
            exact_value=None if value is None else exact_text(value),
            metric=rule.metric,
            column=", ".join(rule.column_names) or None,
            scope="partition" if subject.get("partition") else rule.scope,
            strength=rule.strength,
            blocks=blocks,
            needs_ack=holds and (blocks or (rule.is_strong and status is Status.ERROR)),
            threshold=wording.threshold(rule),
            baseline=verdict.baseline,
            lower=verdict.lower,
            upper=verdict.upper,
            rows=reading.rows,
            ignored_nulls=reading.ignored_nulls,
            judged_at=self.clock,
            **{**fields, **subject},
        )
        explained = result.model_copy(
            update={"explanation": wording.explain(rule, result, verdict.reason)}
        )
        is_baseline = value is not None and not reading.is_empty and status is not Status.RED
        return Entry(explained, slot, series_of(rule), is_baseline)

    def error(self, rule: RuleSpec, message: str) -> Entry:
        return self.entry(rule, UNBOUND, Reading(), Verdict(Status.ERROR, message))


def decide(rule: RuleSpec, reading: Reading, series: Series, at: datetime) -> Verdict:
    if reading.error:
        return Verdict(Status.ERROR, reading.error)
    if reading.value is None:
        return verdicts.without_value(rule, reading.is_empty)
    if _is_post_dated(rule, reading.value, at):
        return Verdict(
            Status.RED,
            "since the newest value lies in the future and would hide a stale table. If such rows "
            f"are meant, add where: {rule.column_names[0]} <= current_timestamp()",
        )
    return series.judge(at, reading.value, reading.rows)


def _is_post_dated(rule: RuleSpec, age: Fraction, at: datetime) -> bool:
    """Rows that are newer than a backfill's time are not, nor those a negative limit asks for."""
    if rule.metric != "freshness" or not rule.column_names:
        return False
    limits = [limit.amount for each in fixed.conditions(rule) for limit in each.limits]
    ahead = seconds(at) - age - seconds(max(at, datetime.now(UTC)))
    return min(limits, default=0) > 0 and ahead > _CLOCKS_DIFFER_BY


def number(value: Fraction) -> int | float:
    """A whole number keeps all its digits in JSON, up to those of the widest decimal sum."""
    return value.numerator if value.denominator == 1 and abs(value) < 10**60 else float(value)


def seconds(instant: datetime) -> Fraction:
    return Fraction(round(instant.timestamp() * 1_000_000), 1_000_000)
