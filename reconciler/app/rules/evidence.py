"""What a failure is shown with: the slices where it concentrates, and some of the bad rows."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa
from pydantic_core import to_json

from reconciler.engine.rules import commit_log
from reconciler.engine.rules.binding import BoundRule, Table
from reconciler.engine.rules.frames import Frame
from reconciler.engine.rules.groups import UNGROUPED
from reconciler.engine.rules.measures import Outcomes, Rows
from reconciler.engine.rules.new_rows import new_rows
from reconciler.engine.rules.offenders import offenders
from reconciler.engine.rules.readings import Gauge
from reconciler.engine.rules.scans import Measured, Probe
from reconciler.engine.rules.selections import Selection
from reconciler.engine.rules.sources import Source
from reconciler.engine.tasks import open_executor
from reconciler.lake.errors import LogExpiredError, MissingFileError
from reconciler.model.errors import BindError, NotFoundError
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_results import RuleResult, SliceShare

MAX_SLICES = 3
MAX_COMMITS_READ_AGAIN = 10
# How much more often than elsewhere rows must be bad in a slice for it to be named.
_CONCENTRATION = 2

Sample = dict[str, Any]


def worst_slices(
    gauges: Iterable[Gauge], measure: Callable[[Iterable[Probe]], Mapping[Probe, Measured]]
) -> dict[Gauge, tuple[SliceShare, ...]]:
    """By the monitor's slices or, if it has none, by partition. One more scan serves them all."""
    probes = {gauge: _slice_probes(gauge) for gauge in gauges}
    wanted = [probe for pairs in probes.values() for pair in pairs for probe in pair]
    measured = measure(wanted) if wanted else {}
    found = {}
    for gauge, pairs in probes.items():
        shares = [each for bad, rows in pairs for each in _stand_out(measured[bad], measured[rows])]
        shares.sort(key=lambda share: (-share.value, share.rows, share.slice))
        found[gauge] = tuple(shares[:MAX_SLICES])
    return found


def samples(
    bound: BoundRule, selection: Selection, source: Source, groups: set[str], limit: int
) -> dict[str, list[Sample]]:
    """Up to `limit` bad rows of each of the groups, without excluded columns."""
    found: dict[str, list[Sample]] = defaultdict(list)
    columns = bound.table.visible_columns
    with closing(offenders(bound, selection, source, columns)) as batches:
        for batch in batches:
            split = selection.split(Frame(batch))
            for group, frame in zip(split.names, split.frames, strict=True):
                if group in groups:
                    rows = frame.first(limit - len(found[group])).select(columns)
                    found[group] += _as_json(rows)
            if all(len(found[group]) >= limit for group in groups):
                break
    return found


def with_samples(table: Table, results: Sequence[RuleResult], limit: int) -> list[RuleResult]:
    """Reads again the last few commits that an earlier run found red, as samples are not stored."""
    rules = {rule.name: rule for rule in table.spec.rules}
    held = [
        place
        for place, result in enumerate(results)
        if result.needs_ack and result.status is Status.RED and not result.samples
        if rules[result.rule].definition.offence
    ]
    shown = list(results)
    for place in held[-MAX_COMMITS_READ_AGAIN:] if limit else ():
        result = results[place]
        with suppress(BindError, NotFoundError, LogExpiredError, MissingFileError):
            found = _of_commit(BoundRule(rules[result.rule], table), result, limit)
            shown[place] = result.model_copy(update={"samples": tuple(found)})
    return shown


def _of_commit(bound: BoundRule, result: RuleResult, limit: int) -> list[Sample]:
    snapshot, group = bound.table.snapshot, result.group or UNGROUPED
    commit = next(snapshot.commits(result.table_version - 1, result.table_version))
    if commit_log.info(commit) != result.commit:  # The table has been made anew.
        return []
    with open_executor() as executor:
        rows = new_rows(snapshot, commit, executor, lambda done, total: None)
    return samples(bound, bound.selection(result.at), rows, {group}, limit)[group] if rows else []


def _slice_probes(gauge: Gauge) -> list[tuple[Probe, Probe]]:
    table, test = gauge.bound.table, gauge.bound.test
    pairs = []
    if test and not gauge.selection.groups:
        for text in table.spec.slicing_exprs or table.snapshot.partition_columns:
            with suppress(BindError):
                sliced = replace(gauge.selection, groups=(table.grouping(text),))
                pairs.append((Probe(sliced, Outcomes(test)), Probe(sliced, Rows())))
    return pairs


def _stand_out(bad: Measured, rows: Measured) -> list[SliceShare]:
    if bad.error or rows.error:
        return []
    counts = {name: (int(bad.groups[name][0]), int(n[0])) for name, n in rows.groups.items()}
    all_bad, all_rows = (sum(pair[side] for pair in counts.values()) for side in (0, 1))
    return [
        SliceShare(slice=name, value=its_bad, rows=its_rows)
        for name, (its_bad, its_rows) in counts.items()
        if its_bad * (all_rows - its_rows) > _CONCENTRATION * (all_bad - its_bad) * its_rows
    ]


def _as_json(rows: pa.RecordBatch) -> list[Sample]:
    listed = [
        {
            name: _value(column[row])
            for name, column in zip(rows.schema.names, rows.columns, strict=True)
        }
        for row in range(rows.num_rows)
    ]
    return list(json.loads(to_json(listed, inf_nan_mode="strings", bytes_mode="hex")))


def _value(scalar: pa.Scalar) -> object:
    try:
        return scalar.as_py()
    except (OverflowError, ValueError):
        return "(beyond the calendar)"
