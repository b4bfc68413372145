"""Bring the finest windows of a time series up to date with its table."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from reconciler.engine import history
from reconciler.engine import index as indexes
from reconciler.engine import ledger as ledgers
from reconciler.engine.changes import Changes
from reconciler.engine.clock import NEVER, Clock
from reconciler.engine.manifest import NO_WINDOWS, Coverage
from reconciler.engine.scan import check_window_count
from reconciler.engine.scanner import Scanner, Summarised
from reconciler.lake.files import DataFile
from reconciler.metrics.segments import Array

_ADDED_BYTES_KEPT = 32 << 20


class Update(NamedTuple):
    """`added` indexes the summaries of the new rows, if they are few and all that changed."""

    coverage: Coverage
    changed: Array
    added: Array | None


class Series:
    """New rows are merged into their windows. A window that lost rows is read again."""

    def __init__(
        self, scanner: Scanner, clock: Clock, old: Coverage, changes: Changes, full: bool
    ) -> None:
        self._scanner, self._clock, self._old, self._changes = scanner, clock, old, changes
        self._full, self._rereads = full, full and len(old.index) > 0
        # Bounds on the times in each file only spare work, so they are not worth a listing.
        self._live, self._low, self._high = ledgers.EMPTY["file"], NO_WINDOWS, NO_WINDOWS
        if changes.needed_listing:
            self._live = ledgers.ids(scanner.snapshot.keys)
            self._low, self._high = clock.bounds(scanner.snapshot)

    def update(self, save: Callable[[Coverage], None]) -> Update:
        changes = self._changes

        def save_progress(summarised: Summarised) -> None:
            ledger = ledgers.updated(changes.kept, summarised.ledger)
            own = self._old.giving_way_to(summarised.index["window"])
            save(own.plus(summarised.index, ledger, self._scanner.snapshot.version))

        own_trimmed = np.setdiff1d(self._old.trimmed, self._old.inherited)
        resumable = changes.only_appends and not (len(own_trimmed) or self._rereads)
        appended = self._read(changes.appended, save=save_progress if resumable else None)
        rewritten = self._read(changes.rewritten)
        fresh = np.concatenate([appended.index, rewritten.index])
        check_window_count(len(indexes.windows_of(fresh)))
        ledger = ledgers.updated(changes.kept, appended.ledger, rewritten.ledger)
        ledger = self._narrowed(ledgers.compacted(ledger, changes.after_reading))

        old = self._old.giving_way_to(fresh["window"])
        in_doubt = self._in_doubt(old, changes.removed, fresh)
        if len(in_doubt):
            ledger = history.with_earliest_row(ledger, self._scanner)
        again = np.setdiff1d(in_doubt, history.cut_short(old.index, ledger))

        # The files that were just read need no second reading, unless a compaction has mixed them
        # with others.
        unread = ledger if changes.after_reading else ledgers.of_files(ledger, changes.kept["file"])
        reread = self._read(self._scanner.files(ledgers.files_in(unread, again)), only=again)
        present = reread.index if changes.after_reading else np.concatenate([reread.index, fresh])
        recomputed = history.recomputable(again, old, present)
        protected = np.setdiff1d(in_doubt, recomputed)

        # In a protected window, only rows that were appended are known to be new.
        mixed = np.intersect1d(protected, rewritten.index["window"])
        departed = self._read(changes.departed if len(mixed) else [], only=mixed)
        unmixed = rewritten.index[~np.isin(rewritten.index["window"], mixed)]
        added = np.concatenate([appended.index, departed.index, unmixed])
        grown = np.setdiff1d(np.union1d(added["window"], old.unsettled), recomputed)
        entries = [
            indexes.in_windows(np.concatenate([old.index, added]), grown),
            indexes.in_windows(present, recomputed),
        ]
        only_grew = not (len(recomputed) or len(old.unsettled) or len(self._old.inherited))
        kept = self._kept_for_coarser_levels(added) if only_grew else None
        settled = self._scanner.packs.settle(np.concatenate(entries), self._scanner.binding.layout)
        changed = np.union1d(grown, recomputed)
        coverage = old.but(
            version=self._scanner.snapshot.version,
            stamp=self._scanner.snapshot.stamp,
            ledger=ledgers.updated(ledger, reread.ledger),
            index=indexes.replaced(old.index, changed, settled),
            unsettled=NO_WINDOWS,
            trimmed=np.setdiff1d(np.union1d(old.trimmed, protected), recomputed),
            inherited=np.setdiff1d(old.inherited, recomputed),
        )
        return Update(coverage, changed, kept)

    def _kept_for_coarser_levels(self, added: Array) -> Array | None:
        if len(self._clock.levels) == 1 or added["bytes"].sum() > _ADDED_BYTES_KEPT:
            return None
        layout = self._scanner.binding.layout
        return self._scanner.packs.merge(added, layout, added["window"], in_memory=True)

    def _in_doubt(self, old: Coverage, removed: Array, fresh: Array) -> Array:
        """The windows that may have lost rows, or may have got trimmed rows back."""
        stored = indexes.windows_of(old.index)
        if self._full:
            return stored
        lost_rows = ledgers.windows_of(removed, stored)
        newly_inherited = np.setdiff1d(old.inherited, old.trimmed)
        refilled = np.intersect1d(old.trimmed, fresh["window"])
        return np.unique(np.concatenate([lost_rows, newly_inherited, refilled]))

    def _read(
        self,
        files: Sequence[DataFile],
        only: Array | None = None,
        save: Callable[[Summarised], None] | None = None,
    ) -> Summarised:
        """Summarise files in order of time, but open none that is wholly before the horizon."""
        if not files:
            return Summarised()
        scanner, ids = self._scanner, ledgers.ids_of(files)
        too_old = np.isin(ids, self._live[self._high < scanner.horizon])
        rows = [file.rows for file in compress(files, too_old)]
        if only is None:
            scanner.tally.rows["too_old"] += sum(filter(None, rows))
        earliest = np.array(
            [NEVER if count == 0 else scanner.horizon - 1 for count in rows], np.int64
        )
        passed_over = ledgers.without_windows(ids[too_old], earliest)

        known = np.isin(self._live, ids)
        low = dict(zip(self._live[known].tolist(), self._low[known].tolist(), strict=True))
        wanted = compress(zip(ids.tolist(), files, strict=True), ~too_old)
        ordered = sorted(wanted, key=lambda each: (low.get(each[0], 0), each[1].size, each[0]))
        tasks = list(scanner.tasks([file for _, file in ordered]))
        summarised = scanner.summarise(tasks, only, save)
        return Summarised(summarised.index, np.concatenate([summarised.ledger, passed_over]))

    def _narrowed(self, ledger: Array) -> Array:
        return ledgers.narrowed(ledger, self._live, self._low, self._high, self._clock.widest_step)
