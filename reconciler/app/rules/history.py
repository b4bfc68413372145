"""A rule's earlier values, for the judgements that compare with them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from reconciler.model.rule_memory import Earlier, Entry
from reconciler.model.rules import RuleSpec
from reconciler.rules.verdicts import Point
from reconciler.store import rule_results
from reconciler.store.database import Database

ANOMALY_VALUES = 500
# Enough to see past the retries of one run, and past days on which the table stood still.
_PREVIOUS_RUNS = 100

_WHAT_IS_MEASURED = {
    *("metric", "column", "columns", "valid", "must", "quantile", "references", "sql", "nulls"),
    *("scope", "partition", "where", "group_by", "granularity", "slice", "model", "drift_type"),
}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def series_of(rule: RuleSpec) -> str:
    """Editing a threshold keeps a rule's history. Editing what it measures starts a new one."""
    return digest(rule.model_dump_json(include=_WHAT_IS_MEASURED, exclude_defaults=True))


class History:
    """Without a database, as in a backtest, it holds only what is added."""

    def __init__(self, database: Database | None = None, monitor_id: int = 0) -> None:
        self._database, self._monitor_id = database, monitor_id
        self._added: dict[str, list[Earlier]] = defaultdict(list)

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._added[entry.result.rule].append(entry.earlier)

    def baselines(self, rule: RuleSpec, at: datetime) -> list[Earlier]:
        """All that the rule's judgement at this time could use, oldest first."""
        if rule.anomaly:
            return self.since(rule, at, ANOMALY_VALUES)
        if not rule.change:
            return []
        month = timedelta(days=31)
        spans = (month if b.kind == "first of month" else b.span for b in rule.change.against)
        return self.since(rule, at - max(spans) - timedelta(days=1), _PREVIOUS_RUNS)

    def since(self, rule: RuleSpec, since: datetime, earlier_times: int = 0) -> list[Earlier]:
        stored = []
        if self._database:
            with self._database.read() as session:
                stored = rule_results.earlier(
                    session, self._monitor_id, rule.name, series_of(rule), since, earlier_times
                )
        by_subject = {(each.slot, each.group): each for each in [*stored, *self._added[rule.name]]}
        return sorted(by_subject.values(), key=lambda each: each.at)

    def is_acknowledged(self, rule: RuleSpec, slot: str) -> bool:
        if not self._database:
            return False
        with self._database.read() as session:
            return rule_results.is_released(session, self._monitor_id, rule.name, slot)


def by_group(values: Iterable[Earlier]) -> dict[str, list[Earlier]]:
    groups: dict[str, list[Earlier]] = defaultdict(list)
    for each in values:
        groups[each.group].append(each)
    return groups


def point(earlier: Earlier, at: datetime | None = None, same_data: bool = False) -> Point:
    return Point(at or earlier.at, earlier.value, earlier.is_baseline, same_data)
