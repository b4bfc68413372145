"""What rules found, as the command line, the API and the dashboard show it."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, JsonValue

from reconciler.model.rule_judgements import Status


class _Result(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class CommitInfo(_Result):
    version: int
    operation: str
    timestamp: datetime


class SliceShare(_Result):
    """A slice where a failure concentrates, with the metric's value in it."""

    slice: str
    value: int | float
    rows: int | None = None


class RuleResult(_Result):
    """One rule's verdict on the table, a partition, a window or a commit, or on a group in it."""

    rule: str
    status: Status
    value: int | float | None = None
    exact_value: str | None = None
    """Decimal digits, or a fraction such as 1/6 where they would not end."""
    metric: str
    column: str | None = None
    scope: str
    strength: str
    blocks: bool = False
    needs_ack: bool = False
    """It stands until `ack` releases it, whatever happens to the table."""
    threshold: str
    baseline: float | None = None
    lower: float | None = None
    upper: float | None = None
    """With `lower`, the range outside which the rule fails, where there is one."""
    partition: str | None = None
    group: str | None = None
    window_start: datetime | None = None
    window_end: datetime | None = None
    commit: CommitInfo | None = None
    table_version: int
    rows: int | None = None
    ignored_nulls: int | None = None
    slices: tuple[SliceShare, ...] = ()
    at: datetime
    """Its place in the rule's series: the scheduled time, window start or commit time."""
    judged_at: datetime
    explanation: str = ""
    samples: tuple[dict[str, JsonValue], ...] = ()
    """Bad rows, if they were asked for. They are never stored."""

    @property
    def subject(self) -> str:
        """What was judged, in words; empty for the whole table."""
        parts = [self.partition, self.group]
        if self.window_start:
            parts.insert(0, f"window {self.window_start.isoformat(sep=' ', timespec='minutes')}")
        if self.scope == "new_rows" and self.commit:
            parts.insert(0, f"commit {self.commit.version}")
        return ", ".join(filter(None, parts))


class Check(_Result):
    monitor: str
    blocked: bool
    errored: bool
    """A strong rule could not be checked."""
    table_version: int
    results: tuple[RuleResult, ...]
    warning: str | None = None
    """Why this check could not have blocked, whatever the table holds."""

    @property
    def exit_code(self) -> int:
        return 2 if self.blocked else int(self.errored)


class Suggestion(_Result):
    rule: dict[str, JsonValue]
    evidence: str


class Suggestions(_Result):
    """Rules for a table, with the monitor fields that they need."""

    monitor: str
    fields: dict[str, JsonValue]
    table_version: int
    rows: int
    suggestions: tuple[Suggestion, ...]
    spec: str
    """All of it as a spec file."""
