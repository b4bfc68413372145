"""What one run of a monitor's rules leaves for the next."""

from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from typing import Any

from pydantic import BaseModel, ConfigDict

from reconciler.model.rule_judgements import Status
from reconciler.model.rule_results import CommitInfo, RuleResult

FORMAT = 1
#: The slot of a rule's error when it does not fit its table, and so has no subject.
UNBOUND = "error"


class _Part(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Remembered(_Part):
    """A measure's states, by group, and the files that they cover."""

    version: int
    files: int
    groups: dict[str, list[str]]


class Publication(_Part):
    """Staged files that the state has committed to, and that a Delta table may not have yet."""

    sequence: int
    files: list[dict[str, Any]]
    arrow_schema: str
    expire_before: int | None = None


class Watermark(_Part):
    """A window rule, as it was then, has judged every window up to the one that starts here."""

    rule: str
    start: int


class AcceptedSchema(_Part):
    version: int
    columns: dict[str, str]


class RuleMemory(_Part):
    """The dictionaries without a comment are by rule name."""

    format: int = FORMAT
    table_id: str | None = None
    place: str | None = None
    """A digest of the table's location."""
    version: int | None = None
    judged_at: datetime | None = None
    scheduled_at: datetime | None = None
    """The latest so far. A check for an earlier time is a backfill."""
    last_change: CommitInfo | None = None
    pruned_at: datetime | None = None
    checkpoints: dict[str, int] = {}
    watermarks: dict[str, Watermark] = {}
    schemas: dict[str, AcceptedSchema] = {}
    passed_at: dict[str, int] = {}
    alerting: dict[str, dict[str, str]] = {}
    """By rule, then by the subject of its open incident: the partition that it lies in."""
    measures: dict[str, Remembered] = {}
    """By the fingerprint of a selection and a measure."""
    outstanding: dict[str, Publication] = {}
    """By the kind of table."""

    def turn_to(self, table_id: str, version: int, place: str) -> None:
        """Forget what was known of the table, if it is no longer the same one."""
        if self.table_id not in (None, table_id) or version < (self.version or 0):
            # Nobody has judged any commit of a table that was made anew. One in another place
            # has a past of its own, which is no more ours to judge than the first table's was.
            self.checkpoints = dict.fromkeys(self.checkpoints, -1) if place == self.place else {}
            self.version, self.last_change, self.passed_at, self.measures = None, None, {}, {}
        self.table_id, self.place = table_id, place

    def keep_only(self, rules: set[str]) -> None:
        for field in ("checkpoints", "watermarks", "schemas", "passed_at", "alerting"):
            by_rule = getattr(self, field)
            for name in by_rule.keys() - rules:
                del by_rule[name]


@dataclass(frozen=True)
class Earlier:
    """A stored value, as far as it matters to later verdicts."""

    slot: str
    group: str
    at: datetime
    value: Fraction | None
    status: Status
    is_baseline: bool


@dataclass(frozen=True)
class Entry:
    """A result as it is stored. It replaces the rule's earlier results in the same slot."""

    result: RuleResult
    slot: str
    series: str
    """Changes when the rule measures something else, and not when it is judged differently."""
    is_baseline: bool = False

    @property
    def earlier(self) -> Earlier:
        result = self.result
        value = None if result.exact_value is None else Fraction(result.exact_value)
        return Earlier(
            self.slot, result.group or "", result.at, value, result.status, self.is_baseline
        )
