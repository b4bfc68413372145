"""What has been applied, as plain values. The store reads them; the planner compares with them."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property

from reconciler.model.monitor import MonitorSpec


class Manager(StrEnum):
    """What may change or delete a monitor."""

    SPECS = "specs"
    API = "api"


class MonitorStatus(StrEnum):
    PENDING = "PENDING"  # not refreshed since it was created or replaced
    ACTIVE = "ACTIVE"
    ERROR = "ERROR"  # its last refresh failed


@dataclass(frozen=True)
class StoredMonitor:
    id: int
    name: str
    #: The spec as canonical JSON. Plans compare this text, and parse it only where it differs.
    document: str
    monitor_version: int
    status: MonitorStatus
    managed_by: Manager
    source_file: str | None
    #: Its default output, beneath `<home>/metrics`. A move leaves it as it is.
    folder: str
    created_at: datetime
    updated_at: datetime

    @cached_property
    def spec(self) -> MonitorSpec:
        return MonitorSpec.model_validate_json(self.document)


@dataclass(frozen=True)
class Ledger:
    #: Tells this state from every other.
    lineage: str
    #: Rises with each apply that changes something.
    serial: int
    target: str | None = None
    specs_directory: str | None = None
    git_commit: str | None = None
    applied_by: str | None = None
    applied_at: datetime | None = None
