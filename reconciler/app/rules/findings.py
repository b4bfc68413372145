"""From results to what incidents need to hear: one finding for each rule, partition and group."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC

from reconciler.model.alerts import Finding, Severity
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_results import RuleResult
from reconciler.model.rules import RuleSpec
from reconciler.planning.stored import StoredMonitor
from reconciler.rules import verdicts

_RANK = [None, Severity.ORANGE, Severity.ERROR, Severity.RED]


def findings(
    monitor: StoredMonitor,
    results: Iterable[RuleResult],
    alerting: dict[str, dict[str, str]],
) -> Iterator[Finding]:
    """`alerting` is kept up to date, so that a group that has vanished can be resolved."""
    by_rule: dict[str, list[RuleResult]] = defaultdict(list)
    for result in results:
        if result.status not in verdicts.UNDECIDED:
            by_rule[result.rule].append(result)
    for rule in monitor.spec.rules:
        if judged := by_rule[rule.name]:
            yield from _of_rule(monitor, rule, judged, alerting.setdefault(rule.name, {}))


def _of_rule(
    monitor: StoredMonitor, rule: RuleSpec, results: list[RuleResult], alerting: dict[str, str]
) -> Iterator[Finding]:
    worst = _worst_by_subject(rule, results)
    by_the_clock = rule.scope == "new_rows"
    if not by_the_clock and all(result.status is not Status.ERROR for result in results):
        partitions = {"", results[0].partition}
        for subject in [s for s, p in alerting.items() if p in partitions and s not in worst]:
            del alerting[subject]
            yield Finding(rule.name, None, "It no longer fails.", subject)
    for subject, result in worst.items():
        severity = verdicts.severity(rule, result.status)
        was_alerting = alerting.pop(subject, None) is not None
        if severity and not by_the_clock:
            alerting[subject] = result.partition or ""
        if severity or was_alerting or not result.group:
            yield Finding(
                rule.name,
                severity,
                result.explanation,
                subject,
                _command(monitor, rule, result) if severity else "",
                rule.notify,
                rule.resolve_after if by_the_clock else None,
            )


def _worst_by_subject(rule: RuleSpec, results: list[RuleResult]) -> Mapping[str, RuleResult]:
    """Of several commits or windows, the last of the worst speaks for all."""

    def rank(result: RuleResult) -> int:
        return _RANK.index(verdicts.severity(rule, result.status))

    ordered = sorted(results, key=lambda result: (rank(result), result.at))
    return {", ".join(filter(None, [each.partition, each.group])): each for each in ordered}


def _command(monitor: StoredMonitor, rule: RuleSpec, result: RuleResult) -> str:
    words = ["reconciler", "check", monitor.name, "--rule", rule.name]
    at = result.at if result.partition else None
    if result.window_end and monitor.spec.windowed:
        at = result.window_end + monitor.spec.windowed.judge_after
    if at:
        words += ["--at", f"{at.astimezone(UTC):%FT%TZ}"]
    if rule.scope == "table" and rule.definition.offence:
        words += ["--samples", "5"]
    return shlex.join(words)
