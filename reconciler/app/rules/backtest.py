"""`plan --backtest`: rules judge the past with the code of a real run, and nothing is stored.

A rule's old and new form are judged side by side, so what they both measure is read once.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import count, islice, takewhile

from reconciler.app.judging import of_scope
from reconciler.app.locations import MonitorLocations
from reconciler.app.rules import table_scope
from reconciler.app.rules.commit_scope import CommitJudge
from reconciler.app.rules.history import History
from reconciler.app.rules.occasion import Occasion
from reconciler.app.rules.partitions import STEPS, steps_back
from reconciler.app.workspace import Workspace
from reconciler.engine.rules.binding import Table
from reconciler.engine.tasks import Executor, open_executor
from reconciler.expressions import columns as names
from reconciler.lake.errors import LogExpiredError, MissingFileError
from reconciler.lake.snapshot import Snapshot, open_snapshot
from reconciler.model.backtests import Backtest
from reconciler.model.monitor import MonitorSpec
from reconciler.model.profiles import ColumnSelection
from reconciler.model.rule_memory import Entry, RuleMemory
from reconciler.model.rules import RuleSpec
from reconciler.rules.scores import Score

MAX_VERSIONS = 200
MAX_PARTITIONS = 1000
MAX_COMMITS = 1000

# A schedule that fires more often than this in the period is thinned.
_MAX_FIRINGS = 10_000
# No rule can have this in its name.
_AS_IT_WAS = "\0"


@dataclass(frozen=True)
class Trial:
    """`table.now` ends the period. `former` has the applied form of those rules that have one."""

    table: Table
    locations: MonitorLocations
    created_at: datetime
    period: timedelta
    rules: Sequence[RuleSpec]
    former: Mapping[str, RuleSpec]


def backtest(workspace: Workspace, trial: Trial) -> tuple[Backtest, ...]:
    former = {
        rule.name: old.model_copy(update={"name": old.name + _AS_IT_WAS})
        for rule in trial.rules
        if (old := trial.former.get(rule.name))
    }
    rules = [*trial.rules, *former.values()]
    by_step: dict[str | None, list[RuleSpec]] = defaultdict(list)
    for rule in of_scope(rules, "table"):
        by_step[rule.partition.finest_field if rule.partition else None].append(rule)

    scores = {rule.name: Score(rule, trial.table.zone) for rule in rules}
    with open_executor(workspace.cluster) as executor:
        replay = _Replay(trial, executor, scores)
        for finest_field, alike in by_step.items():
            if finest_field:
                replay.partitions(alike, STEPS[finest_field][0])
            else:
                replay.versions(alike)
        if on_commits := of_scope(rules, "new_rows"):
            replay.commits(on_commits)
        if on_windows := of_scope(rules, "window"):
            replay.windows(on_windows, workspace)
    return tuple(
        Backtest(
            rule.name,
            scores[former[rule.name].name].tally() if rule.name in former else None,
            scores[rule.name].tally(),
            tuple(scores[rule.name].notes),
        )
        for rule in trial.rules
    )


class _Replay:
    def __init__(self, trial: Trial, executor: Executor, scores: dict[str, Score]) -> None:
        self._trial, self._executor, self._scores = trial, executor, scores
        self._table, self._snapshot = trial.table, trial.table.snapshot
        self._now, self._start = trial.table.now, trial.table.now - trial.period

    def partitions(self, rules: list[RuleSpec], step: timedelta) -> None:
        """Past partitions as they are now, so that a backfilled table has a past too."""
        back = (steps_back(self._now, step, steps, self._table.zone) for steps in count())
        times = self._firings() or takewhile(lambda time: time > self._start, back)
        newest = sorted(islice(times, MAX_PARTITIONS + 1))
        if len(newest) > MAX_PARTITIONS:
            self._note(rules, f"Only the last {MAX_PARTITIONS:,} runs were replayed.")
        memory, history = RuleMemory(), History()
        for at in newest[-MAX_PARTITIONS:]:
            self._run(rules, self._snapshot, at, memory, history)

    def versions(self, rules: list[RuleSpec]) -> None:
        """The table as it was at each run."""
        runs = self._runs(by_the_clock=any(rule.metric == "freshness" for rule in rules))
        if len(runs) > MAX_VERSIONS:
            self._note(rules, f"{MAX_VERSIONS} of {len(runs):,} runs were replayed, evenly spread.")
            runs = [runs[i * (len(runs) - 1) // (MAX_VERSIONS - 1)] for i in range(MAX_VERSIONS)]
        memory, history, snapshot, lost = RuleMemory(), History(), self._snapshot, 0
        for at, version in runs:
            try:
                if version != snapshot.version:
                    snapshot = open_snapshot(snapshot.location, version)
                self._run(rules, snapshot, at, memory, history)
            except (LogExpiredError, MissingFileError):
                lost += 1
        if lost:
            self._note(rules, f"Left out: {lost:,} on versions that were vacuumed or expired.")

    def commits(self, rules: list[RuleSpec]) -> None:
        after, earliest = self._version_before(), self._snapshot.version - MAX_COMMITS
        if after < earliest:
            self._note(rules, f"Only the last {MAX_COMMITS:,} commits were replayed.")
        checkpoints = dict.fromkeys((rule.name for rule in rules), max(after, earliest))
        occasion = self._occasion(self._table, RuleMemory(checkpoints=checkpoints), History())
        for entries in CommitJudge(occasion).judge(rules):
            self._score(entries)

    def windows(self, rules: list[RuleSpec], workspace: Workspace) -> None:
        from reconciler.app.profiling import preview
        from reconciler.app.rules import window_scope

        table, locations = self._table, self._trial.locations
        if not table.spec.windowed:
            self._note(rules, "The windows of a snapshot cannot be replayed.")
            return
        # The look-back counts from the period's start, so its first windows have baselines.
        spec = _narrowed(table, rules)
        with preview(workspace, spec, locations, table.snapshot, self._start) as metrics:
            occasion = self._occasion(table, RuleMemory(), History())
            entries = window_scope.judge(occasion, rules, metrics).fresh
        self._score(e for e in entries if (e.result.window_end or self._now) > self._start)

    def _run(
        self,
        rules: list[RuleSpec],
        snapshot: Snapshot,
        at: datetime,
        memory: RuleMemory,
        history: History,
    ) -> None:
        occasion = self._occasion(replace(self._table, snapshot=snapshot, now=at), memory, history)
        entries = table_scope.judge(occasion, rules)
        occasion.close(forget_unused=False)
        look_back = {rule.name for rule in rules if rule.change or rule.anomaly}
        history.add(entry for entry in entries if entry.result.rule in look_back)
        self._score(entries)

    def _occasion(self, table: Table, memory: RuleMemory, history: History) -> Occasion:
        created_at = self._trial.created_at
        return Occasion(
            table, table.now, created_at, self._executor, memory, history, explains=False
        )

    def _runs(self, by_the_clock: bool) -> list[tuple[datetime, int]]:
        """The time and table version of each run that a schedule or a commit would have started."""
        spec, version = self._table.spec, self._version_before()
        commits = deque(
            (commit.timestamp, commit.version, commit.changes_data)
            for commit in self._snapshot.commits(version)
        )
        ticks = self._firings()
        if by_the_clock and not ticks:
            ticks = [self._now - timedelta(days) for days in range(self._trial.period.days or 1)]
        follows_commits = spec.on_commit or not ticks
        runs = [(at, number) for at, number, changes in commits if changes and follows_commits]
        existed = version >= self._snapshot.earliest_commit()
        for tick in sorted(ticks):
            while commits and commits[0][0] <= tick:
                version, existed = commits.popleft()[1], True
            if existed:
                runs.append((tick, version))
        in_order = sorted(runs, key=lambda run: (run[1], run[0]))
        return in_order or [(self._now, self._snapshot.version)]

    def _firings(self) -> list[datetime]:
        """Newest first."""
        schedule, firings, at = self._table.spec.schedule, [], self._start
        while schedule and (following := schedule.next_after(at)) and following <= self._now:
            firings.append(following)
            at = max(following, at + self._trial.period / _MAX_FIRINGS)
        return firings[::-1]

    def _version_before(self) -> int:
        """The last one from before the period, or else the last that the log has lost."""
        version = self._snapshot.version_at(self._start)
        return self._snapshot.earliest_commit() - 1 if version is None else version

    def _score(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._scores[entry.result.rule].add(entry.result)

    def _note(self, rules: list[RuleSpec], note: str) -> None:
        for rule in rules:
            self._scores[rule.name].notes.append(note)


def _narrowed(table: Table, rules: Sequence[RuleSpec]) -> MonitorSpec:
    """The monitor without the columns and slices that these window rules do not look at."""
    spec, schema = table.spec, table.snapshot.schema
    of_all_columns = any(rule.metric.lower().startswith("non_null_columns") for rule in rules)
    if not spec.windowed or spec.custom_metrics or of_all_columns:
        return spec
    used = {name for rule in rules for name in rule.column_names if names.find(schema, name)}
    columns = ColumnSelection(include=(spec.windowed.timestamp_col, *used))
    slices = spec.slicing_exprs if any(rule.slice for rule in rules) else ()
    return spec.model_copy(update={"columns": columns, "slicing_exprs": slices})
