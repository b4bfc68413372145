"""Judgement against a band learnt from earlier values.

A value is judged before it is learnt, and one outside the band is not learnt at all. So neither
a spike nor the day after it hides behind the spike.
"""

from collections import defaultdict
from collections.abc import Hashable
from datetime import datetime, timedelta, tzinfo
from fractions import Fraction
from statistics import median

from reconciler.model.conditions import Unit
from reconciler.model.rule_judgements import Anomaly, Status
from reconciler.rules.forecasts import Forecast, Forecaster, HoltWinters, RateOfChange, ZScore
from reconciler.rules.verdicts import Verdict
from reconciler.rules.wording import amount

# So many outliers in a row, on one side, are the new normal.
SHIFT_OF_SERIES = 7
SHIFT_OF_SLOT = 3

_ROUNDING = 1e-9
_DAILY = timedelta(hours=20)


class Detector:
    """`step` is the usual time between values. `regular` says that none is missing."""

    def __init__(self, spec: Anomaly, zone: tzinfo, step: timedelta, regular: bool) -> None:
        self._spec, self._zone, self._step = spec, zone, step
        self._forecasters = _forecasters(spec, hourly=regular and step < _DAILY)
        self._learnt = 0
        self._shift = 0.0
        self._slot_shifts: dict[Hashable, float] = defaultdict(float)
        self._misses: list[float] = []
        self._slot_misses: dict[Hashable, list[float]] = defaultdict(list)

    def judge(self, at: datetime, value: Fraction, unit: Unit) -> Verdict:
        spec, forecast = self._spec, self._forecast(self._slot(at))
        if forecast is None:
            return Verdict(Status.NO_BASELINE, f"{self._learnt} earlier values are too few")
        miss = float(value) - forecast.value
        counted = {"up": miss, "down": -miss, "both": abs(miss)}[spec.direction]
        reach = self._reach(forecast, spec.deviations)
        status = Status.PASS
        if counted > reach:
            status = Status.RED
        elif spec.orange_deviations and counted > self._reach(forecast, spec.orange_deviations):
            status = Status.ORANGE
        lower, upper = forecast.value - reach, forecast.value + reach
        return Verdict(
            status,
            f"expected about {amount(forecast.value, unit)}, "
            f"red outside {amount(lower, unit)} to {amount(upper, unit)}",
            baseline=forecast.value,
            lower=None if spec.direction == "up" else lower,
            upper=None if spec.direction == "down" else upper,
        )

    def learn(self, at: datetime, value: float) -> None:
        slot = self._slot(at)
        forecast = self._forecast(slot)
        if forecast and abs(value - forecast.value) > self._reach(forecast, self._spec.deviations):
            self._note_outlier(slot, value, value - forecast.value)
            return
        self._misses.clear()
        self._slot_misses[slot].clear()
        self._learnt += 1
        for forecaster in self._forecasters:
            forecaster.fit(slot, value - self._shift - self._slot_shifts[slot])

    def _note_outlier(self, slot: Hashable, value: float, miss: float) -> None:
        for forecaster in self._forecasters:
            forecaster.skip(slot)
        for misses in (self._misses, self._slot_misses[slot]):
            if misses and (misses[-1] > 0) != (miss > 0):
                misses.clear()
            misses.append(miss)
        # A series that has dropped to nothing is an outage, however long it lasts.
        if len(self._misses) >= SHIFT_OF_SERIES and value != 0:
            self._shift += median(self._misses[-SHIFT_OF_SERIES:])
            self._misses.clear()
            self._slot_misses.clear()
        elif len(self._slot_misses[slot]) >= SHIFT_OF_SLOT > len(self._misses):
            self._slot_shifts[slot] += median(self._slot_misses.pop(slot))

    def _forecast(self, slot: Hashable) -> Forecast | None:
        if self._learnt < self._spec.min_history:
            return None
        for forecaster in self._forecasters:
            if found := forecaster.forecast(slot):
                shifted = found.value + self._shift + self._slot_shifts[slot]
                return Forecast(shifted, found.deviation)
        return None

    def _reach(self, forecast: Forecast, deviations: float) -> float:
        size = abs(forecast.value)
        floor = self._spec.min_deviation
        least = float(min(floor.amount, 1e300)) * (size / 100 if floor.unit is Unit.PERCENT else 1)
        return max(deviations * forecast.deviation, least, _ROUNDING * size)

    def _slot(self, at: datetime) -> Hashable:
        local = at.astimezone(self._zone)
        if self._step < _DAILY:
            return local.weekday(), local.hour
        if self._step < timedelta(days=4):
            return local.weekday()
        return local.month if timedelta(days=28) <= self._step <= timedelta(days=31) else None


def _forecasters(spec: Anomaly, hourly: bool) -> list[Forecaster]:
    """The first that has a forecast is used."""
    if spec.strategy == "zscore":
        return [ZScore()]
    if spec.strategy == "rate_of_change":
        return [RateOfChange()]
    # A week of days shows its own spread. A night of hours says nothing about the morning.
    return [HoltWinters()] if hourly else [HoltWinters(), ZScore()]
