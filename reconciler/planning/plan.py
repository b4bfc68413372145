"""A plan as data. It holds no secret, so it may be printed, saved and posted as it is."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from reconciler.model.backtests import Backtest
from reconciler.model.problems import Problem

FORMAT_VERSION = 1


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"  # metrics stay valid
    REPLACE = "replace"  # metrics are recomputed
    MOVE = "move"
    DELETE = "delete"


@dataclass(frozen=True)
class FieldChange:
    """None stands for "not set". A changed secret may look the same before and after."""

    field: str
    old: Any
    new: Any
    forces_replace: bool = False


@dataclass(frozen=True)
class Scan:
    """What the next refresh will read, at most."""

    files: int
    bytes: int


@dataclass(frozen=True)
class Change:
    action: Action
    kind: str
    name: str
    reason: str
    fields: tuple[FieldChange, ...] = ()
    #: Set for a move, and for a replace that is a move too.
    moved_from: str | None = None
    file: str | None = None
    scan: Scan | None = None
    notes: tuple[str, ...] = ()
    backtests: tuple[Backtest, ...] = ()


@dataclass(frozen=True)
class Basis:
    """What a plan was made from. It can be applied only while all of this still holds."""

    lineage: str
    serial: int
    specs_digest: str
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    changes: tuple[Change, ...] = ()
    #: A change to the top-level `notifications`, which have neither kind nor name.
    notifications: Change | None = None
    #: What a partial apply left for later, each with the reason for that.
    held: tuple[Change, ...] = ()
    #: Warnings and notes. Only a partial apply returns errors too.
    problems: tuple[Problem, ...] = ()
    #: Whether applying it needs `allow_mass_delete`.
    mass_delete: bool = False
    target: str | None = None
    offline: bool = False
    #: None for a comparison of two checkouts, which cannot be applied.
    basis: Basis | None = None
    format_version: int = FORMAT_VERSION

    @property
    def all_changes(self) -> tuple[Change, ...]:
        return (*self.changes, self.notifications) if self.notifications else self.changes

    @property
    def has_changes(self) -> bool:
        return bool(self.all_changes)
