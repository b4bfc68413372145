"""What a rule's verdicts add up to in a backtest."""

from collections import Counter
from datetime import tzinfo

from reconciler.model.backtests import Judged, Tally
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_results import RuleResult
from reconciler.model.rules import RuleSpec
from reconciler.rules import verdicts

MAX_EXAMPLES = 3

_MILDEST_FIRST = (Status.NO_BASELINE, Status.PASS, Status.ORANGE, Status.ERROR, Status.RED)


class Score:
    """Each window, commit, partition or run counts once, as the worst verdict on it."""

    def __init__(self, rule: RuleSpec, zone: tzinfo) -> None:
        self._rule, self._zone, self._unit = rule, zone, _unit(rule)
        self._worst: dict[str, Status] = {}
        self._has_erred = False
        self.notes: list[str] = []

    def add(self, result: RuleResult) -> None:
        label, status = self._label(result), self._counted_as(result.status)
        if status is Status.ERROR and not self._has_erred:
            self._has_erred = True
            self.notes.append(result.explanation)
        self._worst[label] = max(self._worst.get(label, status), status, key=_MILDEST_FIRST.index)

    def tally(self) -> Tally:
        counts = Counter(self._worst.values())
        failed = [label for label, status in self._worst.items() if status in verdicts.FAILED]
        return Tally(
            self._unit,
            len(self._worst),
            orange=counts[Status.ORANGE],
            red=counts[Status.RED],
            errors=counts[Status.ERROR],
            undecided=counts[Status.NO_BASELINE],
            latest=tuple(failed[-MAX_EXAMPLES:]),
        )

    def _counted_as(self, status: Status) -> Status:
        if status is Status.NO_DATA:
            return Status.RED if verdicts.counts_as_red(self._rule, status) else Status.PASS
        return Status.NO_BASELINE if status in verdicts.UNDECIDED else status

    def _label(self, result: RuleResult) -> str:
        if self._unit == "commit":
            return f"commit {result.table_version}"
        if self._unit == "partition" and result.partition:
            return result.partition
        local = result.at.astimezone(self._zone)
        if self._unit == "run":
            return f"version {result.table_version} at {local:%F %R}"
        # The offset tells apart the two hours that share a name when the clocks go back.
        return f"{local:%F %R%z}" if local.hour or local.minute else f"{local:%F}"


def _unit(rule: RuleSpec) -> Judged:
    if rule.scope != "table":
        return "window" if rule.scope == "window" else "commit"
    return "partition" if rule.has_dated_partition else "run"
