"""Rules on the metrics of each finished window. Late data has a window judged again."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from fractions import Fraction

from reconciler.app.rules.evidence import MAX_SLICES
from reconciler.app.rules.history import digest
from reconciler.app.rules.occasion import UNBINDABLE, Occasion, decide, number
from reconciler.engine.binding import bind
from reconciler.engine.rules.groups import group_name
from reconciler.engine.rules.readings import Reading
from reconciler.engine.rules.windows import WHOLE, Cell, MetricRows, Slice, WindowRule
from reconciler.metrics.windows import micros, moment
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_memory import UNBOUND, Entry, Watermark
from reconciler.model.rule_results import SliceShare
from reconciler.model.rules import RuleSpec
from reconciler.rules.series import Series
from reconciler.rules.verdicts import FAILED, Point, Verdict
from reconciler.store.rule_results import KEPT

_EMPTY = Cell(0, None, is_present=False)


@dataclass
class WindowVerdicts:
    fresh: list[Entry] = field(default_factory=list)
    """New, or different from what is stored."""
    news: list[Entry] = field(default_factory=list)
    """Those that may alert: what a rule finds in the past on its first run does not."""
    current: list[Entry] = field(default_factory=list)
    """On the last window that had finished at the scheduled time."""


def judge(
    occasion: Occasion, rules: Sequence[RuleSpec], metrics: MetricRows | None
) -> WindowVerdicts:
    found, table = WindowVerdicts(), occasion.table
    binding = bind(table.spec, table.snapshot.schema) if rules and metrics else None
    for rule in rules:
        try:
            bound = WindowRule(rule, table, binding)
        except UNBINDABLE as error:
            for entries in (found.fresh, found.news, found.current):
                entries.append(occasion.error(rule, str(error)))
            continue
        assert metrics
        _WindowJudge(occasion, bound, bound.cells(metrics)).run(found)
    return found


class _WindowJudge:
    def __init__(
        self, occasion: Occasion, bound: WindowRule, cells: dict[int, dict[Slice, Cell]]
    ) -> None:
        self._occasion, self._bound, self._rule, self._cells = occasion, bound, bound.rule, cells
        self._series: dict[Slice, Series] = {}

    def run(self, found: WindowVerdicts) -> None:
        occasion, bound, rule = self._occasion, self._bound, self._rule
        finished = bound.finished(list(self._cells), occasion.clock, occasion.created_at)
        scheduled = finished
        if bound.windows and occasion.at < occasion.clock - timedelta(minutes=1):
            scheduled = bound.finished(list(self._cells), occasion.at, occasion.created_at)

        settings = digest(rule.model_dump_json() + occasion.table.spec.metrics_hash())
        mark = occasion.memory.watermarks.get(rule.name)
        judged_until = mark.start if mark and mark.rule == settings else None
        due = set(finished) if judged_until is None else self._outdated(finished, judged_until)

        news, last = [], []
        wanted = {*due, *scheduled[-1:], *finished[-1:]}
        for start, entries in self._replay(sorted({*finished, *scheduled}), wanted):
            if start in scheduled[-1:]:
                found.current += entries
            if start in finished[-1:]:
                last = entries
            if start in due:
                found.fresh += entries
                news += entries if judged_until is not None or entries is last else []
        # An incident follows the newest window, so mending an older one must not resolve it.
        found.news += news + (last if news and finished[-1] not in due else [])

        if not scheduled:
            waiting = Verdict(Status.PENDING, "no window has finished")
            found.current.append(occasion.entry(rule, "", Reading(), waiting))
        last_start = finished[-1] if finished else micros(occasion.created_at) - self._length() - 1
        occasion.memory.watermarks[rule.name] = Watermark(rule=settings, start=last_start)
        if bound.windows:
            running = bound.windows.start_of(micros(occasion.clock - bound.judge_after))
            occasion.due.append(moment(bound.windows.end_of(running)) + bound.judge_after)

    def _outdated(self, finished: list[int], judged_until: int) -> set[int]:
        """The windows that are new, or whose values are no longer those that were judged."""
        occasion = self._occasion
        stored: dict[int, dict[str, Fraction | None]] = defaultdict(dict)
        for each in occasion.history.since(self._rule, moment(finished[0])) if finished else ():
            if each.slot != UNBOUND:
                stored[int(each.slot)][each.group] = each.value
        horizon = occasion.clock - KEPT
        may_be_pruned = micros(horizon) if occasion.created_at < horizon else -math.inf

        def is_outdated(start: int) -> bool:
            if start not in stored:
                return start > may_be_pruned
            cells = self._judged_cells(start).items()
            return stored[start] != {_label(part) or "": self._value(cell) for part, cell in cells}

        return {start for start in finished if start > judged_until or is_outdated(start)}

    def _value(self, cell: Cell) -> Fraction | None:
        return Fraction(0) if self._bound.counts_rows and not cell.rows else cell.value

    def _replay(self, starts: list[int], wanted: set[int]) -> Iterator[tuple[int, list[Entry]]]:
        """Earlier windows are judged too where later verdicts depend on them."""
        rule = self._rule
        for start in starts:
            if start not in wanted and not (rule.change or rule.anomaly):
                continue
            entries = []
            for part, cell in self._judged_cells(start).items():
                series, at, value = self._series_of(part), moment(start), self._value(cell)
                reading = Reading(value, cell.rows, is_empty=not cell.rows)
                verdict = self._without_value(cell) or decide(rule, reading, series, at)
                series.add(Point(at, value, bool(cell.rows) and verdict.status is not Status.RED))
                if start in wanted:
                    entries.append(self._entry(start, part, reading, verdict))
            if start in wanted:
                yield start, entries

    def _judged_cells(self, start: int) -> dict[Slice, Cell]:
        cells, (key, value) = self._cells.get(start, {}), self._bound.slice
        if key is None or value is not None:
            return {(key, value): cells.get((key, value), _EMPTY)}
        present = {part: cell for part, cell in cells.items() if part[0] == key}
        return dict(sorted(present.items(), key=str)) or {WHOLE: _EMPTY}

    def _without_value(self, cell: Cell) -> Verdict | None:
        if cell.is_infinite:
            return Verdict(Status.ERROR, "its value is infinite")
        if cell.rows and self._bound.is_drift and not cell.is_present:
            return Verdict(Status.NO_BASELINE, "there is nothing to compare the window with")
        if cell.rows and self._bound.needs_labels and cell.value is None:
            return Verdict(Status.PENDING, "there are no labels yet")
        return None

    def _entry(self, start: int, part: Slice, reading: Reading, verdict: Verdict) -> Entry:
        windows, zone = self._bound.windows, self._occasion.table.zone
        explains = part == WHOLE and verdict.status in FAILED and not self._bound.counts_rows
        return self._occasion.entry(
            self._rule,
            str(start),
            reading,
            verdict,
            at=moment(start),
            window_start=moment(start).astimezone(zone),
            window_end=moment(windows.end_of(start) if windows else start).astimezone(zone),
            group=_label(part),
            slices=self._worst_slices(start, reading.value, verdict) if explains else (),
        )

    def _worst_slices(
        self, start: int, whole: Fraction | None, verdict: Verdict
    ) -> tuple[SliceShare, ...]:
        """Those that are further out than the whole window, on the side where it failed."""
        reference = next(
            (x for x in (verdict.baseline, verdict.upper, verdict.lower) if x is not None), None
        )
        if whole is None or reference is None:
            return ()
        too_high = verdict.lower is None or (verdict.upper is not None and whole > reference)
        beyond = [
            (abs(cell.value - whole), _label(part) or "", cell.value)
            for part, cell in self._cells[start].items()
            if cell.value is not None and cell.value != whole and (cell.value > whole) == too_high
        ]
        worst = sorted(beyond, reverse=True)[:MAX_SLICES]
        return tuple(SliceShare(slice=label, value=number(value)) for _, label, value in worst)

    def _series_of(self, part: Slice) -> Series:
        if part not in self._series:
            step = timedelta(microseconds=self._length()) or None
            self._series[part] = Series(self._rule, self._occasion.table.zone, step=step)
        return self._series[part]

    def _length(self) -> int:
        """Of a window in January 1970, when no clock was changed."""
        windows = self._bound.windows
        return windows.end_of(start := windows.start_of(10**12)) - start if windows else 0


def _label(part: Slice) -> str | None:
    key, value = part
    return None if key is None else group_name([(key, value)])
