"""Where a monitor reads and writes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from reconciler.model.addresses import Address, Catalogs, MonitorAddresses, resolve_monitor
from reconciler.model.monitor import MonitorSpec

TABLE_KINDS = ("profile", "drift", "rule_results", "quarantine")


@dataclass(frozen=True)
class Placement:
    """A monitor with all that decides where it reads and writes."""

    spec: MonitorSpec
    catalogs: Catalogs
    folder: str

    @cached_property
    def addresses(self) -> MonitorAddresses:
        """Raises BindError if a name leads nowhere."""
        return resolve_monitor(self.spec, self.catalogs)

    @property
    def table(self) -> str:
        return self._identity(self.addresses.table)

    @property
    def baseline(self) -> str | None:
        return self._identity(self.addresses.baseline) if self.addresses.baseline else None

    @property
    def output(self) -> str:
        output = self.addresses.output
        folder = output.path if output else f"<home>/metrics/{self.folder}"
        return f"{folder}/{self.addresses.prefix}_*"

    def default_output(self, home: Path) -> str:
        return str(home / "metrics" / self.folder)

    @property
    def table_kinds(self) -> set[str]:
        """The kinds of output table that it writes."""
        rules, profile = self.spec.rules, self.spec.profile
        quarantines = any(rule.quarantine for rule in rules)
        uses = zip(TABLE_KINDS, (profile, profile, rules, quarantines), strict=True)
        return {kind for kind, is_used in uses if is_used}

    def _identity(self, address: Address) -> str:
        unity = self.catalogs[address.catalog].unity if address.catalog else None
        return f"{address.path} at {unity.host}" if unity and address.in_unity else address.path
