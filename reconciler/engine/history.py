"""History outlives retention: trimming a table's old end is not a correction of its metrics."""

import numpy as np
import pyarrow.compute as pc

from reconciler.engine import index as indexes
from reconciler.engine import ledger as ledgers
from reconciler.engine.clock import NEVER, Clock
from reconciler.engine.manifest import Coverage, Manifest, Predecessor
from reconciler.engine.scanner import Scanner
from reconciler.lake.output import OutputTable
from reconciler.lake.selection import WindowRange
from reconciler.metrics import buffers, segments
from reconciler.metrics.instants import FIRST_INSTANT, LAST_INSTANT
from reconciler.metrics.segments import Array
from reconciler.metrics.windows import Windows
from reconciler.model.granularity import Granularity
from reconciler.model.timezones import zone

_FILES_MEASURED_AT_ONCE = 8


def with_earliest_row(ledger: Array, scanner: Scanner) -> Array:
    """The ledger, with as many compacted files measured as it takes to know the earliest row."""
    while True:
        known = ledger["earliest"][ledger["measured"]].min(initial=NEVER)
        vague = ledger[ledger["earliest"] < known]
        if not len(vague):
            return ledger
        likeliest = vague["file"][np.argsort(vague["earliest"])][:_FILES_MEASURED_AT_ONCE]
        ledger = ledgers.updated(ledger, scanner.measure(scanner.files(likeliest)))


def cut_short(index: Array, ledger: Array) -> Array:
    """The windows whose earliest row was older than every row now in the table."""
    return indexes.windows_of(index[index["earliest"] < ledger["earliest"].min(initial=NEVER)])


def recomputable(windows: Array, old: Coverage, present: Array) -> Array:
    """Those of `windows` for which the rows now in the table are the truth.

    One stray old row is enough for trimmed windows no longer to look cut short. They stay
    protected until most of their rows are back, as after a RESTORE or a reload.
    """
    back = 2 * indexes.rows_in(present, windows) > indexes.rows_in(old.index, windows)
    chosen: Array = windows[back | ~np.isin(windows, old.trimmed)]
    return chosen


def predecessor_of(manifest: Manifest) -> Predecessor:
    return manifest.predecessor or Predecessor(
        table_id=manifest.source.table_id,
        timezone=manifest.timezone,
        timestamp_path=manifest.timestamp_path,
        granularities=manifest.granularities,
        index=manifest.source.index if manifest.granularities else indexes.EMPTY,
        trimmed=manifest.source.trimmed,
        floors=manifest.floors,
    )


def recovered(old: Predecessor, profile: OutputTable, new: Coverage) -> Predecessor:
    """What the profile table tells of lost summaries: which windows once had more rows than now."""
    wanted = {"granularity": old.granularities[0], "column_name": ":table", "slice_key": None}
    rows = profile.read(["window", "count"], wanted)
    if not len(rows):
        return old
    starts, ends = (
        buffers.values_of(pc.struct_field(rows["window"], edge).combine_chunks())
        for edge in ("start", "end")
    )
    windows, rows_before = new.index["window"], segments.from_sizes(new.index["rows"])
    present = rows_before[windows.searchsorted(ends)] - rows_before[windows.searchsorted(starts)]
    index = np.zeros(len(rows), indexes.ENTRY)
    index["window"] = starts
    index["earliest"] = np.where(present < rows["count"].to_numpy(), starts, NEVER)
    return old.but(table_id=new.table_id, index=index)


def succeed(
    old: Predecessor, new: Manifest, clock: Clock, now: int
) -> tuple[list[WindowRange], dict[str, int]]:
    """Which of a predecessor's rows go, and before which window each granularity must leave them.

    What cannot be computed again stays, except in a window that is still open: that one has to go
    on taking rows. In a table that was made anew, every window that has rows is computed.
    """
    earliest = int(new.source.ledger["earliest"].min(initial=NEVER))
    same_table = old.table_id == new.source.table_id
    gone, floors = [], {}
    protected = _beyond_reach(old, new, clock, earliest)
    for name in old.granularities:
        windows = Windows(Granularity.parse(name), zone(old.timezone))
        if len(protected):
            kept_until = windows.end_of(windows.start_of(int(protected.max())))
            if same_table:
                floors[name] = kept_until = min(kept_until, windows.start_of(now))
        else:
            first = old.index["window"].min(initial=max(earliest, new.horizon, FIRST_INSTANT))
            kept_until = windows.start_of(min(int(first), LAST_INSTANT))
        if name in old.floors:
            kept_until = max(kept_until, old.floors[name])
            floors |= {name: max(floors.get(name, -NEVER), old.floors[name])} if same_table else {}
        gone.append(WindowRange(name, kept_until, LAST_INSTANT))
    return gone, floors


def _beyond_reach(old: Predecessor, new: Manifest, clock: Clock, earliest: int) -> Array:
    """The predecessor's finest windows that the table no longer holds in full."""
    index = old.index
    same_clock = (old.timezone, old.timestamp_path) == (new.timezone, new.timestamp_path)
    # Under another clock the rows have other times, so only a window that is wholly past counts.
    reach = earliest if same_clock else earliest - clock.widest_step
    lost = (index["earliest"] < reach) | (index["window"] < new.horizon)
    return np.union1d(index["window"][lost], old.trimmed)
