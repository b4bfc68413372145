"""Three ways to forecast the next value of a series.

A value's place in the season is its slot, such as Sunday, or Sunday 09:00. Slots come from the
calendar and not from counting, so a gap does not shift the season.
"""

import math
from collections import defaultdict, deque
from collections.abc import Hashable
from dataclasses import dataclass
from statistics import median
from typing import Protocol

SEASONS_TO_LEARN = 2
SEASONS_TO_REMEMBER = 8
RECENT = 60

# Holt-Winters' smoothing is fixed: a few seasons of history are too little to fit it on.
LEVEL_GAIN, TREND_GAIN, SEASON_GAIN, TREND_DAMPING = 0.3, 0.02, 0.35, 0.98
NINTH_DECILE_OF_NORMAL = 1.645


@dataclass(frozen=True)
class Forecast:
    value: float
    deviation: float


class Forecaster(Protocol):
    def forecast(self, slot: Hashable) -> Forecast | None: ...

    def fit(self, slot: Hashable, value: float) -> None: ...

    def skip(self, slot: Hashable) -> None:
        """Let a step pass whose value is not to be learnt."""


class ZScore:
    """The mean and deviation of recent values: of the same slot, once that slot is known."""

    def __init__(self) -> None:
        self._recent: deque[tuple[Hashable, float]] = deque(maxlen=RECENT)
        self._by_slot: dict[Hashable, deque[float]] = defaultdict(
            lambda: deque(maxlen=SEASONS_TO_REMEMBER)
        )

    def forecast(self, slot: Hashable) -> Forecast | None:
        if len(self._recent) < 2:
            return None
        if len(self._by_slot[slot]) < SEASONS_TO_LEARN:
            values = [value for _, value in self._recent]
            return Forecast(_mean(values), _pooled_deviation([values]))
        slots = dict.fromkeys([slot, *(recent for recent, _ in self._recent)])
        groups = [list(self._by_slot[each]) for each in slots]
        return Forecast(_mean(groups[0]), _pooled_deviation(groups))

    def fit(self, slot: Hashable, value: float) -> None:
        self._recent.append((slot, value))
        self._by_slot[slot].append(value)

    def skip(self, slot: Hashable) -> None:
        pass


class RateOfChange:
    """The last value plus the usual step into this slot. It suits totals that keep growing."""

    def __init__(self) -> None:
        self._steps = ZScore()
        self._last: float | None = None

    def forecast(self, slot: Hashable) -> Forecast | None:
        step = self._steps.forecast(slot)
        if step is None or self._last is None:
            return None
        return Forecast(self._last + step.value, step.deviation)

    def fit(self, slot: Hashable, value: float) -> None:
        if self._last is not None:
            self._steps.fit(slot, value - self._last)
        self._last = value

    def skip(self, slot: Hashable) -> None:
        if expected := self.forecast(slot):
            self._last = expected.value


class HoltWinters:
    """Additive level, damped trend and season. It has no forecast for a slot it hardly knows."""

    def __init__(self) -> None:
        self._level: float | None = None
        self._trend = 0.0
        self._season: dict[Hashable, float] = {}
        self._first_offsets: dict[Hashable, list[float]] = defaultdict(list)
        self._errors: deque[float] = deque(maxlen=RECENT)

    def forecast(self, slot: Hashable) -> Forecast | None:
        offsets = self._first_offsets[slot]
        if self._level is None or len(offsets) < SEASONS_TO_LEARN:
            return None
        deviation = sorted(self._errors)[len(self._errors) * 9 // 10] / NINTH_DECILE_OF_NORMAL
        if len(offsets) == SEASONS_TO_LEARN:
            # Either of two values may be the odd one, so the band must cover both.
            deviation = max(deviation, (max(offsets) - min(offsets)) / 2)
        return Forecast(self._level + self._trend + self._season[slot], deviation)

    def fit(self, slot: Hashable, value: float) -> None:
        level = value if self._level is None else self._level + self._trend
        offsets = self._first_offsets[slot]
        error = value - level - self._season.get(slot, 0)
        if offsets:
            self._errors.append(abs(error))
        if len(offsets) <= SEASONS_TO_LEARN:
            # Nothing vetted the first values, so they only vote on the slot's offset.
            offsets.append(value - level)
            self._season[slot] = median(offsets)
            self._level = level
            return
        self._level = level + LEVEL_GAIN * error
        self._trend = TREND_DAMPING * self._trend + TREND_GAIN * error
        self._season[slot] += SEASON_GAIN * (1 - LEVEL_GAIN) * error

    def skip(self, slot: Hashable) -> None:
        if self._level is not None:
            self._level += self._trend


def _mean(values: list[float]) -> float:
    return math.fsum(value / len(values) for value in values)


def _pooled_deviation(groups: list[list[float]]) -> float:
    means = [_mean(group) for group in groups]
    gaps = [value - mean for group, mean in zip(groups, means, strict=True) for value in group]
    return math.hypot(*gaps) / math.sqrt(len(gaps) - len(groups))
