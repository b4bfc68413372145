"""What is wrong with each of a monitor's rules, since when, and where to look."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import takewhile

from reconciler.app.pages.metric_names import metric_token
from reconciler.model.alerts import Alert
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_results import RuleResult
from reconciler.model.rules import RuleSpec
from reconciler.planning.stored import StoredMonitor
from reconciler.report.views import RuleStanding
from reconciler.store import overview, rule_results
from reconciler.store.database import Session

RECENT = 30

_WORST_FIRST = [
    Status.RED,
    Status.ERROR,
    Status.NO_DATA,
    Status.ORANGE,
    Status.PASS,
    Status.NO_BASELINE,
    Status.PENDING,
]


def rule_standings(
    session: Session, monitor: StoredMonitor, alerts: Sequence[Alert]
) -> list[RuleStanding]:
    """Those in trouble come first, and the rest in the order of the spec."""
    held = [row.result for row in rule_results.held(session, monitor.id)]
    found = [
        _standing(
            rule,
            rule_results.latest(session, monitor.id, [rule.name]),
            [result for result in held if result.rule == rule.name],
            [alert for alert in alerts if alert.rule == rule.name],
            overview.recent_statuses(session, monitor.id, rule.name, RECENT),
        )
        for rule in monitor.spec.rules
    ]
    return sorted(found, key=lambda each: _WORST_FIRST.index(each.trouble or Status.PASS))


def _standing(
    rule: RuleSpec,
    latest: list[RuleResult],
    held: list[RuleResult],
    alerts: list[Alert],
    statuses: Mapping[datetime, set[Status]],
) -> RuleStanding:
    latest.sort(key=lambda result: _WORST_FIRST.index(result.status))
    recent = {at: min(some, key=_WORST_FIRST.index) for at, some in statuses.items()}
    bad = [result for result in (*latest, *held) if _is_bad(rule, result.status)]
    troubles = [*(each.status for each in bad), *(Status(each.severity) for each in alerts)]
    streak = list(takewhile(lambda at: _is_bad(rule, recent[at]), reversed(recent)))
    beginnings = [*streak, *(each.at for each in held), *(each.opened_at for each in alerts)]
    since = min(beginnings, default=None)
    return RuleStanding(
        rule=rule,
        latest=latest,
        held=held,
        alerts=alerts,
        recent=recent,
        trouble=min(troubles, key=_WORST_FIRST.index, default=None),
        since=since,
        maybe_earlier=len(streak) == RECENT and since == streak[-1],
        link=_link(rule, bad[0] if bad else None),
    )


def _is_bad(rule: RuleSpec, status: Status) -> bool:
    if status is Status.NO_DATA:
        return rule.on_empty == "fail"
    return status in (Status.RED, Status.ORANGE, Status.ERROR)


def _link(rule: RuleSpec, result: RuleResult | None) -> dict[str, str]:
    if rule.scope != "window" or result is None or result.window_start is None:
        return {}
    return {
        "granularity": str(rule.granularity or ""),
        "slice": (result.group or "").removesuffix("=(null)"),
        "model": rule.model or "",
        "against": "baseline" if rule.drift_type == "baseline" else "",
        "column": "".join(rule.column_names),
        "metric": metric_token(rule),
        "window": result.window_start.isoformat(),
        "rule": rule.name,
    }
