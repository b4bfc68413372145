"""One pass over rows for many measures. A measure that fails does so alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from reconciler.engine.rules.frames import Frame
from reconciler.engine.rules.groups import MAX_GROUPS, UNGROUPED, Groups, TooManyGroupsError
from reconciler.engine.rules.measures import Measure, Mergeable, State
from reconciler.engine.rules.queries import Select
from reconciler.engine.rules.selections import Selection
from reconciler.engine.rules.sources import Source, coalesced
from reconciler.engine.rules.spill import Scratch
from reconciler.engine.rules.tallies import Collector, Distinct, NumberCollector, Tallied, Tallies
from reconciler.engine.tasks import Executor
from reconciler.lake.errors import StorageError, UnreadableTableError
from reconciler.model.errors import ReconcilerError

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Probe:
    selection: Selection
    measure: Measure

    @property
    def columns(self) -> tuple[str, ...]:
        return self.selection.columns + self.measure.columns

    @property
    def scanned(self) -> "Probe":
        """What the scan takes for it. Measures of one key share a collector."""
        if isinstance(self.measure, Tallied):
            return Probe(self.selection, self.measure.collector)
        return self


@dataclass
class Measured:
    """A state for each group that has rows, or why there is none."""

    groups: dict[str, State] = field(default_factory=dict)
    error: str | None = None

    def merged(self, other: "Measured", measure: Measure) -> "Measured":
        """With what was found in other rows."""
        groups = self.groups | other.groups
        if other.error or len(groups) > MAX_GROUPS:
            return Measured(error=other.error or str(TooManyGroupsError()))
        for group in self.groups.keys() & other.groups.keys():
            assert isinstance(measure, Mergeable | Distinct)
            groups[group] = measure.merge(self.groups[group], other.groups[group])
        return Measured(groups)


@dataclass(frozen=True)
class Task:
    """Its probes are of mergeable measures and collectors."""

    source: Source
    probes: Sequence[Probe]


@dataclass
class Partial:
    """What one probe found: for each group a state, or a collector's finds."""

    groups: dict[str, Any] = field(default_factory=dict)
    error: str | None = None


def run_task(task: Task) -> list[Partial]:
    partials = [Partial() for _ in task.probes]
    by_selection: dict[Selection, list[tuple[Probe, Partial]]] = defaultdict(list)
    for probe, partial in zip(task.probes, partials, strict=True):
        by_selection[probe.selection].append((probe, partial))
    for batch in coalesced(task.source.batches(columns_of(task.probes))):
        whole = Frame(batch)
        for selection, members in by_selection.items():
            if all(partial.error for _, partial in members):
                continue
            with failing(*(partial for _, partial in members)):
                selected = selection.narrow(whole, columns_of(probe for probe, _ in members))
                groups = selection.split(selected)
                for probe, partial in members if selected.rows else ():
                    _take(probe.measure, groups, partial)
    return partials


def _take(measure: Measure, groups: Groups, partial: Partial) -> None:
    if partial.error:
        return
    with failing(partial), np.errstate(over="ignore", invalid="ignore"):
        if isinstance(measure, Mergeable):
            for group, state in zip(groups.names, measure.take(groups), strict=True):
                partial.groups[group] = measure.merge(partial.groups.get(group, ()), state)
        else:
            assert isinstance(measure, Collector)
            for group, frame in zip(groups.names, groups.frames, strict=True):
                partial.groups.setdefault(group, []).append(measure.take(frame))
        if len(partial.groups) > MAX_GROUPS:
            raise TooManyGroupsError


class Gatherer:
    """Merges what tasks found, and finishes the measures that need all of it."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._found: dict[Probe, Partial] = defaultdict(Partial)

    def _add(self, probe: Probe, partial: Partial) -> None:
        whole, measure = self._found[probe], probe.measure
        if isinstance(measure, Collector) and not whole.groups:
            whole.groups = measure.tallies(self._scratch)
        whole.error = whole.error or partial.error
        if len(whole.groups.keys() | partial.groups.keys()) > MAX_GROUPS:
            whole.error = str(TooManyGroupsError())
        for group, found in () if whole.error else partial.groups.items():
            if isinstance(measure, Mergeable):
                whole.groups[group] = measure.merge(whole.groups.get(group, ()), found)
                continue
            assert isinstance(whole.groups, Tallies)
            for each in found:
                whole.groups.add(group, each)

    def scan(self, tasks: Sequence[Task], executor: Executor, progress: Progress) -> None:
        """Reads the rows, and once more those keys whose hashes leave a doubt."""
        self._read(tasks, executor, progress)
        again = {
            probe: Probe(probe.selection, collector)
            for probe, found in self._found.items()
            if isinstance(found.groups, Tallies) and not found.error
            if (collector := found.groups.second_reading())
        }
        rest = (Task(task.source, [again[p] for p in task.probes if p in again]) for task in tasks)
        self._read([task for task in rest if task.probes], executor, progress)

    def _read(self, tasks: Sequence[Task], executor: Executor, progress: Progress) -> None:
        results = map(run_task, tasks) if len(tasks) == 1 else executor.map(run_task, tasks)
        for done, (task, partials) in enumerate(zip(tasks, results, strict=True), start=1):
            for probe, partial in zip(task.probes, partials, strict=True):
                self._add(probe, partial)
            progress(done, len(tasks))
        if len(tasks) > 1:
            pa.default_memory_pool().release_unused()  # A query that follows cannot use it.

    def finish(self, probes: Sequence[Probe], executor: Executor) -> dict[Probe, Measured]:
        # Each query gets all the threads and memory, so those take turns.
        sorts = [probe for probe in probes if isinstance(probe.scanned.measure, NumberCollector)]
        finished = dict(zip(sorts, executor.map_here(self._finish, sorts), strict=True))
        return {probe: finished.get(probe) or self._finish(probe) for probe in probes}

    def _finish(self, probe: Probe) -> Measured:
        found, measure = self._found[probe.scanned], probe.measure
        if found.error or not isinstance(measure, Tallied):
            return Measured(found.groups, found.error)
        measured = Measured()
        with failing(measured):
            measured.groups = {group: measure.finish(each) for group, each in found.groups.items()}
        return measured


def run_select(probe: Probe, source: Source) -> Measured:
    measure, measured = probe.measure, Measured()
    assert isinstance(measure, Select)
    batches = selected_rows(source, probe.selection, measure.columns)
    with failing(measured):
        measured.groups = {UNGROUPED: measure.run(batches)}
    return measured


def selected_rows(
    source: Source, selection: Selection, columns: Sequence[str]
) -> Iterator[pa.RecordBatch]:
    for batch in source.batches(list(dict.fromkeys([*columns, *selection.columns]))):
        frame = selection.narrow(Frame(batch), columns)
        if frame.rows:
            yield frame.batch


def columns_of(probes: Iterable[Probe]) -> list[str]:
    return list(dict.fromkeys(column for probe in probes for column in probe.columns))


@contextmanager
def failing(*outcomes: Partial | Measured) -> Iterator[None]:
    """Trouble with the table fails the run. Only trouble with a measure is the rule's own."""
    try:
        yield
    except (StorageError, UnreadableTableError):
        raise
    except (ReconcilerError, OverflowError, ValueError) as error:
        known = isinstance(error, ReconcilerError)
        for outcome in outcomes:
            outcome.error = str(error) if known else "A value is too large to calculate with."
