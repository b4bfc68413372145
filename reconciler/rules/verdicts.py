"""A verdict on one value, and what follows from it: an alert, a closed gate, or nothing."""

from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction

from reconciler.model.alerts import Severity
from reconciler.model.rule_judgements import Status
from reconciler.model.rules import RuleSpec

UNDECIDED = (Status.NO_BASELINE, Status.PENDING)
FAILED = (Status.ORANGE, Status.RED)


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str = ""
    baseline: float | None = None
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Point:
    """An earlier value of a rule. One that was red, or of an empty scope, is no baseline."""

    at: datetime
    value: Fraction | None
    is_baseline: bool = True
    same_data: bool = False
    """It was taken of the very rows that are judged now, so it is not a previous run."""


def counts_as_red(rule: RuleSpec, status: Status) -> bool:
    return status is Status.RED or (status is Status.NO_DATA and rule.on_empty == "fail")


def blocks(rule: RuleSpec, status: Status) -> bool:
    return rule.is_strong and counts_as_red(rule, status)


def severity(rule: RuleSpec, status: Status) -> Severity | None:
    """None if the status raises no alert."""
    if status is Status.ERROR:
        return Severity.ERROR
    if counts_as_red(rule, status):
        return Severity.RED
    return Severity.ORANGE if status is Status.ORANGE and rule.is_strong else None


def without_value(rule: RuleSpec, is_empty: bool) -> Verdict:
    """Nothing is as stale as a scope with no rows at all."""
    if not is_empty:
        return Verdict(Status.NO_DATA, "there is nothing to calculate it from")
    return Verdict(
        Status.RED if rule.metric == "freshness" else Status.NO_DATA, "there are no rows"
    )
