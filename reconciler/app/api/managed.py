"""The way from a monitor that was made through the HTTP API to a spec file."""

from reconciler.app.workspace import Workspace


class ManagedOperations(Workspace):
    def export(self, name: str) -> str:
        """A stored monitor as a spec file in YAML. Applying it adopts one that the API made."""
        from reconciler.loader.dump import monitor_yaml
        from reconciler.store import monitors

        with self.database.read() as session:
            return monitor_yaml(name, monitors.get(session, name).spec)
