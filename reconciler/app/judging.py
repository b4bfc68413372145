"""The rules' part in a refresh or a check: judge, then record in the run's commit, then publish."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING

import pyarrow as pa

from reconciler.app import incidents
from reconciler.app.locations import Locator
from reconciler.app.rules import table_scope
from reconciler.app.rules.findings import findings
from reconciler.app.rules.history import History
from reconciler.app.rules.occasion import Occasion
from reconciler.app.rules.outputs import Quarantine, Results
from reconciler.app.runs import Run
from reconciler.app.workspace import Workspace
from reconciler.engine.rules.binding import Table
from reconciler.engine.tasks import open_executor
from reconciler.lake.snapshot import Snapshot, open_snapshot
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_memory import Entry
from reconciler.model.rule_results import RuleResult
from reconciler.model.rules import RuleSpec
from reconciler.model.runs import Trigger
from reconciler.store import rule_memory, rule_results
from reconciler.store.database import Session

if TYPE_CHECKING:
    from reconciler.app.profiling import Profiled

#: A long catch-up on commits saves its progress this often, so that a timeout loses little.
SAVE_SECONDS = 30.0


class Judged:
    """Verdicts whose files are staged, and which take effect with `record`."""

    def __init__(self, run: Run, occasion: Occasion) -> None:
        self._run, self._occasion, self._memory = run, occasion, occasion.memory
        self.results: list[RuleResult] = []
        self.current_windows: list[RuleResult] = []
        self.tried: list[str] = []
        """The rules whose stored failure to fit the table is out of date."""
        self._unrecorded: list[Entry] = []
        self._news: list[RuleResult] = []
        self._results_table = Results(run.locations.rule_results, self._memory)
        self.table = table = occasion.table
        copied = table.visible_columns if any(rule.quarantine for rule in table.spec.rules) else []
        source = pa.schema(map(table.snapshot.schema.field, copied))
        self.quarantine = Quarantine(run.locations.quarantine, self._memory, source, occasion.clock)

    @property
    def next_due(self) -> datetime | None:
        """The earliest instant at which a verdict can change with no commit."""
        return min(self._occasion.due, default=None)

    @property
    def message(self) -> str:
        counts = Counter(result.status for result in self.results)
        listed = ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status])
        return f"Rules: {listed}." if listed else ""

    def add(self, entries: Sequence[Entry], news: Sequence[Entry] | None = None) -> None:
        """`news` are those that incidents hear of. By default, all."""
        self.results += (entry.result for entry in entries)
        self._unrecorded += entries
        self._news += (entry.result for entry in (entries if news is None else news))

    def stage(self) -> None:
        self._results_table.promise([entry.result for entry in self._unrecorded], self._run.id)
        rules = self._run.monitor.spec.rules
        self.quarantine.promise(any(rule.quarantine_retention is not None for rule in rules))

    def record(self, session: Session) -> None:
        monitor, memory, now = self._run.monitor, self._memory, self._occasion.clock
        for name in {e.result.rule for e in self._unrecorded if e.result.metric == "schema"}:
            rule_results.lift_holds(session, monitor.id, name)
        rule_results.forget_errors(session, monitor.id, self.tried)
        self.tried = []
        rule_results.save(session, monitor.id, self._unrecorded)
        incidents.report(session, self._run, list(findings(monitor, self._news, memory.alerting)))
        self._unrecorded, self._news = [], []
        if memory.pruned_at and now - memory.pruned_at > timedelta(days=1):
            rule_results.prune(session, monitor.id, now)
            memory.pruned_at = now
        memory.pruned_at = memory.pruned_at or now
        memory.keep_only({rule.name for rule in monitor.spec.rules})
        rule_memory.save(session, monitor.id, memory)

    def publish(self) -> None:
        self.quarantine.publish()
        self._results_table.publish()


def judge(
    workspace: Workspace,
    run: Run,
    snapshot: Snapshot,
    profiled: "Profiled | None",
    *,
    is_check: bool = False,
    only: Collection[str] = (),
    samples: int = 0,
) -> Judged:
    """Without `profiled`, a check passes over window rules. With it, all of them are judged."""
    monitor = run.monitor
    with workspace.database.read() as session:
        memory = rule_memory.load(session, monitor.id)
    now = run.scheduled_at if is_check else datetime.now(UTC)
    open_table = table_opener(cache(lambda: Locator.stored(workspace)))
    with open_executor(workspace.cluster, lambda: run.progress(0, 0)) as executor:
        occasion = Occasion(
            Table(monitor.name, monitor.spec, snapshot, now, open_table),
            run.scheduled_at,
            monitor.created_at,
            executor,
            memory,
            History(workspace.database, monitor.id),
            run.progress,
            judges_absence=is_check or run.trigger is Trigger.SCHEDULE,
            samples=samples,
        )
        judged = Judged(run, occasion)
        chosen = [rule for rule in monitor.spec.rules if not only or rule.name in only]
        judged.tried = [rule.name for rule in chosen if rule.scope != "window" or profiled]
        _judge_commits(run, occasion, judged, chosen)
        entries = table_scope.judge(occasion, of_scope(chosen, "table"))
        muted = _ignoring_backfills(chosen) if is_check and occasion.is_backfill else ()
        judged.add(entries, [entry for entry in entries if entry.result.rule not in muted])
        if (windowed := of_scope(monitor.spec.rules, "window")) and (profiled or not is_check):
            from reconciler.app.rules import window_scope

            found = window_scope.judge(occasion, windowed, profiled)
            judged.add(found.fresh, found.news)
            judged.current_windows = [entry.result for entry in found.current]
        occasion.close(forget_unused=not only)
    judged.stage()
    return judged


def of_scope(rules: Sequence[RuleSpec], scope: str) -> list[RuleSpec]:
    return [rule for rule in rules if rule.scope == scope]


def table_opener(locator: Callable[[], Locator]) -> Callable[[str], Snapshot]:
    """Rules that refer to the same table see the same version of it."""
    return cache(lambda name: open_snapshot(locator().table(name)))


def _ignoring_backfills(rules: Sequence[RuleSpec]) -> set[str]:
    """They depend on the time but have one incident for all times, which no backfill moves."""
    return {
        rule.name
        for rule in rules
        if (rule.metric == "freshness" or rule.change or rule.anomaly)
        and not rule.has_dated_partition
    }


def _judge_commits(run: Run, occasion: Occasion, judged: Judged, rules: list[RuleSpec]) -> None:
    if not (all_rules := of_scope(run.monitor.spec.rules, "new_rows")):
        return
    from reconciler.app.rules.commit_scope import CommitJudge

    commits, saved_at = CommitJudge(occasion, judged.quarantine), time.monotonic()
    # Also for those that are left out this time, or they would start from the others' progress.
    commits.set_checkpoints(all_rules)
    for entries in commits.judge(of_scope(rules, "new_rows")):
        judged.add(entries)
        if time.monotonic() - saved_at > SAVE_SECONDS:
            judged.stage()
            with run.commit() as session:
                judged.record(session)
            judged.publish()
            saved_at = time.monotonic()
