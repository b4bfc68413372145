"""From the summaries that changed to the windows whose rows must be written or dropped."""

from dataclasses import dataclass, field

import numpy as np

from reconciler.engine import index as indexes
from reconciler.engine import ledger as ledgers
from reconciler.engine.archive import DRIFT, PROFILE
from reconciler.engine.clock import NEVER, Clock
from reconciler.engine.manifest import NO_WINDOWS, Manifest
from reconciler.engine.projection import Timeline
from reconciler.engine.scanner import Scanner
from reconciler.engine.series import Update
from reconciler.lake.selection import WindowRange
from reconciler.metrics import segments
from reconciler.metrics.segments import Array
from reconciler.metrics.summary import Summary
from reconciler.metrics.windows import HOUR, Windows

SNAPSHOTS = "snapshot"
# The summaries of this many snapshots are kept, so that their drift can follow the baseline.
_SNAPSHOTS_KEPT = 100


@dataclass(frozen=True)
class Outdated:
    """Which rows must be written again although their summaries have not changed."""

    profile: bool  # but for trimmed windows: their rows may have columns that are now gone
    history: bool  # those too
    baseline: bool  # the drift from it, in every window


@dataclass
class Work:
    timelines: list[Timeline] = field(default_factory=list)
    dropped: dict[str, list[WindowRange]] = field(default_factory=lambda: {PROFILE: [], DRIFT: []})
    changed: dict[str | None, list[int]] = field(default_factory=dict)


def of_series(
    manifest: Manifest, scanner: Scanner, clock: Clock, update: Update, outdated: Outdated
) -> tuple[Manifest, Work]:
    by_level, touched = _rolled_up(manifest, scanner, clock, update)
    work, floors, profiled = Work(), {}, {}
    for name, windows in _published(clock).items():
        floors[name] = max(manifest.horizon, manifest.floors.get(name, -NEVER))
        rewritten = by_level[name]["window"] if outdated.profile else NO_WINDOWS
        if len(rewritten) and not outdated.history:
            rewritten = np.setdiff1d(rewritten, windows.starts_of(manifest.source.trimmed))
        starts = np.union1d(touched[name], rewritten)
        profiled[name] = starts[starts >= floors[name]]
    aggregates = _aggregated(manifest, scanner, clock, profiled, touched)
    for name, windows in _published(clock).items():
        index = by_level[name][by_level[name]["window"] >= floors[name]]
        following = np.intersect1d(windows.ends_of(profiled[name]), index["window"])
        drifted = np.union1d(profiled[name], index["window"] if outdated.baseline else following)
        if not len(drifted):
            continue
        ends, earlier = windows.ends_of(drifted), windows.starts_of(drifted - 1)
        custom = aggregates.get(name, indexes.EMPTY)
        work.timelines.append(Timeline(name, index, custom, profiled[name], drifted, ends, earlier))
        work.dropped[PROFILE] += _ranges(
            name, profiled[name], ends[np.isin(drifted, profiled[name])]
        )
        work.dropped[DRIFT] += _ranges(name, drifted, ends)
        work.changed[name] = drifted.tolist()
    source = manifest.source.but(index=by_level.pop(str(clock.levels[0])))
    return manifest.but(source=source, levels=by_level, aggregates=aggregates), work


def of_snapshots(
    manifest: Manifest,
    scanner: Scanner,
    changed: bool,
    outdated: Outdated,
    now: int,
    by_commit: bool,
) -> tuple[Manifest, Work]:
    """Within an hour of a snapshot that a commit made, further commits revise it."""
    index, aggregates = (
        each.get(SNAPSHOTS, indexes.EMPTY) for each in (manifest.levels, manifest.aggregates)
    )
    taken = NO_WINDOWS
    if changed or outdated.profile or not by_commit:
        revised = manifest.revisable_snapshot
        if not (by_commit and revised and now - revised < HOUR):
            revised = max(now, int(index["window"].max(initial=0)) + 1)
        taken, source, packs = np.array([revised]), manifest.source, scanner.packs
        total = source.total if len(source.total) else _no_rows(scanner)
        copy = packs.merge(total, scanner.binding.layout, taken)
        index = indexes.replaced(index, taken, copy)[-_SNAPSHOTS_KEPT - 1 :]
        copy = packs.merge(source.aggregates, None, taken[: len(source.aggregates)])
        aggregates = indexes.in_windows(indexes.replaced(aggregates, taken, copy), index["window"])
        manifest = manifest.but(
            levels={SNAPSHOTS: index},
            aggregates={SNAPSHOTS: aggregates},
            revisable_snapshot=revised if by_commit else None,
        )
    recent = index["window"][-_SNAPSHOTS_KEPT:]
    profiled = recent if outdated.history else taken
    drifted = recent if outdated.baseline else profiled
    earlier = np.append(-NEVER, index["window"])[index["window"].searchsorted(drifted)]
    work = Work()
    if len(drifted):
        work.timelines = [Timeline(None, index, aggregates, profiled, drifted, drifted, earlier)]
        for kind, starts in ((PROFILE, profiled), (DRIFT, drifted)):
            work.dropped[kind] = [WindowRange(None, start, start) for start in starts.tolist()]
        work.changed[None] = drifted.tolist()
    return manifest, work


def _no_rows(scanner: Scanner) -> Array:
    """An empty table still has a snapshot, which says so."""
    return scanner.packs.hold(Summary.of_no_rows(scanner.binding.layout))


def _published(clock: Clock) -> dict[str, Windows]:
    return {str(granularity): clock.windows(granularity) for granularity in clock.granularities}


def _rolled_up(
    manifest: Manifest, scanner: Scanner, clock: Clock, update: Update
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Each level's index, and its windows that changed. Coarser levels need no reading."""
    packs, layout, finest = scanner.packs, scanner.binding.layout, str(clock.levels[0])
    by_level, touched = {finest: manifest.source.index}, {finest: update.changed}
    for level in clock.levels[1:]:
        name, finer, windows = str(level), str(clock.made_from(level)), clock.windows(level)
        touched[name] = starts = np.unique(windows.starts_of(touched[finer]))
        stored = manifest.levels.get(name, indexes.EMPTY)
        if update.added is None:
            parts = by_level[finer][_within(by_level[finer]["window"], starts, windows)]
        else:
            parts = np.concatenate([indexes.in_windows(stored, starts), update.added])
        merged = packs.merge(
            parts, layout, starts[starts.searchsorted(parts["window"], "right") - 1]
        )
        by_level[name] = indexes.replaced(stored, starts, merged)
    if len(update.changed) and manifest.monitor_version is not None:
        by_level = {name: packs.tidied(index, layout) for name, index in by_level.items()}
    return by_level, touched


def _aggregated(
    manifest: Manifest,
    scanner: Scanner,
    clock: Clock,
    profiled: dict[str, Array],
    touched: dict[str, Array],
) -> dict[str, Array]:
    """A trimmed window's cannot be computed again. Only the newest loses them when it changes."""
    if not (scanner.binding.custom and any(map(len, profiled.values()))):
        return manifest.aggregates
    from reconciler.engine.custom import aggregate

    levels, wanted, outdated, source = _published(clock), {}, {}, manifest.source
    stored = {name: manifest.aggregates.get(name, indexes.EMPTY) for name in levels}
    needed = np.zeros(len(source.index), bool)
    for name, windows in levels.items():
        newest = stored[name]["window"].max(initial=-NEVER)
        wanted[name] = np.setdiff1d(profiled[name], windows.starts_of(source.trimmed))
        outdated[name] = np.union1d(wanted[name], touched[name][touched[name] >= newest])
        needed |= _within(source.index["window"], wanted[name], windows)
    only = source.index["window"][needed]
    fresh = aggregate(
        scanner, scanner.files(ledgers.files_in(source.ledger, only)), levels, wanted, only
    )
    return {
        name: scanner.packs.tidied(
            indexes.replaced(stored[name], outdated[name], fresh[name]), None
        )
        for name in levels
    }


def _within(instants: Array, starts: Array, windows: Windows) -> Array:
    """Whether each instant lies in one of the windows with the sorted `starts`."""
    ends = windows.ends_of(starts)
    inside: Array = starts.searchsorted(instants, "right") > ends.searchsorted(instants, "right")
    return inside


def _ranges(granularity: str, starts: Array, ends: Array) -> list[WindowRange]:
    """One range for each run of windows that follow one another."""
    runs = segments.runs_of(np.cumsum(starts != np.roll(ends, 1)))
    edges = zip(starts[runs[:-1]].tolist(), starts[runs[1:] - 1].tolist(), strict=True)
    return [WindowRange(granularity, first, last) for first, last in edges]
