"""Refreshing monitors, and the history of refreshes."""

from collections.abc import Callable

from reconciler.app.workspace import Workspace
from reconciler.model.runs import Refresh


class RefreshOperations(Workspace):
    def refresh(
        self,
        *names: str,
        all: bool = False,
        full: bool = False,
        discard_history: bool = False,
        wait: bool = True,
        progress: Callable[[str, int, int], None] | None = None,
    ) -> list[Refresh]:
        """Bring the named monitors, or `all`, up to date in this process, one after another.

        A refresh that fails is returned as FAILED and does not stop the others. `full` reads the
        table again, and `discard_history` also drops windows that the table no longer holds.
        With `wait=False` the refreshes are queued for a daemon and returned as PENDING.
        `progress` is called, from any thread, with a monitor's name, the work done and its total.
        """
        from reconciler.app import refreshes

        wanted = refreshes.chosen(self, names, all)
        if wait:
            return refreshes.run_now(self, wanted, full, discard_history, progress)
        return refreshes.queue(self, wanted, full, discard_history)

    def refreshes(
        self, name: str, limit: int | None = None, before: int | None = None
    ) -> list[Refresh]:
        """The monitor's refreshes, newest first. For more, pass the last one's id as `before`."""
        from reconciler.app import refreshes

        with self.database.read() as session:
            return refreshes.history(session, name, limit, before)

    def get_refresh(self, refresh_id: int) -> Refresh:
        """One refresh, as it is now."""
        from reconciler.store import runs

        with self.database.read() as session:
            return runs.get(session, refresh_id)

    def cancel_refresh(self, refresh_id: int) -> Refresh:
        """Stop a pending or running refresh, wherever it runs. One that has ended is an error."""
        from reconciler.app import refreshes

        return refreshes.cancel(self, refresh_id)
