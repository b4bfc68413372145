"""What has been applied, as plain values. The store reads them; the planner compares with them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from typing import TypeVar

from pydantic import ValidationError

from reconciler.model.base import Spec
from reconciler.model.catalogs import CatalogSpec
from reconciler.model.desired import Desired, Key
from reconciler.model.errors import ReconcilerError
from reconciler.model.monitor import MonitorSpec
from reconciler.model.notifications import ChannelSpec, SpecNotifications
from reconciler.model.problems import format_field

S = TypeVar("S", bound=Spec)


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
    #: The files whose defaults, variables or rule sets went into the spec.
    fed_by: list[str]
    #: Its default output, beneath `<home>/metrics`. A move leaves it as it is.
    folder: str
    created_at: datetime
    updated_at: datetime

    @cached_property
    def spec(self) -> MonitorSpec:
        return parse_document(MonitorSpec, self.document, f"monitor '{self.name}'")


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
    #: Who took the apply lock last, for the error of whoever waits for it in vain.
    lock_holder: str | None = None


@dataclass(frozen=True)
class Stored:
    """Everything that a plan compares with, as of one moment."""

    ledger: Ledger
    monitors: Mapping[str, StoredMonitor]
    catalogs: Mapping[str, CatalogSpec]
    channels: Mapping[str, ChannelSpec]
    notifications: SpecNotifications
    fed_by: Mapping[Key, list[str]]


def parse_document(model: type[S], document: str, subject: str) -> S:
    try:
        return model.model_validate_json(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise ReconcilerError(
            f"The stored {subject} cannot be read ({format_field(first['loc'])}: {first['msg']}). "
            "If a newer release applied it, upgrade reconciler."
        ) from None


def as_if_applied(desired: Desired) -> Stored:
    """The state that these specs would make of an empty one."""
    now = datetime.now(UTC)
    monitors = {
        name: StoredMonitor(
            id=number,
            name=name,
            document=desired.documents[name],
            monitor_version=0,
            status=MonitorStatus.PENDING,
            managed_by=Manager.SPECS,
            source_file=None,
            fed_by=[],
            folder=name,
            created_at=now,
            updated_at=now,
        )
        for number, name in enumerate(desired.monitors)
    }
    return Stored(
        Ledger("", 0), monitors, desired.catalogs, desired.channels, desired.notifications, {}
    )
