"""Rules on the table as it is now, or on one partition of it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from fractions import Fraction

from reconciler.app.rules import evidence
from reconciler.app.rules.history import by_group, digest, point
from reconciler.app.rules.occasion import Occasion, decide, seconds
from reconciler.app.rules.partitions import EarlierPartitions
from reconciler.engine.rules import commit_log, schemas
from reconciler.engine.rules.binding import BoundRule
from reconciler.engine.rules.readings import Gauge, Reading
from reconciler.engine.rules.scans import Measured, Probe
from reconciler.model.conditions import Unit
from reconciler.model.errors import BindError
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_memory import AcceptedSchema, Earlier, Entry
from reconciler.model.rule_results import CommitInfo, SliceShare
from reconciler.model.rules import RuleSpec
from reconciler.rules import fixed
from reconciler.rules.series import Series
from reconciler.rules.verdicts import FAILED, Verdict


@dataclass
class _Case:
    """One rule on its way from measures to entries."""

    gauge: Gauge
    partition: str | None
    earlier: EarlierPartitions | None
    outcomes: dict[str, tuple[Reading, Verdict]] = field(default_factory=dict)

    @property
    def rule(self) -> RuleSpec:
        return self.gauge.bound.rule

    @property
    def failed_groups(self) -> set[str]:
        return {group for group, (_, verdict) in self.outcomes.items() if verdict.status in FAILED}


def judge(occasion: Occasion, rules: Sequence[RuleSpec]) -> list[Entry]:
    entries: list[Entry] = []
    cases = []
    for bound in occasion.bind(rules, lambda rule, why: entries.append(occasion.error(rule, why))):
        if bound.rule.metric == "schema":
            entries.append(_judge_schema(occasion, bound.rule))
            continue
        try:
            cases.append(_case(occasion, bound))
        except BindError as error:  # The partition of this time may not fit its column.
            entries.append(occasion.error(bound.rule, str(error)))
    gauged = [part for case in cases for part in (case.gauge, case.earlier) if part]
    measured = occasion.meter.measure(probe for part in gauged for probe in part.probes)
    for case in cases:
        _decide(occasion, case, measured)
    failed = [case.gauge for case in cases if case.failed_groups and occasion.explains]
    slices = evidence.worst_slices(failed, occasion.meter.measure)
    for case in cases:
        entries += _entries(occasion, case, slices.get(case.gauge, ()))
    return entries


def _case(occasion: Occasion, bound: BoundRule) -> _Case:
    rule, table = bound.rule, occasion.table
    facts: dict[str, Fraction | None] = {"now": seconds(table.now)}
    if "newest" in rule.definition.needs and not bound.key:
        change = occasion.last_change
        facts["newest"] = seconds(change.timestamp) if change else None
    gauge = Gauge(bound, bound.selection(occasion.at), facts)
    partition = rule.partition.label(occasion.at, table.zone) if rule.partition else None
    compares = rule.has_dated_partition and (rule.change or rule.anomaly)
    return _Case(gauge, partition or None, EarlierPartitions(occasion, gauge) if compares else None)


def _decide(occasion: Occasion, case: _Case, measured: Mapping[Probe, Measured]) -> None:
    rule, at, zone = case.rule, occasion.at, occasion.table.zone
    stored: dict[str, list[Earlier]] = {}
    if case.earlier:
        case.earlier.read(measured)
    else:
        slot = _slot(occasion, case)
        stored = by_group(
            each
            for each in occasion.history.baselines(rule, at)
            if each.at < at and each.slot != slot and each.status is not Status.ERROR
        )
    for group, reading in case.gauge.read(measured).items():
        if case.earlier:
            series = Series(rule, zone, case.earlier.points(group), case.earlier.step)
        else:
            data = _rows_id(occasion)
            points = (point(e, same_data=e.slot.startswith(data)) for e in stored.get(group, ()))
            series = Series(rule, zone, points)
        if reading.is_empty and case.partition and not occasion.judges_absence:
            waiting = Verdict(Status.PENDING, "the partition has not arrived")
            case.outcomes[group] = Reading(is_empty=True), waiting
        else:
            case.outcomes[group] = reading, decide(rule, reading, series, at)
        if rule.unit is Unit.SECONDS and reading.value is not None:
            _note_when_it_ages(occasion, rule, reading.value)


def _entries(occasion: Occasion, case: _Case, slices: tuple[SliceShare, ...]) -> Iterator[Entry]:
    rule, failed, slot = case.rule, case.failed_groups, _slot(occasion, case)
    samples, commit = {}, None
    if failed and occasion.samples and rule.definition.offence:
        bound, selection = case.gauge.bound, case.gauge.selection
        source = occasion.meter.source(selection)
        samples = evidence.samples(bound, selection, source, failed, occasion.samples)
    if failed and occasion.explains:
        commit = _culprit(occasion, case)
    elif all(verdict.status is Status.PASS for _, verdict in case.outcomes.values()):
        occasion.memory.passed_at[rule.name] = occasion.table.snapshot.version
    for group, (reading, verdict) in case.outcomes.items():
        yield occasion.entry(
            rule,
            slot,
            reading,
            verdict,
            partition=case.partition,
            group=group or None,
            slices=slices,
            commit=commit if group in failed else None,
            samples=samples.get(group, ()),
        )


def _rows_id(occasion: Occasion) -> str:
    """Names the table's rows: a compaction or a retry leaves it as it is."""
    version = occasion.last_change.version if occasion.last_change else ""
    return f"{occasion.table.snapshot.table_id}:{version}@"


def _slot(occasion: Occasion, case: _Case) -> str:
    if case.partition and case.rule.has_dated_partition:
        return case.partition
    return f"{_rows_id(occasion)}{occasion.at.astimezone(occasion.table.zone):%F}"


def _culprit(occasion: Occasion, case: _Case) -> CommitInfo | None:
    """The commit that broke the rule, if only one has touched its rows since it last passed."""
    passed_at = occasion.memory.passed_at.get(case.rule.name)
    if passed_at is None or case.rule.unit is Unit.SECONDS:
        return None
    commits = occasion.log.changes_since(passed_at) or []
    if case.partition:
        ours = set(occasion.meter.source(case.gauge.selection).parts)
        commits = [commit for commit in commits if ours.intersection(commit.added)]
    return commit_log.info(commits[0]) if len(commits) == 1 else None


def _note_when_it_ages(occasion: Occasion, rule: RuleSpec, age: Fraction) -> None:
    for condition in fixed.conditions(rule):
        for limit in condition.limits:
            if limit.amount >= age:
                with suppress(OverflowError):
                    left = timedelta(seconds=float(limit.amount - age) + 0.001)
                    occasion.due.append(occasion.table.now + left)


def _judge_schema(occasion: Occasion, rule: RuleSpec) -> Entry:
    """A change stays red until it is acknowledged or undone, whoever sees it first."""
    snapshot, memory = occasion.table.snapshot, occasion.memory
    present = AcceptedSchema(version=snapshot.version, columns=schemas.columns_of(snapshot.schema))
    slot = f"{_rows_id(occasion)}{occasion.at:%F}"
    if rule.required is not None:
        faults = schemas.unmet(snapshot.schema, rule.required)
    else:
        accepted = memory.schemas.setdefault(rule.name, present)
        if faults := schemas.changes(snapshot.schema, accepted.columns):
            change = digest(accepted.model_dump_json() + repr(sorted(present.columns.items())))
            if occasion.history.is_acknowledged(rule, change):
                memory.schemas[rule.name], faults = present, []
            else:
                slot = change
    reading = Reading(Fraction(len(faults)))
    verdict = decide(rule, reading, Series(rule, occasion.table.zone), occasion.at)
    if faults:
        verdict = Verdict(verdict.status, f"{verdict.reason}: {', '.join(faults)}".lstrip(": "))
    waits = rule.required is None and verdict.status in FAILED
    return occasion.entry(rule, slot, reading, verdict, holds=waits)
