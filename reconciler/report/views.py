"""What the overview and a monitor's page show, as the caller gathers it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from reconciler.metrics.segments import Array
from reconciler.model.alerts import Alert
from reconciler.model.monitor import MonitorSpec
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_results import RuleResult
from reconciler.model.rules import RuleSpec
from reconciler.model.runs import Refresh
from reconciler.planning.stored import Ledger
from reconciler.report.measurements import Measurements
from reconciler.report.selection import Selection


class Health(StrEnum):
    """Worst first. Only a monitor whose rules were checked is called healthy."""

    FAILING = "failing"
    WARNING = "warning"
    WAITING = "waiting"
    PAUSED = "paused"
    UNCHECKED = "unchecked"
    HEALTHY = "healthy"


class Freshness(NamedTuple):
    changed_at: datetime
    #: False if it is only known that the table has not changed since.
    is_exact: bool


@dataclass(frozen=True)
class Standing:
    """How a monitor is doing."""

    name: str
    spec: MonitorSpec
    health: Health
    #: The open ones, worst first and then oldest first.
    alerts: Sequence[Alert]
    #: The rules that block `check` until they are acknowledged.
    holds: Sequence[str]
    freshness: Freshness | None
    last_run: Refresh | None
    active_run: Refresh | None
    next_firing: datetime | None


@dataclass(frozen=True)
class Search:
    text: str = ""
    health: str = ""
    owner: str = ""
    page: int = 1


@dataclass(frozen=True)
class Overview:
    search: Search
    #: Of the monitors that match the search's text and owner.
    counts: Mapping[Health, int]
    owners: Sequence[str]
    monitors: Sequence[Standing]
    matches: int
    pages: int
    total: int
    #: The last two are about the whole installation, so a limited token gets neither.
    spec_errors: Sequence[str]
    ledger: Ledger | None


@dataclass(frozen=True)
class RuleStanding:
    rule: RuleSpec
    #: The verdicts on its newest subject, worst first.
    latest: Sequence[RuleResult]
    #: Older or not, the verdicts that wait for `ack`.
    held: Sequence[RuleResult]
    alerts: Sequence[Alert]
    #: The worst status at each of its last places in time, oldest first.
    recent: Mapping[datetime, Status]
    #: None if nothing is wrong with it.
    trouble: Status | None
    since: datetime | None
    #: The trouble reaches back beyond `recent`, and may be older than `since`.
    maybe_earlier: bool
    #: The change of selection that shows what it judges in the charts.
    link: Mapping[str, str]


@dataclass(frozen=True)
class Verdicts:
    """A rule's series, oldest first. Values and limits are NaN where there are none."""

    rule: RuleSpec
    at: Array
    groups: Array
    statuses: Array
    values: Array
    lower: Array
    upper: Array


@dataclass(frozen=True)
class MonitorView:
    standing: Standing
    source_file: str | None
    spec_text: str
    selection: Selection
    #: What was asked for that the monitor does not have.
    notices: Sequence[str]
    #: Those in trouble come first.
    rules: Sequence[RuleStanding]
    charted_rule: Verdicts | None
    #: None if there are no metrics, or if they are `unreadable`.
    measurements: Measurements | None
    unreadable: str | None
    #: The window rules on what the charts show, under the token of their metric.
    judged: Mapping[str, Sequence[Verdicts]]
    runs: Sequence[Refresh]
