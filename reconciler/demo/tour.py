"""What the demo does, step by step. Each step returns what happened, for the command to tell."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from reconciler.app.api import Reconciler
from reconciler.demo import folder
from reconciler.demo.shop import Shop
from reconciler.model.errors import ReconcilerError
from reconciler.model.rule_judgements import Status
from reconciler.model.rule_results import Check, RuleResult
from reconciler.model.runs import Refresh, RunState

MAIN_MONITOR = "orders"

_BREACHED = (Status.ORANGE, Status.RED, Status.ERROR)


@dataclass(frozen=True)
class Incident:
    """A rule's first breach, and how many it had in all."""

    monitor: str
    first: RuleResult
    breaches: int


class Tour:
    def __init__(self, directory: Path) -> None:
        self.directory = directory.expanduser().absolute()
        folder.prepare(self.directory)
        self._shop = Shop(self.directory / folder.LAKE, datetime.now(UTC))
        self.reconciler = Reconciler(
            specs=self.directory / folder.SPECS,
            home=self.directory / folder.HOME,
            variables={"lake": f"../{folder.LAKE}"},
        )
        # The environment may name the user's real state, whose monitors an apply would delete.
        self.reconciler.state = self.reconciler.target = self.reconciler.cluster = None

    def build_lake(self) -> int:
        """Returns the number of rows."""
        return self._shop.write_history()

    def apply(self) -> list[str]:
        """Returns the monitors' names."""
        self.reconciler.apply()
        return [monitor.name for monitor in self.reconciler.list()]

    def refresh(self) -> list[Refresh]:
        refreshes = self.reconciler.refresh(all=True)
        for refresh in refreshes:
            if refresh.state is not RunState.SUCCESS:
                raise ReconcilerError(f"{refresh.monitor}: {refresh.message}")
        return refreshes

    def load_bad_data(self) -> int:
        """Returns the number of rows."""
        return self._shop.write_bad_loads()

    def incidents(self) -> list[Incident]:
        found = []
        for monitor in self.reconciler.list():
            for rule in monitor.spec["rules"]:
                results = self.reconciler.rule_results(monitor.name, rule["name"])
                if breaches := [result for result in results if result.status in _BREACHED]:
                    found.append(Incident(monitor.name, breaches[0], len(breaches)))
        return found

    def check(self) -> Check:
        return self.reconciler.check(MAIN_MONITOR)

    def write_report(self) -> Path:
        return self.reconciler.report(MAIN_MONITOR, self.directory / folder.REPORT)
