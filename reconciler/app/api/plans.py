"""Plan, apply, and the audit log."""

from __future__ import annotations

import os
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from reconciler.app.workspace import Workspace
from reconciler.model.errors import ReconcilerError

if TYPE_CHECKING:
    from reconciler.planning.plan import Plan
    from reconciler.store.audit import AuditEntry


class PlanOperations(Workspace):
    def plan(
        self,
        *,
        offline: bool = False,
        base: str | os.PathLike[str] | None = None,
        backtest: timedelta | str | None = None,
        out: str | os.PathLike[str] | None = None,
    ) -> Plan:
        """What `apply` would change. Raises `SpecError`, with every error, if the specs have any.

        `offline` opens no table and resolves no secret. `base` compares with another checkout's
        specs directory instead of the state, offline. `backtest`, such as "30 days", replays new
        and changed rules over that much of the past. `out` saves the plan for `apply`.
        """
        from reconciler.app import plan_files, plans
        from reconciler.model.durations import to_duration

        try:
            period = None if backtest is None else to_duration(backtest)
        except ValueError as error:
            raise ReconcilerError(f"backtest: {error}") from None
        if period is not None and period <= timedelta(0):
            raise ReconcilerError("backtest: Give a period to look back over, such as '30 days'.")
        if period is not None and (offline or base is not None):
            raise ReconcilerError("A backtest reads tables, so it cannot be made offline.")
        if base is not None:
            if out is not None:
                raise ReconcilerError("A comparison with a base cannot be applied, nor saved.")
            return plans.compare(self, Path(base).expanduser())
        plan = plans.plan(self, offline=offline, backtest=period)
        if out is not None:
            plan_files.save(plan, Path(out), self.specs)
        return plan

    def apply(
        self, plan: Plan | str | os.PathLike[str] | None = None, allow_mass_delete: bool = False
    ) -> Plan:
        """Make the state match the specs, in one transaction, and return what changed.

        Given a plan or a saved one, raises `ConflictError` if the state or the specs have changed
        since it was made.
        """
        from reconciler.app import plan_files, plans

        approved = plan_files.read(Path(plan)) if isinstance(plan, str | os.PathLike) else plan
        return plans.apply(self, approved, allow_mass_delete=allow_mass_delete)

    def audit(
        self,
        name: str | None = None,
        *,
        kind: str | None = None,
        action: str | None = None,
        actor: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        before: int | None = None,
        limit: int = 50,
    ) -> list[AuditEntry]:
        """Entries of the audit log, newest first. For more, pass the last one's id as `before`."""
        from reconciler.store.audit import AuditFilter, entries

        names = None if name is None else [name]
        wanted = AuditFilter(names, kind, action, actor, since, until, before)
        if not self.has_state:
            return []
        with self.database.read() as session:
            return entries(session, wanted, limit)
