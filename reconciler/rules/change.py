"""Judgement of the move from earlier values, in exact arithmetic: 220 against 200 is 10%."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from fractions import Fraction
from itertools import islice

from reconciler.model.conditions import Unit
from reconciler.model.rule_judgements import Baseline, Change, Status
from reconciler.rules.verdicts import Point, Verdict
from reconciler.rules.wording import amount

DAY = timedelta(days=1)
MIN_DAYS_IN_AVERAGE = 3

_RANK = [Status.NO_BASELINE, Status.PASS, Status.ORANGE, Status.RED]


def earlier(at: datetime, span: timedelta, zone: tzinfo) -> datetime:
    """Whole days go by the wall clock, so that midnight stays midnight when the clocks change."""
    if span % DAY:
        return at.astimezone(UTC) - span
    return (at.astimezone(zone) - span).astimezone(UTC)


def instants(baseline: Baseline, at: datetime, zone: tzinfo) -> list[datetime]:
    """The times whose values make up a baseline. The previous run has no fixed time."""
    if baseline.kind == "average":
        return [earlier(at, days * DAY, zone) for days in range(1, baseline.span.days + 1)]
    if baseline.kind == "first of month":
        return [at.astimezone(zone).replace(day=1).astimezone(UTC)]
    return [earlier(at, baseline.span, zone)] if baseline.kind == "ago" else []


def baseline_value(
    baseline: Baseline, history: Sequence[Point], at: datetime, zone: tzinfo, slack: timedelta
) -> Fraction | None:
    """`slack` is how far from the wanted time a value may have been taken."""
    if baseline.kind == "previous run":
        points = list(islice((point for point in reversed(history) if not point.same_data), 1))
    else:
        slack = min(slack, baseline.span / 2) if baseline.span else slack
        nearest = (_nearest(history, wanted, slack) for wanted in instants(baseline, at, zone))
        points = [point for point in nearest if point]
    values = [point.value for point in points if point.value is not None and point.is_baseline]
    needed = min(MIN_DAYS_IN_AVERAGE, baseline.span.days) if baseline.kind == "average" else 1
    return sum(values, Fraction(0)) / len(values) if len(values) >= needed else None


def judge(
    change: Change, value: Fraction, baselines: dict[Baseline, Fraction | None], unit: Unit
) -> Verdict:
    """The worst verdict against any baseline that exists."""
    verdicts = [
        _against(change, value, base, baseline, unit)
        for baseline, base in baselines.items()
        if base is not None
    ]
    wanted = " or ".join(map(str, baselines))
    nothing = Verdict(Status.NO_BASELINE, f"there is no good value to compare with ({wanted})")
    return max([nothing, *verdicts], key=lambda verdict: _RANK.index(verdict.status))


def _against(
    change: Change, value: Fraction, base: Fraction, baseline: Baseline, unit: Unit
) -> Verdict:
    move = value - base
    counted = {"up": move, "down": -move, "both": abs(move)}[change.direction]
    size = f"{float(100 * abs(move / base)):.4g}%" if base else amount(abs(move), unit)
    moved = f"{'up' if move > 0 else 'down'} {size} from" if move else "unchanged from"
    reason = f"{moved} {amount(base, unit)} ({baseline})"

    status = Status.PASS
    allowance = Fraction(0)
    limit_text = ""
    for level, limit in ((Status.ORANGE, change.orange), (Status.RED, change.red)):
        if limit:
            allowance = limit.value(abs(base) / 100)
            if counted > allowance:
                status, limit_text = level, f"; {level} beyond {limit}"
    allowance = min(allowance, Fraction(10**300))
    return Verdict(
        status,
        reason + limit_text,
        baseline=float(base),
        lower=None if change.direction == "up" else float(base - allowance),
        upper=None if change.direction == "down" else float(base + allowance),
    )


def _nearest(history: Sequence[Point], wanted: datetime, slack: timedelta) -> Point | None:
    position = bisect_left(history, wanted, key=lambda point: point.at)
    around = history[max(position - 1, 0) : position + 1]
    best = min(around, key=lambda point: abs(point.at - wanted), default=None)
    return best if best and abs(best.at - wanted) <= slack else None
