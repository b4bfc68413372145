"""`check --dry-run`: the rules in the spec files, applied or not. Nothing is stored or sent."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from reconciler.app.judging import of_scope, table_opener
from reconciler.app.locations import Locator, MonitorLocations
from reconciler.app.plans import load_desired
from reconciler.app.rules import gate, table_scope
from reconciler.app.rules.commit_scope import CommitJudge
from reconciler.app.rules.evidence import with_samples
from reconciler.app.rules.history import History
from reconciler.app.rules.occasion import Occasion
from reconciler.app.workspace import Workspace
from reconciler.engine.rules.binding import Table
from reconciler.engine.tasks import open_executor
from reconciler.lake.snapshot import open_snapshot
from reconciler.model.desired import Desired
from reconciler.model.errors import NotFoundError, did_you_mean
from reconciler.model.rule_memory import Entry, RuleMemory
from reconciler.model.rule_results import Check
from reconciler.model.rules import RuleSpec
from reconciler.planning.stored import StoredMonitor, as_if_applied
from reconciler.store import monitors, rule_memory


def check(
    workspace: Workspace, name: str, at: datetime | None, only: Sequence[str], samples: int
) -> Check:
    desired = load_desired(workspace)
    declared = _declared(desired, name)
    spec, locator = declared.spec, Locator(desired.catalogs, workspace.specs, workspace.home)
    rules = gate.chosen_rules(declared, only, samples)
    locations = locator.monitor(declared)
    snapshot = open_snapshot(locations.table)
    applied, memory = _applied(workspace, declared, snapshot.table_id)
    at = gate.localised(at, spec) or datetime.now(UTC)

    with open_executor(workspace.cluster) as executor:
        occasion = Occasion(
            Table(name, spec, snapshot, at, table_opener(lambda: locator)),
            at,
            (applied or declared).created_at,
            executor,
            memory,
            History(workspace.database, applied.id) if applied else History(),
            samples=samples,
        )
        entries = [
            *_on_commits(occasion, of_scope(rules, "new_rows"), applied),
            *table_scope.judge(occasion, of_scope(rules, "table")),
            *_on_windows(workspace, occasion, of_scope(rules, "window"), locations),
        ]
    results = [entry.result for entry in entries]
    if applied:
        with workspace.database.read() as session:
            unedited = [rule for rule in rules if rule in applied.spec.rules]
            results = gate.with_stored(session, applied.id, unedited, results)
        results = with_samples(occasion.table, results, samples)
    return gate.conclude(name, rules, bool(only), snapshot.version, results)


def _declared(desired: Desired, name: str) -> StoredMonitor:
    if name not in desired.monitors:
        desired.raise_for_errors()
        hint = did_you_mean(name, desired.monitors)
        raise NotFoundError(f"The spec files have no monitor '{name}'.{hint}")
    return as_if_applied(replace(desired, monitors={name: desired.monitors[name]})).monitors[name]


def _applied(
    workspace: Workspace, declared: StoredMonitor, table_id: str
) -> tuple[StoredMonitor | None, RuleMemory]:
    """The stored monitor of that name, whose history counts unless it is of another table."""
    if workspace.has_state:
        with workspace.database.read() as session:
            try:
                monitor = monitors.get(session, declared.name)
            except NotFoundError:
                return None, RuleMemory()
            memory = rule_memory.load(session, monitor.id)
        if memory.table_id in (None, table_id):
            return monitor, memory
    return None, RuleMemory()


def _on_commits(
    occasion: Occasion, rules: list[RuleSpec], applied: StoredMonitor | None
) -> list[Entry]:
    """A rule that is new or edited is tried on the latest commit, if no other is due."""
    judge, checkpoints = CommitJudge(occasion), occasion.memory.checkpoints
    judge.set_checkpoints(rules)
    for rule in rules:
        if occasion.last_change and not (applied and rule in applied.spec.rules):
            checkpoints[rule.name] = min(checkpoints[rule.name], occasion.last_change.version - 1)
    return [entry for entries in judge.judge(rules) for entry in entries]


def _on_windows(
    workspace: Workspace, occasion: Occasion, rules: list[RuleSpec], locations: MonitorLocations
) -> list[Entry]:
    if not rules:
        return []
    from reconciler.app.profiling import preview
    from reconciler.app.rules import window_scope

    table = occasion.table
    if not table.spec.profile:
        return window_scope.judge(occasion, rules, None).current
    with preview(workspace, table.spec, locations, table.snapshot, occasion.created_at) as metrics:
        occasion.clock = max(occasion.clock, datetime.now(UTC))
        return window_scope.judge(occasion, rules, metrics).current
