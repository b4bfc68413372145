"""The gate, and what goes with it."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from reconciler.app.workspace import Workspace

if TYPE_CHECKING:
    from reconciler.model.rule_results import Check, RuleResult, Suggestions


class RuleOperations(Workspace):
    def check(
        self,
        name: str,
        *,
        at: datetime | None = None,
        rules: str | Sequence[str] = (),
        samples: int = 0,
        dry_run: bool = False,
    ) -> "Check":
        """Judge the table's current version. A failing rule is returned, not raised.

        `at` is the scheduled time, in the monitor's zone if it has none. `rules` names the only
        ones to judge. `samples` asks for that many bad rows of each failure. A `dry_run` judges
        the rules in the spec files, applied or not, and stores and sends nothing.
        """
        if dry_run:
            from reconciler.app.rules.dry_run import check
        else:
            from reconciler.app.rules.gate import check

        return check(self, name, at, _listed(rules), samples)

    def ack(
        self, name: str, reason: str, *, rules: str | Sequence[str] = (), version: int | None = None
    ) -> "list[RuleResult]":
        """Release the red commits and schema changes that block `check`, and return them.

        `rules` and `version` limit that to some rules, and to commits up to a table version.
        """
        from reconciler.app.rules.gate import acknowledge

        return acknowledge(self, name, reason, _listed(rules), version)

    def rule_results(
        self, name: str, rule: str | None = None, *, offset: int = 0, limit: int | None = None
    ) -> "list[RuleResult]":
        """Each rule's latest verdicts or, given a `rule`, its verdicts over time, oldest first."""
        from reconciler.store import monitors, rule_results

        with self.database.read() as session:
            monitor = monitors.get(session, name)
            if rule is not None:
                return rule_results.history(session, monitor.id, rule, offset, limit)
            latest = rule_results.latest(session, monitor.id, (r.name for r in monitor.spec.rules))
        return latest[offset:][:limit]

    def suggest(self, table: str, *, timezone: str | None = None) -> "Suggestions":
        """Rules that the table's rows bear out, loose enough for the next ordinary load."""
        from reconciler.app.rules.suggest import suggest

        return suggest(self, table, timezone)


def _listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
