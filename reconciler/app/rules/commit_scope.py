"""Rules on each commit's new rows. Each has its own checkpoint, so a broken one catches up."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial

from reconciler.app.rules import evidence
from reconciler.app.rules.history import by_group, point
from reconciler.app.rules.occasion import Occasion, decide, seconds
from reconciler.app.rules.outputs import Quarantine
from reconciler.engine.rules import commit_log, new_rows
from reconciler.engine.rules.binding import BoundRule
from reconciler.engine.rules.offenders import offenders
from reconciler.engine.rules.readings import Gauge, Reading
from reconciler.engine.rules.sources import Source
from reconciler.lake.errors import MissingFileError
from reconciler.lake.log import Commit
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_memory import Earlier, Entry
from reconciler.model.rules import RuleSpec
from reconciler.rules.series import Series
from reconciler.rules.verdicts import FAILED, Verdict

_BEFORE_ANY_COMMIT = datetime(1970, 1, 1, tzinfo=UTC)


class CommitJudge:
    def __init__(self, occasion: Occasion, quarantine: Quarantine | None = None) -> None:
        self._occasion, self._quarantine = occasion, quarantine
        self._snapshot = occasion.table.snapshot
        self._series: dict[tuple[str, str], Series] = {}
        self._stored: dict[str, dict[str, list[Earlier]]] = {}

    def judge(self, rules: Sequence[RuleSpec]) -> Iterator[list[Entry]]:
        """Each commit's entries. The checkpoints have passed a commit by the time it is yielded."""
        occasion, checkpoints = self._occasion, self._occasion.memory.checkpoints
        self.set_checkpoints(rules)
        broken: list[Entry] = []
        bound = list(
            occasion.bind(rules, lambda rule, why: broken.append(occasion.error(rule, why)))
        )
        yield broken
        after = min((checkpoints[each.rule.name] for each in bound), default=self._snapshot.version)
        if after >= self._snapshot.version:
            return
        if after < (last_lost := self._snapshot.earliest_commit() - 1):
            behind = [each.rule for each in bound if checkpoints[each.rule.name] < last_lost]
            yield [self._skip_expired(rule, last_lost) for rule in behind]
            after = last_lost
        for commit in self._snapshot.commits(after):
            due = [each for each in bound if checkpoints[each.rule.name] < commit.version]
            entries = self._judge_commit(commit, due)
            checkpoints.update((each.rule.name, commit.version) for each in due)
            occasion.progress(commit.version - after, self._snapshot.version - after)
            yield entries

    def set_checkpoints(self, rules: Sequence[RuleSpec]) -> None:
        checkpoints = self._occasion.memory.checkpoints
        for rule in rules:
            if rule.name not in checkpoints:
                checkpoints[rule.name] = self._start

    @cached_property
    def _start(self) -> int:
        """The last version that a rule without a checkpoint is not to judge."""
        occasion, spec = self._occasion, self._occasion.table.spec
        if occasion.memory.checkpoints:
            return max(occasion.memory.checkpoints.values())
        if spec.starting_version is not None:
            return spec.starting_version - 1
        if spec.starting_timestamp is None and occasion.memory.version is not None:
            return occasion.memory.version
        first = spec.starting_timestamp or occasion.memory.judged_at or occasion.created_at
        first = max(first, _BEFORE_ANY_COMMIT)
        # A log holds milliseconds, so a commit that follows at once can seem to come first.
        first -= timedelta(microseconds=first.microsecond % 1000 + 1)
        before = self._snapshot.version_at(first)
        return self._snapshot.earliest_commit() - 1 if before is None else before

    def _skip_expired(self, rule: RuleSpec, last_lost: int) -> Entry:
        checkpoints = self._occasion.memory.checkpoints
        why = f"commits {checkpoints[rule.name] + 1} to {last_lost} have expired from the log"
        checkpoints[rule.name] = last_lost
        slot, verdict = self._slot(last_lost), Verdict(Status.ERROR, why)
        return self._occasion.entry(rule, slot, Reading(), verdict, holds=True)

    def _judge_commit(self, commit: Commit, due: Sequence[BoundRule]) -> list[Entry]:
        occasion = self._occasion
        try:
            source = new_rows.new_rows(self._snapshot, commit, occasion.executor, occasion.progress)
            return self._judge_rows(commit, source, due) if source else []
        except MissingFileError:
            lost = Verdict(Status.ERROR, "the commit's files were vacuumed before it was judged")
            return [self._entry(each.rule, commit, Reading(), lost) for each in due]

    def _judge_rows(self, commit: Commit, source: Source, due: Sequence[BoundRule]) -> list[Entry]:
        occasion, facts = self._occasion, {"now": seconds(commit.timestamp)}
        measure = partial(
            new_rows.measure, source=source, executor=occasion.executor, progress=occasion.progress
        )
        gauges = [Gauge(each, each.selection(occasion.at), facts) for each in due]
        measured = measure([probe for gauge in gauges for probe in gauge.probes])
        entries = []
        for gauge in gauges:
            rule, readings = gauge.bound.rule, gauge.read(measured)
            outcomes = {
                group: (reading, self._decide(rule, group, reading, commit))
                for group, reading in readings.items()
                if not reading.is_empty
            }
            failed = {group for group, (_, verdict) in outcomes.items() if verdict.status in FAILED}
            slices = evidence.worst_slices([gauge] if failed and occasion.explains else [], measure)
            samples = {}
            if failed and occasion.samples and rule.definition.offence:
                samples = evidence.samples(
                    gauge.bound, gauge.selection, source, failed, occasion.samples
                )
            if rule.quarantine and any(reading.value for reading in readings.values()):
                self._copy_bad_rows(gauge, commit, source)
            for group, (reading, verdict) in outcomes.items():
                shown = {"slices": slices.get(gauge, ()), "samples": samples.get(group, ())}
                entry = self._entry(rule, commit, reading, verdict, group=group or None, **shown)
                self._earlier(rule, group, commit).add(point(entry.earlier))
                entries.append(entry)
        return entries

    def _decide(self, rule: RuleSpec, group: str, reading: Reading, commit: Commit) -> Verdict:
        return decide(rule, reading, self._earlier(rule, group, commit), commit.timestamp)

    def _copy_bad_rows(self, gauge: Gauge, commit: Commit, source: Source) -> None:
        rule, columns = gauge.bound.rule, self._occasion.table.visible_columns
        if self._quarantine and not self._quarantine.has(rule, commit):
            for rows in offenders(gauge.bound, gauge.selection, source, columns):
                self._quarantine.add(rule, commit, rows.select(columns))

    def _earlier(self, rule: RuleSpec, group: str, commit: Commit) -> Series:
        if rule.name not in self._stored:
            stored = self._occasion.history.baselines(rule, commit.timestamp)
            self._stored[rule.name] = by_group(stored)
        if (rule.name, group) not in self._series:
            its = self._stored[rule.name].get(group, ())
            points = (point(each) for each in its if each.at <= commit.timestamp)
            self._series[rule.name, group] = Series(rule, self._occasion.table.zone, points)
        return self._series[rule.name, group]

    def _entry(
        self, rule: RuleSpec, commit: Commit, reading: Reading, verdict: Verdict, **more: object
    ) -> Entry:
        return self._occasion.entry(
            rule,
            self._slot(commit.version),
            reading,
            verdict,
            holds=True,
            at=commit.timestamp,
            table_version=commit.version,
            commit=commit_log.info(commit),
            **more,
        )

    def _slot(self, version: int) -> str:
        return f"{self._snapshot.table_id}:{version}"
