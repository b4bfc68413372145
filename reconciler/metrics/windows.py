"""Time windows on the clock of a time zone. Instants are microseconds since the epoch."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache

import numpy as np

from reconciler.metrics import segments
from reconciler.metrics.segments import Array
from reconciler.model.granularity import Granularity

MINUTE = 60_000_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_MONDAY = date(1970, 1, 5)
_STEPS = {"minute": MINUTE, "hour": HOUR}
# Every window starts on a multiple of this, as every zone's offset is one.
_TICK = 5 * MINUTE


def micros(instant: datetime) -> int:
    return (instant - _EPOCH) // timedelta(microseconds=1)


def moment(instant: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(instant))


@dataclass(frozen=True)
class Windows:
    """Days start at local midnight and weeks on Monday.

    Shorter windows are counted from midnight in elapsed time, so the hour that repeats in autumn
    is two windows, and every window lies within one day.
    """

    granularity: Granularity
    zone: tzinfo

    def start_of(self, instant: int) -> int:
        start = _midnight(self._first_day(self._day_of(instant)), self.zone)
        if step := self.step:
            start += (instant - start) // step * step
        return int(start)

    def end_of(self, start: int) -> int:
        day = self._day_of(start)
        if step := self.step:
            return min(int(start) + step, _midnight(day + timedelta(1), self.zone))
        length = {"day": 1, "week": 7 * self.granularity.count, "month": 31, "year": 366}
        following = day + timedelta(length[self.granularity.unit])
        return _midnight(self._first_day(following), self.zone)

    def before(self, start: int) -> int:
        return self.start_of(start - 1)

    def starts(self, first: int, last: int) -> list[int]:
        """The start of each window, from the one that holds `first` to the one with `last`."""
        starts, start = [], self.start_of(first)
        while start <= last:
            starts.append(start)
            start = self.end_of(start)
        return starts

    def starts_of(self, instants: Array) -> Array:
        return _each(self.start_of, instants)

    def ends_of(self, starts: Array) -> Array:
        return _each(self.end_of, starts)

    def assign(self, instants: Array) -> tuple[Array, Array | None]:
        """The windows that hold rows, and each row's position among them if there are several."""
        first = self.start_of(int(instants.min()))
        if instants.max() < self.end_of(first):
            return np.array([first]), None
        ticks, tick_of_row = segments.factorize(instants // _TICK)
        starts: list[int] = []
        end = None
        for tick in (ticks * _TICK).tolist():
            if end is None or tick >= end:
                starts.append(self.start_of(tick))
                end = self.end_of(starts[-1])
        window_of_tick = np.searchsorted(starts, ticks * _TICK, side="right") - 1
        return np.array(starts), window_of_tick.take(tick_of_row)

    @property
    def step(self) -> int:
        return self.granularity.count * _STEPS.get(self.granularity.unit, 0)

    def _day_of(self, instant: int) -> date:
        day = moment(instant).astimezone(self.zone).date()
        # Where clocks go back across midnight, the hour that repeats belongs to the new day.
        return day + timedelta(int(instant >= _midnight(day + timedelta(1), self.zone)))

    def _first_day(self, day: date) -> date:
        match self.granularity.unit:
            case "week":
                return day - timedelta((day - _FIRST_MONDAY).days % (7 * self.granularity.count))
            case "month":
                return day.replace(day=1)
            case "year":
                return day.replace(month=1, day=1)
        return day


@lru_cache(maxsize=4096)
def _midnight(day: date, zone: tzinfo) -> int:
    return micros(datetime.combine(day, time(), zone))


def _each(function: Callable[[int], int], instants: Array) -> Array:
    distinct, positions = np.unique(instants, return_inverse=True)
    return np.array([function(each) for each in distinct.tolist()], np.int64).take(positions)
