"""Judgement against constants: `expect` and `thresholds`."""

from fractions import Fraction

from reconciler.model.conditions import Condition, Unit
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_metrics import counts_some_rows
from reconciler.model.rules import RuleSpec
from reconciler.rules.verdicts import Verdict


def judge(rule: RuleSpec, value: Fraction, rows: int | None) -> Verdict:
    percent = _one_percent(rule, rows)
    if expected := rule.expectation:
        lower, upper = _allowed(expected, percent, describes_good=True)
        if expected.holds(value, percent):
            return Verdict(Status.PASS, lower=lower, upper=upper)
        return Verdict(Status.RED, f"expected {expected}", lower=lower, upper=upper)
    assert rule.thresholds
    levels = {Status.RED: rule.thresholds.red, Status.ORANGE: rule.thresholds.orange}
    lower, upper = _allowed(conditions(rule)[-1], percent, describes_good=False)
    for status, condition in levels.items():
        if condition and condition.holds(value, percent):
            return Verdict(status, f"{status} when {condition}", lower=lower, upper=upper)
    return Verdict(Status.PASS, lower=lower, upper=upper)


def conditions(rule: RuleSpec) -> list[Condition]:
    """The mildest first."""
    levels = [rule.thresholds.orange, rule.thresholds.red] if rule.thresholds else []
    return [condition for condition in (rule.expectation, *levels) if condition]


def _one_percent(rule: RuleSpec, rows: int | None) -> Fraction:
    if rule.unit is Unit.PERCENT:
        return Fraction(1)
    return Fraction(rows or 0, 100) if counts_some_rows(rule.metric) else Fraction(1, 100)


def _allowed(
    condition: Condition, percent: Fraction, describes_good: bool
) -> tuple[float | None, float | None]:
    limits = [float(limit.value(percent)) for limit in condition.limits]
    if condition.operator[0] in "<>":
        is_ceiling = (condition.operator[0] == "<") == describes_good
        return (None, limits[0]) if is_ceiling else (limits[0], None)
    is_inside = (condition.operator in ("=", "between")) == describes_good
    return (limits[0], limits[-1]) if is_inside else (None, None)
