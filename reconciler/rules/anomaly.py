"""Judgement against a band learnt from earlier values.

A value is judged before it is learnt, and one outside the band is not learnt at all. So neither
a spike nor the day after it hides behind the spike. Outliers that go on become the new normal.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from fractions import Fraction
from statistics import median

from reconciler.model.conditions import Unit
from reconciler.model.rule_judgements import Anomaly, Status
from reconciler.rules.forecasts import Forecaster, HoltWinters, Overall, SlotMean
from reconciler.rules.verdicts import Verdict
from reconciler.rules.wording import amount

# So many outliers in a row, on one side, are the new normal.
SHIFT_OF_SERIES = 7
SHIFT_OF_SLOT = 3
# For so long after that, a return to the old normal is no anomaly either.
PROBATION = timedelta(days=7)

_ROUNDING = 1e-9
_HUGE = Fraction(10**300)
_WEEK = 7
_DAILY = timedelta(hours=20)


@dataclass(frozen=True)
class _Regime:
    """Turns forecasts into the terms of the series as it is since its last shift."""

    factor: float = 1
    offset: float = 0


@dataclass(frozen=True)
class _Expectation:
    """A value of `origin + rise`. The origin is 0, except that a rate of change has one."""

    origin: float
    rise: float
    deviation: float
    regime: _Regime

    @property
    def value(self) -> float:
        return self.origin + self.rise


@dataclass(frozen=True)
class _Outlier:
    expected: float
    found: float

    @property
    def miss(self) -> float:
        return self.found - self.expected


class Detector:
    """`step` is the usual time between values. `regular` says that none is missing."""

    def __init__(self, spec: Anomaly, zone: tzinfo, step: timedelta, regular: bool) -> None:
        self._spec, self._zone, self._step = spec, zone, step
        pace = min(step / timedelta(days=1), 1) if regular else 1
        self._forecasters: list[Forecaster] = [
            HoltWinters(pace) if spec.strategy == "seasonal" else SlotMean()
        ]
        # A week of days shows its own spread. A night of hours says nothing about the morning.
        if not (regular and step < _DAILY):
            self._forecasters.append(Overall())
        self._follows_steps = spec.strategy == "rate_of_change"
        self._origins: list[float] = [] if self._follows_steps else [0]
        self._learnt = 0
        self._regime = _Regime()
        self._former: tuple[_Regime, datetime] | None = None
        self._slot_shifts: dict[Hashable, float] = defaultdict(float)
        self._outliers: list[_Outlier] = []
        self._slot_outliers: dict[Hashable, list[_Outlier]] = defaultdict(list)

    def judge(self, at: datetime, value: Fraction, unit: Unit) -> Verdict:
        spec, expected = self._spec, self._expect(at, float(value))
        if expected is None:
            return Verdict(Status.NO_BASELINE, f"{self._learnt} earlier values are too few")
        miss = float(value) - expected.value
        counted = {"up": miss, "down": -miss, "both": abs(miss)}[spec.direction]
        reach = self._reach(expected, spec.deviations)
        status = Status.PASS
        if counted > reach:
            status = Status.RED
        elif spec.orange_deviations and counted > self._reach(expected, spec.orange_deviations):
            status = Status.ORANGE
        lower, upper = expected.value - reach, expected.value + reach
        band = {
            "up": f"above {amount(upper, unit)}",
            "down": f"below {amount(lower, unit)}",
            "both": f"outside {amount(lower, unit)} to {amount(upper, unit)}",
        }[spec.direction]
        return Verdict(
            status,
            f"expected about {amount(expected.value, unit)}, red {band}",
            baseline=expected.value,
            lower=None if spec.direction == "up" else lower,
            upper=None if spec.direction == "down" else upper,
        )

    def learn(self, at: datetime, value: float) -> None:
        slot, expected = self._slot(at), self._expect(at, value)
        if expected and not self._fits(expected, value):
            self._note_outlier(at, _Outlier(expected.rise, value - expected.origin), value == 0)
            if self._follows_steps:
                # A total keeps what was added to it, while a daily count comes back.
                undisturbed = self._origins[-1] + expected.rise
                self._origins = [value, undisturbed] if value else [undisturbed]
            return
        if expected and expected.regime != self._regime:
            self._regime, self._former = expected.regime, None
        self._outliers.clear()
        self._slot_outliers[slot].clear()
        self._learnt += 1
        if self._origins:
            rise = value - (expected.origin if expected else self._origins[0])
            plain = (rise - self._regime.offset) / self._regime.factor - self._slot_shifts[slot]
            for forecaster in self._forecasters:
                forecaster.fit(slot, plain)
        if self._follows_steps:
            self._origins = [value]

    def _note_outlier(self, at: datetime, outlier: _Outlier, is_outage: bool) -> None:
        slot = self._slot(at)
        for forecaster in self._forecasters:
            forecaster.skip()
        for run in (self._outliers, self._slot_outliers[slot]):
            if run and (run[-1].miss > 0) != (outlier.miss > 0):
                run.clear()
            run.append(outlier)
        # A series that has come to nothing is an outage, however long it lasts.
        if len(self._outliers) >= SHIFT_OF_SERIES and outlier.found != 0 and not is_outage:
            self._former = self._regime, at + PROBATION
            self._regime = _shifted(self._regime, self._outliers[-SHIFT_OF_SERIES:])
            self._outliers.clear()
            self._slot_outliers.clear()
        elif len(self._slot_outliers[slot]) >= SHIFT_OF_SLOT > len(self._outliers):
            usual_miss = median(each.miss for each in self._slot_outliers.pop(slot))
            self._slot_shifts[slot] += usual_miss / self._regime.factor

    def _expect(self, at: datetime, value: float) -> _Expectation | None:
        """Of the ways in which the series may go on, the first that the value fits, if any does."""
        slot = self._slot(at)
        forecast = next(filter(None, (each.forecast(slot) for each in self._forecasters)), None)
        if forecast is None or self._learnt < self._spec.min_history:
            return None
        regimes = [self._regime]
        if self._former and at <= self._former[1]:
            regimes.append(self._former[0])
        plain, deviation = forecast.value + self._slot_shifts[slot], forecast.deviation
        if self._follows_steps and self._learnt <= _WEEK:
            deviation *= 2  # Seven days have not yet shown the step from one week into the next.
        ways = [
            _Expectation(origin, plain * it.factor + it.offset, deviation * it.factor, it)
            for it in regimes
            for origin in self._origins
        ]
        return next((way for way in ways if self._fits(way, value)), ways[0])

    def _fits(self, expected: _Expectation, value: float) -> bool:
        return abs(value - expected.value) <= self._reach(expected, self._spec.deviations)

    def _reach(self, expected: _Expectation, deviations: float) -> float:
        floor = self._spec.min_deviation
        unit = abs(expected.rise) / 100 if floor.unit is Unit.PERCENT else 1
        least = float(min(floor.amount, _HUGE)) * unit
        return max(deviations * expected.deviation, least, _ROUNDING * abs(expected.value))

    def _slot(self, at: datetime) -> Hashable:
        local = at.astimezone(self._zone)
        if self._step < _DAILY:
            return local.weekday(), local.hour
        if self._step < timedelta(days=4):
            return local.weekday()
        return local.month if timedelta(days=28) <= self._step <= timedelta(days=31) else None


def _shifted(regime: _Regime, outliers: Sequence[_Outlier]) -> _Regime:
    """By a factor or by an amount, whichever explains the outliers better."""
    offset = median(each.miss for each in outliers)
    if all(each.expected > 0 and each.found > 0 for each in outliers):
        factor = median(each.found / each.expected for each in outliers)
        left_by_factor = sum(abs(each.found - each.expected * factor) for each in outliers)
        if left_by_factor <= sum(abs(each.miss - offset) for each in outliers):
            return _Regime(regime.factor * factor, regime.offset * factor)
    return _Regime(regime.factor, regime.offset + offset)
