"""The gate: `check` judges the table as it is now, and `ack` releases what a check holds."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from reconciler.app import foreground, transitions
from reconciler.app.judging import Judged, judge, of_scope
from reconciler.app.rules.evidence import with_samples
from reconciler.app.runs import Run
from reconciler.app.workspace import Workspace
from reconciler.lake.snapshot import Snapshot, on_latest
from reconciler.model.errors import ReconcilerError
from reconciler.model.monitor import MonitorSpec
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_results import Check, RuleResult
from reconciler.model.rules import RuleSpec
from reconciler.model.timezones import zone
from reconciler.planning.stored import StoredMonitor
from reconciler.rules import verdicts
from reconciler.store import audit, monitors, rule_results
from reconciler.store.database import Session
from reconciler.store.rule_results import RuleResultRow

if TYPE_CHECKING:
    from reconciler.app.profiling import Profiled

MAX_SAMPLES = 1000

_NEEDING_ACK = (Status.RED, Status.NO_DATA, Status.ERROR)


def check(
    workspace: Workspace, name: str, at: datetime | None, only: Sequence[str], samples: int
) -> Check:
    with workspace.database.read() as session:
        monitor = monitors.get(session, name)
    chosen_rules(monitor, only, samples)  # A mistake is refused before any wait.

    def work(run: Run) -> Check:
        rules = chosen_rules(run.monitor, only, samples)

        def measure(snapshot: Snapshot) -> "tuple[Profiled | None, Judged]":
            profiled = None
            if only and of_scope(rules, "window") and run.monitor.spec.profile:
                from reconciler.app.profiling import profile

                profiled = profile(workspace, run, snapshot, False, False)
            return profiled, judge(
                workspace, run, snapshot, profiled, is_check=True, only=only, samples=samples
            )

        profiled, judged = on_latest(run.locations.table, measure)
        parts = [part for part in (profiled, judged) if part is not None]
        with run.commit() as session:
            for part in parts:
                part.record(session)
            fresh = [result for result in judged.results if result.scope != "window"]
            results = with_stored(session, run.monitor.id, rules, fresh + judged.current_windows)
        for part in parts:
            part.publish()
        results = with_samples(judged.table, results, samples)
        return conclude(name, rules, bool(only), judged.table.snapshot.version, results)

    return foreground.check(workspace, name, work, at=localised(at, monitor.spec))


def acknowledge(
    workspace: Workspace, name: str, reason: str, only: Sequence[str], version: int | None
) -> list[RuleResult]:
    if not reason.strip():
        raise ReconcilerError("Give a reason. It goes into the audit log.")
    with workspace.database.read() as session:
        monitor = monitors.get(session, name)
    rules = chosen_rules(monitor, only)
    with transitions.existing(workspace, monitor) as steps:
        rows = [
            row
            for row in _held(steps.session, monitor.id, rules)
            if version is None or row.result.table_version <= version
        ]
        rule_results.release(rows)
        released = [row.result for row in rows]
        if released:
            subjects = [{"rule": each.rule, "version": each.table_version} for each in released]
            audit.record(
                steps.session,
                actor=workspace.actor,
                kind="gate",
                action="ack",
                name=name,
                summary=reason.strip(),
                details={"reason": reason.strip(), "released": subjects},
            )
    return released


def chosen_rules(monitor: StoredMonitor, only: Sequence[str], samples: int = 0) -> list[RuleSpec]:
    if not 0 <= samples <= MAX_SAMPLES:
        raise ReconcilerError(f"Ask for 0 to {MAX_SAMPLES:,} samples.")
    for name in only:
        monitors.check_has_rule(monitor, name)
    return [rule for rule in monitor.spec.rules if not only or rule.name in only]


def localised(at: datetime | None, spec: MonitorSpec) -> datetime | None:
    """A time without a zone is on the monitor's clock."""
    if at is None:
        return None
    if not 1900 <= at.year <= 2999:
        raise ReconcilerError("The time of a check must lie in the years 1900 to 2999.")
    return (at if at.tzinfo else at.replace(tzinfo=zone(spec.timezone))).astimezone(UTC)


def with_stored(
    session: Session, monitor_id: int, rules: Sequence[RuleSpec], fresh: Sequence[RuleResult]
) -> list[RuleResult]:
    """Adds the commits that are still held, and the last word of rules with nothing to judge."""
    seen = {(result.rule, result.subject) for result in fresh}
    on_commits = of_scope(rules, "new_rows")
    held = (row.result for row in _held(session, monitor_id, on_commits))
    results = [*(result for result in held if (result.rule, result.subject) not in seen), *fresh]
    silent = {rule.name for rule in rules} - {result.rule for result in results}
    for result in rule_results.latest(session, monitor_id, sorted(silent)):
        was_acknowledged = result.strength == "strong" and result.status in _NEEDING_ACK
        if result.scope == "window" or not was_acknowledged:
            results.append(result.model_copy(update={"blocks": False}))
    return results


def conclude(
    name: str, rules: Sequence[RuleSpec], named: bool, version: int, found: Iterable[RuleResult]
) -> Check:
    """Window rules count only if they were asked for by name."""
    order = {rule.name: position for position, rule in enumerate(rules)}
    results, errored = [], False
    for result in sorted(
        (each for each in found if each.rule in order), key=lambda r: order[r.rule]
    ):
        rule = rules[order[result.rule]]
        if rule.scope == "window" and named:
            result = result.model_copy(update={"blocks": verdicts.blocks(rule, result.status)})
        if rule.scope != "window" or named:
            errored |= rule.is_strong and result.status is Status.ERROR
        results.append(result)
    blocked = any(result.blocks for result in results)
    return Check(
        monitor=name,
        blocked=blocked,
        errored=errored,
        table_version=version,
        results=tuple(results),
        warning=_why_it_cannot_block(name, rules, named),
    )


def _why_it_cannot_block(name: str, rules: Sequence[RuleSpec], named: bool) -> str | None:
    if not rules:
        return f"Nothing was checked: {name} has no rules."
    if any(rule.is_strong and (named or rule.scope != "window") for rule in rules):
        return None
    return "None of these rules can block. Weak ones never do, and window rules only when named."


def _held(session: Session, monitor_id: int, rules: Sequence[RuleSpec]) -> list[RuleResultRow]:
    """A rule that has been removed or made weak holds nothing."""
    strong = {rule.name for rule in rules if rule.is_strong}
    return [row for row in rule_results.held(session, monitor_id) if row.rule in strong]
