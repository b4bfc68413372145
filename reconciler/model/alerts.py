"""What rules report, and what people see of it: incidents and silences."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum


class Severity(StrEnum):
    ORANGE = "orange"
    RED = "red"
    ERROR = "error"

    def worse_than(self, other: "Severity") -> bool:
        """Red and error rank alike, so a rule that swings between them sends nothing new."""
        return other is Severity.ORANGE and self is not Severity.ORANGE


@dataclass(frozen=True)
class Finding:
    """A rule's latest word on one partition. A `severity` of None means that all is well."""

    rule: str
    severity: Severity | None
    explanation: str
    partition: str = ""
    reproduce: str = ""
    notify: tuple[str, ...] = ()
    resolve_after: timedelta | None = None


@dataclass(frozen=True)
class Alert:
    """An incident. Its `rule` is None when it is the refresh itself that keeps failing."""

    alert_id: int
    monitor: str
    rule: str | None
    partition: str
    severity: Severity
    state: str
    explanation: str
    reproduce: str
    opened_at: datetime
    resolved_at: datetime | None
    #: Why it has ended.
    resolution: str = ""


@dataclass(frozen=True)
class Silence:
    """Mutes one rule of a monitor or, if `rule` is None, the whole monitor."""

    silence_id: int
    monitor: str
    rule: str | None
    reason: str
    created_by: str
    created_at: datetime
    expires_at: datetime
