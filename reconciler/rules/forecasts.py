"""Ways to forecast the next value of a series, and to say how far off that usually is.

A value's place in the season is its slot, such as Sunday, or Sunday 09:00. Slots come from the
calendar and not from counting, so a gap does not shift the season.
"""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from statistics import median
from typing import Protocol

SEASONS_TO_LEARN = 2
SEASONS_TO_REMEMBER = 8
RECENT = 60
# A spread that rests on fewer errors than these is too often far too small.
ERRORS_FOR_A_SPREAD = 6
ERRORS_FOR_A_SIZE = 30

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

    def skip(self) -> None:
        """Let a step pass whose value is not to be learnt."""


class Errors:
    """Recent errors, also by the size of the forecast: a busy hour varies more than the night."""

    def __init__(self) -> None:
        self._all: deque[float] = deque(maxlen=RECENT)
        self._by_size: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=RECENT))

    def __len__(self) -> int:
        return len(self._all)

    def add(self, expected: float, value: float) -> None:
        for errors in (self._all, self._by_size[_size(expected)]):
            errors.append(abs(value - expected))

    def deviation(self, expected: float) -> float:
        """From the ninth decile, which a few odd values that nothing vetted do not move."""
        alike = self._by_size[_size(expected)]
        samples = [alike] if len(alike) >= ERRORS_FOR_A_SIZE else [alike, self._all]
        deciles = (sorted(errors)[len(errors) * 9 // 10] for errors in samples if errors)
        return max(deciles) / NINTH_DECILE_OF_NORMAL


class Overall:
    """The mean and standard deviation of recent values, while their season is not yet known."""

    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=RECENT)

    def forecast(self, slot: Hashable) -> Forecast | None:
        if len(self._recent) < 2:
            return None
        mean = _mean(self._recent)
        gaps = [value - mean for value in self._recent]
        return Forecast(mean, math.hypot(*gaps) / math.sqrt(len(gaps) - 1))

    def fit(self, slot: Hashable, value: float) -> None:
        self._recent.append(value)

    def skip(self) -> None:
        pass


class SlotMean:
    """The mean of the recent values of the same slot."""

    def __init__(self) -> None:
        self._by_slot: dict[Hashable, deque[float]] = defaultdict(
            lambda: deque(maxlen=SEASONS_TO_REMEMBER)
        )
        self._errors = Errors()

    def forecast(self, slot: Hashable) -> Forecast | None:
        values = self._by_slot[slot]
        if len(values) < SEASONS_TO_LEARN or len(self._errors) < ERRORS_FOR_A_SPREAD:
            return None
        mean = _mean(values)
        return Forecast(mean, max(self._errors.deviation(mean), _doubt(values)))

    def fit(self, slot: Hashable, value: float) -> None:
        if values := self._by_slot[slot]:
            self._errors.add(_mean(values), value)
        values.append(value)

    def skip(self) -> None:
        pass


class HoltWinters:
    """Additive level, damped trend and season. `pace` is the share of a day that a step takes.

    The level moves as fast for hours as it does for days, or noon's noise would upset the night.
    """

    def __init__(self, pace: float) -> None:
        self._pace = pace
        self._level: float | None = None
        self._trend = 0.0
        self._season: dict[Hashable, float] = {}
        self._first_offsets: dict[Hashable, list[float]] = defaultdict(list)
        self._errors = Errors()

    def forecast(self, slot: Hashable) -> Forecast | None:
        offsets = self._first_offsets[slot]
        is_known = len(offsets) >= SEASONS_TO_LEARN and len(self._errors) >= ERRORS_FOR_A_SPREAD
        if self._level is None or not is_known:
            return None
        expected = self._level + self._trend + self._season[slot]
        return Forecast(expected, max(self._errors.deviation(expected), _doubt(offsets)))

    def fit(self, slot: Hashable, value: float) -> None:
        level = value if self._level is None else self._level + self._trend
        offsets = self._first_offsets[slot]
        expected = level + self._season.get(slot, 0)
        if offsets:
            self._errors.add(expected, value)
        if len(offsets) <= SEASONS_TO_LEARN:
            # Nothing vetted the first values, so they only vote on the slot's offset.
            offsets.append(value - level)
            self._season[slot] = median(offsets)
            self._level = level
            return
        error = value - expected
        self._level = level + LEVEL_GAIN * self._pace * error
        self._trend = TREND_DAMPING**self._pace * self._trend + TREND_GAIN * self._pace**2 * error
        self._season[slot] += SEASON_GAIN * (1 - LEVEL_GAIN) * error

    def skip(self) -> None:
        if self._level is not None:
            self._level += self._trend


def _mean(values: Collection[float]) -> float:
    return math.fsum(value / len(values) for value in values)


def _doubt(values: Collection[float]) -> float:
    """Either of a slot's first two values may be the odd one, so the band must cover both."""
    return (max(values) - min(values)) / 2 if len(values) == SEASONS_TO_LEARN else 0


def _size(value: float) -> int:
    return math.frexp(value)[1]
