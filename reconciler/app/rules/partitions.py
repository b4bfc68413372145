"""The earlier partitions that a rule compares with: stored if they were judged, else measured."""

from collections.abc import Mapping
from datetime import datetime, timedelta, tzinfo

from reconciler.app.rules.history import point
from reconciler.app.rules.occasion import Occasion
from reconciler.engine.rules.readings import Gauge, Reading
from reconciler.engine.rules.scans import Measured, Probe
from reconciler.model.partitions import add_months
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_memory import Earlier
from reconciler.rules import change
from reconciler.rules.verdicts import Point

# For each finest field of an expression: the time between partitions, and how many of them an
# anomaly is learnt from.
STEPS = {
    "yyyy": (timedelta(days=365), 10),
    "yy": (timedelta(days=365), 10),
    "mm": (timedelta(days=30), 36),
    "dd": (timedelta(days=1), 56),
    "hh24": (timedelta(hours=1), 3 * 7 * 24),
    "mi": (timedelta(minutes=1), 60),
    "ss": (timedelta(seconds=1), 60),
}


class EarlierPartitions:
    def __init__(self, occasion: Occasion, gauge: Gauge) -> None:
        bound, at, zone = gauge.bound, occasion.at, occasion.table.zone
        rule, expression = bound.rule, bound.rule.partition
        assert expression and expression.finest_field
        self.step, learnt_from = STEPS[expression.finest_field]
        own = expression.label(at, zone)
        self._stored: dict[str, dict[str, Earlier]] = {}
        for each in occasion.history.baselines(rule, at):
            if each.slot != own and each.status not in (Status.PENDING, Status.ERROR):
                self._stored.setdefault(each.slot, {})[each.group] = each

        times = []
        if rule.anomaly:
            count = max(learnt_from, rule.anomaly.min_history)
            times = [steps_back(at, self.step, steps, zone) for steps in range(1, count + 1)]
        for baseline in rule.change.against if rule.change else ():
            times += change.instants(baseline, at, zone)
            if baseline.kind == "previous run":
                judged = (e.at for groups in self._stored.values() for e in groups.values())
                last = max((time for time in judged if time < at), default=None)
                times.append(last or steps_back(at, self.step, 1, zone))
        labels = {time: expression.label(time, zone) for time in sorted(times)}
        self._labels = {time: label for time, label in labels.items() if label != own}
        self._gauges = {
            label: gauge.on(bound.selection(time))
            for time, label in self._labels.items()
            if label not in self._stored
        }
        self._read: dict[str, dict[str, Reading]] = {}

    @property
    def probes(self) -> list[Probe]:
        return [probe for gauge in self._gauges.values() for probe in gauge.probes]

    def read(self, measured: Mapping[Probe, Measured]) -> None:
        self._read = {label: gauge.read(measured) for label, gauge in self._gauges.items()}

    def points(self, group: str) -> list[Point]:
        points = []
        for time, label in self._labels.items():
            if stored := self._stored.get(label, {}).get(group):
                points.append(point(stored, at=time))
            else:
                reading = self._read.get(label, {}).get(group, Reading())
                points.append(Point(time, None if reading.is_empty else reading.value))
        return points


def steps_back(at: datetime, step: timedelta, steps: int, zone: tzinfo) -> datetime:
    if months := round(step / timedelta(days=30)):
        return add_months(at.astimezone(zone), -months * steps)
    return change.earlier(at, step * steps, zone)
