"""Values, thresholds and results in words."""

import re
from datetime import timedelta
from fractions import Fraction

from reconciler.model.conditions import Unit, exact_text
from reconciler.model.durations import format_duration
from reconciler.model.plurals import counted
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_results import CommitInfo, RuleResult, SliceShare
from reconciler.model.rules import RuleSpec

_LONGEST_AGE = 10**11
_PREDICATE = re.compile(r"^(.*[\s<>=(].*)=(true|false)$")


def amount(value: Fraction | float, unit: Unit) -> str:
    """Rounded for reading. Whole numbers keep every digit."""
    size = -value if value < 0 else value
    if unit is Unit.SECONDS and size < _LONGEST_AGE:
        seconds = round(size)
        precision = 3600 if seconds >= 86_400 else 60 if seconds >= 3600 else 1
        span = format_duration(timedelta(seconds=seconds - seconds % precision))
        return f"-{span}" if value < 0 and seconds else span
    if size < 10**40 and (value == int(value) or size >= 100_000):
        digits = f"{round(value):,}"
    else:
        digits = f"{float(value):,.6g}"
    return digits + {Unit.PERCENT: "%", Unit.BYTES: " bytes"}.get(unit, "")


def measured(rule: RuleSpec, value: Fraction, verdict_limits: tuple[float | None, ...]) -> str:
    """As `amount`, but with every digit if rounding would make it look equal to a limit."""
    shown = amount(value, rule.unit)
    limits = [limit for limit in verdict_limits if limit is not None and limit != float(value)]
    if rule.unit is not Unit.SECONDS and shown in (amount(each, rule.unit) for each in limits):
        return exact_text(value) + "%" * (rule.unit is Unit.PERCENT)
    return shown


def threshold(rule: RuleSpec) -> str:
    if rule.thresholds:
        return ", ".join(f"{level} when {when}" for level, when in rule.thresholds if when)
    if change := rule.change:
        levels = (("orange", change.orange), ("red", change.red))
        limits = ", ".join(f"{level} beyond {limit}" for level, limit in levels if limit)
        move = {"up": "rise", "down": "drop", "both": "change"}[change.direction]
        return f"{move} from {', '.join(map(str, change.against))}: {limits}"
    if anomaly := rule.anomaly:
        return (
            f"{anomaly.strategy} anomaly: red beyond {anomaly.deviations:g} deviations "
            f"and {anomaly.min_deviation}"
        )
    return f"expect {rule.expectation}"


def explain(rule: RuleSpec, result: RuleResult, reason: str) -> str:
    """A few sentences that say what was found, against what, where and since when."""
    of = f" of {result.column}" if result.column else ""
    if result.status is Status.ERROR:
        finding = f"Could not check {rule.metric}{of}: {reason.rstrip('.')}"
    elif result.exact_value is None:
        finding = f"{rule.metric}{of} has no value: {reason}"
    else:
        shown = measured(rule, Fraction(result.exact_value), (result.lower, result.upper))
        rows = result.rows if rule.scope != "window" and rule.definition.offence else None
        among = "" if rows is None else f" in {counted(rows, 'row')}"
        nulls = f" ({result.ignored_nulls:,} null ignored)" if result.ignored_nulls else ""
        finding = f"{rule.metric}{of} is {shown}{among}{nulls}{', ' * bool(reason)}{reason}"
    commit = result.commit
    if commit and result.scope == "new_rows":
        place, commit = [result.group, _commit(commit)], None
    else:
        place = [result.subject, f"table version {result.table_version}"]
    sentences = [finding, f"Judged on {', '.join(filter(None, place))}"]
    if result.slices:
        sentences.append(f"Worst in {'; '.join(_slice(each, rule) for each in result.slices)}")
    if commit:
        sentences.append(f"It came with {_commit(commit)}")
    if rule.description and result.status is not Status.PASS:
        sentences.append(rule.description.strip().rstrip("."))
    return ". ".join(sentences) + "."


def _commit(commit: CommitInfo) -> str:
    return f"commit {commit.version} ({commit.operation}, {commit.timestamp:%F %T %Z})"


def _slice(share: SliceShare, rule: RuleSpec) -> str:
    name = _PREDICATE.sub(r"rows where \1 is \2", share.slice)
    if share.rows is None:
        return f"{name} ({rule.metric} {amount(share.value, rule.unit)})"
    return f"{name} ({share.value:,} of {share.rows:,} rows)"
