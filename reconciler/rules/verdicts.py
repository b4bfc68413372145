"""A verdict on one value, and what follows from it: an alert, a closed gate, or nothing."""

from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction

from reconciler.model.alerts import Severity
from reconciler.model.rule_judgements import Status
from reconciler.model.rules import RuleSpec

UNDECIDED = (Status.NO_BASELINE, Status.PENDING)


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str = ""
    baseline: float | None = None
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Point:
    """An earlier value of a rule. It is None if the scope was empty or had no value."""

    at: datetime
    value: Fraction | None
    red: bool = False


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
