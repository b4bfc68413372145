"""From the names in a spec to places that the lake can open. Secrets are resolved only here."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from reconciler.app.workspace import Workspace
from reconciler.lake.location import Location
from reconciler.model import paths, secrets
from reconciler.model.addresses import Address, Catalogs, resolve_table
from reconciler.planning.placement import Placement
from reconciler.planning.stored import Ledger, StoredMonitor


@dataclass(frozen=True)
class Outputs:
    profile: Location
    drift: Location
    rule_results: Location
    quarantine: Location
    summaries: Location


@dataclass(frozen=True)
class MonitorLocations(Outputs):
    table: Location
    baseline: Location | None


@dataclass(frozen=True)
class Locator:
    """Reads the state once, however many monitors it is asked about."""

    catalogs: Catalogs
    specs_dir: Path
    home: Path

    @classmethod
    def stored(cls, workspace: Workspace) -> Self:
        """With the catalogs that have been applied."""
        from reconciler.store import ledger, resources

        with workspace.database.read() as session:
            specs_dir = specs_directory(workspace, ledger.read(session))
            return cls(resources.catalogs(session), specs_dir, workspace.home)

    def monitor(self, monitor: StoredMonitor) -> MonitorLocations:
        placement = self.placement(monitor)
        table, baseline = placement.addresses.table, placement.addresses.baseline
        return MonitorLocations(
            table=self.address(table),
            baseline=self.address(baseline) if baseline else None,
            **vars(self.outputs(placement)),
        )

    def table(self, name: str) -> Location:
        return self.address(resolve_table(name, self.catalogs))

    def placement(self, monitor: StoredMonitor) -> Placement:
        return Placement(monitor.spec, self.catalogs, monitor.folder)

    def outputs(self, placement: Placement, *, credentials: bool = True) -> Outputs:
        """Without `credentials` the places can be shown but not opened, and need no secret."""
        output, prefix = placement.addresses.output, placement.addresses.prefix
        if output is None:
            folder = Location(placement.default_output(self.home))
        else:
            folder = self.address(output) if credentials else Location(self.path(output))
        return Outputs(
            profile=folder.child(f"{prefix}_profile_metrics"),
            drift=folder.child(f"{prefix}_drift_metrics"),
            rule_results=folder.child(f"{prefix}_rule_results"),
            quarantine=folder.child(f"{prefix}_quarantine"),
            summaries=folder.child(f"_{prefix}_summaries"),
        )

    def path(self, address: Address) -> str:
        return address.absolute(self.specs_dir)

    def address(self, address: Address) -> Location:
        path = self.path(address)
        catalog = self.catalogs[address.catalog] if address.catalog else None
        if catalog is None or not (address.in_unity or paths.is_uri(path)):
            return Location(path)
        options = secrets.resolve_options(catalog.storage_options)
        if catalog.unity and address.in_unity:
            from reconciler.lake.unity import storage_location

            token = secrets.resolve(catalog.unity.token) if catalog.unity.token else None
            path = storage_location(secrets.resolve(catalog.unity.host), token, path)
        return Location(path, options)


def locate(workspace: Workspace, monitor: StoredMonitor) -> MonitorLocations:
    return Locator.stored(workspace).monitor(monitor)


def specs_directory(workspace: Workspace, ledger: Ledger) -> Path:
    """What relative paths start from. A job that was given only the state uses the last apply's."""
    if ledger.specs_directory is None or workspace.specs.is_dir():
        return workspace.specs
    return Path(ledger.specs_directory)
