"""A refresh as users see it, from the queue to its outcome."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class RunState(StrEnum):
    PENDING = "PENDING"
    RUNNING = "RUNNING"
    SUCCESS = "SUCCESS"
    FAILED = "FAILED"
    CANCELED = "CANCELED"
    SKIPPED = "SKIPPED"

    @property
    def finished(self) -> bool:
        return self not in (RunState.PENDING, RunState.RUNNING)


class Trigger(StrEnum):
    """DATA_CHANGE is every automatic run that is not a firing of the schedule."""

    MANUAL = "MANUAL"
    SCHEDULE = "SCHEDULE"
    DATA_CHANGE = "DATA_CHANGE"


class Reason(StrEnum):
    """Why a run was started, in more detail than its trigger."""

    REQUEST = "request"
    CHECK = "check"
    SCHEDULE = "schedule"
    COMMIT = "commit"
    NEW_MONITOR = "new_monitor"
    SPEC_CHANGE = "spec_change"
    CLOCK = "clock"

    @property
    def trigger(self) -> Trigger:
        if self in (Reason.REQUEST, Reason.CHECK):
            return Trigger.MANUAL
        return Trigger.SCHEDULE if self is Reason.SCHEDULE else Trigger.DATA_CHANGE


@dataclass(frozen=True)
class Refresh:
    """One attempt. A retry is a new refresh with the same `scheduled_at` and the next `attempt`."""

    refresh_id: int
    monitor: str
    state: RunState
    trigger: Trigger
    reason: Reason
    attempt: int
    monitor_version: int
    table_version: int | None
    rows_read: int
    files_read: int
    message: str
    scheduled_at: datetime
    queued_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    duration_seconds: float | None
