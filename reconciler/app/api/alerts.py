"""Alerts, silences and channels."""

from datetime import timedelta

from reconciler.app.workspace import Workspace
from reconciler.model.alerts import Alert, Silence


class AlertOperations(Workspace):
    def alerts(self, *names: str, resolved: bool = False, limit: int | None = None) -> list[Alert]:
        """Open alerts of the named monitors or of all, newest first. `resolved` adds the rest."""
        from reconciler.app import alerts

        with self.database.read() as session:
            return alerts.alerts(session, names, resolved, limit)

    def silence(
        self, name: str, duration: timedelta | str, reason: str, rule: str | None = None
    ) -> Silence:
        """Mute a monitor, or one of its rules. Rules are still judged, and `check` still blocks."""
        from reconciler.app import alerts

        return alerts.silence(self, name, duration, reason, rule)

    def silences(self, name: str | None = None) -> list[Silence]:
        """The silences in force, for one monitor or for all."""
        from reconciler.app import alerts

        with self.database.read() as session:
            return alerts.in_force(session, name)

    def end_silence(self, silence_id: int) -> Silence:
        """End a silence early. What is still firing is announced by the daemon or the next run."""
        from reconciler.app import alerts

        return alerts.end_silence(self, silence_id)

    def test_channel(self, name: str) -> None:
        """Send a test message to an applied channel. Raises if it does not arrive."""
        from reconciler.app import delivery

        delivery.test_channel(self, name)
