"""All that a monitor's page shows."""

from datetime import UTC, datetime

from reconciler.app import alerts, refreshes
from reconciler.app.locations import Locator
from reconciler.app.pages import verdicts
from reconciler.app.pages.framing import frame
from reconciler.app.pages.measuring import measure
from reconciler.app.pages.rule_standings import rule_standings
from reconciler.app.pages.standings import Standings
from reconciler.app.workspace import Workspace
from reconciler.loader.dump import monitor_yaml
from reconciler.model.errors import ReconcilerError, did_you_mean
from reconciler.model.rules import RuleSpec
from reconciler.model.secrets import scrub
from reconciler.planning.stored import StoredMonitor
from reconciler.report.measurements import Measurements
from reconciler.report.selection import Selection
from reconciler.report.views import MonitorView, RuleStanding

RUNS_SHOWN = 10


def monitor_view(workspace: Workspace, monitor: StoredMonitor, asked: Selection) -> MonitorView:
    """If the metric tables cannot be read, the rest still shows: it may say why."""
    with workspace.database.read() as session:
        open_alerts = alerts.alerts(session, [monitor.name], False, None)
        (standing,) = Standings(session, open_alerts).of([monitor])
        rules = rule_standings(session, monitor, standing.alerts)
        runs = refreshes.history(session, monitor.name, RUNS_SHOWN, None)

    failing = [each.rule for each in rules if each.trouble]
    try:
        measured, unreadable = _measure(workspace, monitor, asked, failing), None
    except ReconcilerError as error:
        measured, unreadable = None, scrub(str(error))

    charted = max(rules, key=lambda each: _interest(each, asked), default=None)
    with workspace.database.read() as session:
        return MonitorView(
            standing=standing,
            source_file=monitor.source_file,
            spec_text=monitor_yaml(monitor.name, monitor.spec),
            selection=measured.selection if measured else asked,
            notices=[*(measured.notices if measured else ()), *_unknown_rule(monitor, asked)],
            rules=rules,
            charted_rule=verdicts.of_rule(session, monitor, charted.rule) if charted else None,
            measurements=measured,
            unreadable=unreadable,
            judged=verdicts.on_charts(session, monitor, measured) if measured else {},
            runs=runs,
        )


def _measure(
    workspace: Workspace, monitor: StoredMonitor, asked: Selection, failing: list[RuleSpec]
) -> Measurements | None:
    if not monitor.spec.profile:
        return None
    locator = Locator.stored(workspace)
    outputs = locator.outputs(locator.placement(monitor))
    framed = frame(outputs, monitor.spec, asked, datetime.now(UTC))
    return measure(framed, monitor.spec, failing) if framed else None


def _unknown_rule(monitor: StoredMonitor, asked: Selection) -> list[str]:
    known = [rule.name for rule in monitor.spec.rules]
    if asked.rule in ("", *known):
        return []
    return [f"The monitor has no rule named '{asked.rule}'.{did_you_mean(asked.rule, known)}"]


def _interest(standing: RuleStanding, asked: Selection) -> tuple[bool, bool, int]:
    return standing.rule.name == asked.rule, bool(standing.trouble), len(standing.recent)
