"""Opening, escalating and resolving incidents. Each belongs to a rule and a partition.

Every function expects a transaction that has locked the monitor's row.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from reconciler.app.announcements import Announcer
from reconciler.model.alerts import Finding, Severity
from reconciler.notify.messages import tidy
from reconciler.planning.stored import StoredMonitor
from reconciler.store import audit, incidents, runs
from reconciler.store.database import Session
from reconciler.store.incidents import IncidentRow
from reconciler.store.runs import RunRow

if TYPE_CHECKING:
    from reconciler.app.runs import Run

#: How long an incident stays listed after its rule has moved on to later partitions.
LAPSE_AFTER = timedelta(days=7)
ACTOR = "reconciler"
_LAPSED = (
    f"It lapsed: the partition was not judged again for {LAPSE_AFTER.days} days, "
    "and may still be bad."
)


def report(session: Session, run: "Run", findings: Iterable[Finding]) -> None:
    """Take in a run's findings, and queue the messages that they call for."""
    current = _OpenIncidents(session, run.monitor)
    judged = set()
    for finding in findings:
        partition = tidy(finding.partition)
        current.note(finding.rule, partition, finding, run.scheduled_at)
        judged.add((finding.rule, partition))
    rules = {rule for rule, _ in judged}
    for row in current.rows:
        moved_on = row.rule in rules and (row.rule, row.partition) not in judged
        if moved_on and run.scheduled_at > row.breached_for and not row.resolves_at:
            row.left_behind_at = row.left_behind_at or current.now
    current.settle(runs.find(session, run.id) if current.rows else None)


def report_refresh(
    session: Session, monitor: StoredMonitor, run: RunRow, failure: str | None
) -> datetime | None:
    """Take in how a refresh ended. Returns since when refreshes have been failing, if they are."""
    current = _OpenIncidents(session, monitor)
    severity = None if failure is None else Severity.ERROR
    finding = Finding("", severity, failure or "", reproduce=f"reconciler refresh {monitor.name}")
    row = current.note(None, "", finding, run.scheduled_at)
    current.settle(run)
    return row.opened_at if row and not row.resolved_at else None


def review(session: Session, monitor: StoredMonitor) -> None:
    """Act on what changes with no run: the clock, silences and the spec."""
    _OpenIncidents(session, monitor).settle(None)


def end_all(session: Session, monitor: StoredMonitor) -> None:
    """For a monitor that is about to be deleted: no pager may be left waiting for its recovery."""
    current = _OpenIncidents(session, monitor)
    for row in current.rows:
        current.resolve(row, "resolved", "The monitor was deleted.")
    current.settle(None)
    session.flush()


class _OpenIncidents:
    """A monitor's open incidents, within one transaction."""

    def __init__(self, session: Session, monitor: StoredMonitor) -> None:
        self._session, self._monitor = session, monitor
        self.now = datetime.now(UTC)
        self.rows = incidents.open_for(session, monitor.id)
        self._open = {(row.rule, row.partition): row for row in self.rows}

    def note(
        self, rule: str | None, partition: str, finding: Finding, scheduled_at: datetime
    ) -> IncidentRow | None:
        row = self._open.get((rule, partition))
        if finding.severity is None:
            if row and finding.resolve_after is None:
                self.resolve(row, "resolved", tidy(finding.explanation))
            return row

        quiet_for = finding.resolve_after
        latest = IncidentRow(
            monitor_id=self._monitor.id,
            rule=rule,
            partition=partition,
            severity=finding.severity,
            explanation=tidy(finding.explanation),
            reproduce=tidy(finding.reproduce),
            notify=list(finding.notify),
            opened_at=self.now,
            breached_for=scheduled_at,
            resolves_at=None if quiet_for is None else self.now + quiet_for,
        )
        if row is None:
            row = latest
            self._session.add(row)
            self._session.flush()
            self.rows.append(row)
            self._open[rule, partition] = row
            self._audit(row, "opened", row.explanation)
            return row

        before = Severity(row.severity)
        if row.resolves_at and before.worse_than(finding.severity):
            # A red commit is not made good by an orange one that follows it.
            row.resolves_at = latest.resolves_at
        else:
            row.sqlmodel_update(latest.model_dump(exclude={"id", "opened_at"}))
        if finding.severity.worse_than(before):
            self._audit(row, "escalated", row.explanation)
        return row

    def settle(self, run: RunRow | None) -> None:
        """End what has run its course, tell whoever should know, and plan the next review."""
        if not self.rows:
            return
        rules = {rule.name: rule for rule in self._monitor.spec.rules}
        for row in list(self._open.values()):
            if row.resolves_at and row.rule in rules:
                # It is sooner only if the clock has been set back or the rule has been edited.
                row.resolves_at = min(row.resolves_at, self.now + rules[row.rule].resolve_after)
            if row.rule is not None and row.rule not in rules:
                self.resolve(row, "resolved", "The rule was removed.")
            elif row.resolves_at and row.resolves_at < self.now:
                self.resolve(row, "resolved", "There has been no further breach.")
            elif row.left_behind_at and row.left_behind_at + LAPSE_AFTER < self.now:
                self.resolve(row, "lapsed", _LAPSED)

        announcer = Announcer(self._session, self._monitor, run, self.now)
        announcer.announce(self.rows)
        for row in self._open.values():
            routine = self.now + incidents.REVIEW_AT_LEAST_EVERY
            row.review_at = min(row.resolves_at or routine, routine, *announcer.wake_at)

    def resolve(self, row: IncidentRow, action: str, why: str) -> None:
        row.resolved_at, row.resolution, row.review_at = self.now, why, None
        del self._open[row.rule, row.partition]
        self._audit(row, action, why)

    def _audit(self, row: IncidentRow, action: str, text: str) -> None:
        audit.record(
            self._session,
            actor=ACTOR,
            kind="alert",
            action=action,
            name=self._monitor.name,
            summary=f"{row.rule or 'refresh'}: {text}".removesuffix(": "),
            details={
                "alert_id": row.id,
                "rule": row.rule,
                "partition": row.partition,
                "severity": row.severity,
            },
        )
