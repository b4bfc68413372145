"""How monitors are doing, from the state alone. No table is opened."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any

from pydantic_core import from_json

from reconciler.model.alerts import Alert, Severity
from reconciler.model.monitor import MonitorSpec
from reconciler.model.runs import RunState
from reconciler.planning.stored import MonitorStatus, StoredMonitor
from reconciler.report.views import Freshness, Health, Standing
from reconciler.store import overview
from reconciler.store.database import Session

_OUTCOMES = (RunState.SUCCESS, RunState.FAILED, RunState.SKIPPED)
_LONGEST_AGE_SECONDS = 10**10  # 300 years, which any date of today can go back


class Standings:
    """Health is cheap enough for every monitor. The rest is for those on one page."""

    def __init__(self, session: Session, open_alerts: Iterable[Alert]) -> None:
        self._session = session
        self._holds = overview.holds(session)
        self._alerts: dict[str, list[Alert]] = defaultdict(list)
        for alert in sorted(open_alerts, key=lambda a: (a.severity is Severity.ORANGE, a.alert_id)):
            self._alerts[alert.monitor].append(alert)

    def health(self, monitor: StoredMonitor, fields: dict[str, Any]) -> Health:
        """`fields` are those of its document, which take far less time to read than its spec."""
        alerts = self._alerts[monitor.name]
        is_red = alerts and alerts[0].severity is not Severity.ORANGE
        if is_red or monitor.status is MonitorStatus.ERROR or monitor.id in self._holds:
            return Health.FAILING
        if alerts:
            return Health.WARNING
        if fields["paused"]:
            return Health.PAUSED
        if monitor.status is MonitorStatus.PENDING:
            return Health.WAITING
        return Health.HEALTHY if fields["rules"] else Health.UNCHECKED

    def of(self, monitors: Sequence[StoredMonitor]) -> list[Standing]:
        ids, now = [monitor.id for monitor in monitors], datetime.now(UTC)
        ended = overview.last_runs(self._session, ids, _OUTCOMES)
        active = overview.last_runs(self._session, ids, [RunState.PENDING])
        active |= overview.last_runs(self._session, ids, [RunState.RUNNING])
        freshness = self._freshness(monitors)
        return [
            Standing(
                name=each.name,
                spec=each.spec,
                health=self.health(each, from_json(each.document)),
                alerts=self._alerts[each.name],
                holds=self._holds.get(each.id, []),
                freshness=freshness.get(each.id),
                last_run=ended[each.id].refresh(each.name) if each.id in ended else None,
                active_run=active[each.id].refresh(each.name) if each.id in active else None,
                next_firing=each.spec.schedule.next_after(now) if each.spec.schedule else None,
            )
            for each in monitors
        ]

    def _freshness(self, monitors: Sequence[StoredMonitor]) -> dict[int, Freshness]:
        """As a freshness rule measured it or, without one, as far as the runs can tell."""
        seen = overview.versions_first_seen(self._session, [monitor.id for monitor in monitors])
        found = {monitor_id: Freshness(at, is_exact=False) for monitor_id, at in seen.items()}
        rules = [(each.id, rule) for each in monitors if (rule := _freshness_rule(each.spec))]
        for monitor_id, (at, value) in overview.last_values(self._session, rules).items():
            if 0 <= (age := float(Fraction(value))) < _LONGEST_AGE_SECONDS:
                found[monitor_id] = Freshness(at - timedelta(seconds=age), is_exact=True)
        return found


def _freshness_rule(spec: MonitorSpec) -> str | None:
    for rule in spec.rules:
        is_narrow = rule.scope != "table" or rule.partition or rule.where or rule.group_by
        if rule.metric == "freshness" and not is_narrow:
            return rule.name
    return None
