"""A rule's values over time. Live runs, late windows and backtests all judge through this."""

from collections.abc import Iterable
from datetime import datetime, timedelta, tzinfo
from fractions import Fraction
from itertools import pairwise
from statistics import median_low

from reconciler.model.rule_judgements import Status
from reconciler.model.rules import RuleSpec
from reconciler.rules import change, fixed
from reconciler.rules.anomaly import Detector
from reconciler.rules.verdicts import Point, Verdict


class Series:
    """Takes values in time order. `step` is given if they are evenly spaced, as windows are."""

    def __init__(
        self,
        rule: RuleSpec,
        zone: tzinfo,
        history: Iterable[Point] = (),
        step: timedelta | None = None,
    ) -> None:
        self._rule, self._zone, self._step = rule, zone, step
        self._points = list(history)
        self._detector: Detector | None = None
        self._taught = 0

    def add(self, point: Point) -> None:
        self._points.append(point)

    def judge(self, at: datetime, value: Fraction, rows: int | None = None) -> Verdict:
        rule = self._rule
        if rule.change:
            slack = (self._step or change.DAY) / 2
            baselines = {
                baseline: change.baseline_value(baseline, self._points, at, self._zone, slack)
                for baseline in rule.change.against
            }
            return change.judge(rule.change, value, baselines, rule.unit)
        if not rule.anomaly:
            return fixed.judge(rule, value, rows)
        if len(self._points) < rule.anomaly.min_history:
            return Verdict(Status.NO_BASELINE, f"{len(self._points)} earlier values are too few")
        if self._detector is None:
            step = self._step or median_low(b.at - a.at for a, b in pairwise(self._points))
            self._detector = Detector(rule.anomaly, self._zone, step, self._step is not None)
        for point in self._points[self._taught :]:
            if point.value is not None:
                self._detector.learn(point.at, float(point.value))
        self._taught = len(self._points)
        return self._detector.judge(at, value, rule.unit)
