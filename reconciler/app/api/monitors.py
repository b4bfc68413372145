"""The stored monitors."""

from typing import TYPE_CHECKING

from reconciler.app.workspace import Workspace

if TYPE_CHECKING:
    from reconciler.app.inventory import MonitorInfo


class MonitorOperations(Workspace):
    def list(self) -> "list[MonitorInfo]":
        """Every stored monitor, in order of name."""
        from reconciler.app.inventory import list_monitors

        return list_monitors(self)

    def show(self, name: str) -> "MonitorInfo":
        """One stored monitor. Raises `NotFoundError`."""
        from reconciler.app.inventory import show_monitor

        return show_monitor(self, name)

    def export(self, name: str) -> str:
        """A stored monitor as a spec file in YAML. Applying it adopts one that the API made."""
        from reconciler.loader.dump import monitor_yaml
        from reconciler.store import monitors

        with self.database.read() as session:
            return monitor_yaml(name, monitors.get(session, name).spec)
