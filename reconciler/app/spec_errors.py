"""Telling people, once, that the daemon cannot apply the specs. The audit log is the memory."""

import re
from collections.abc import Sequence

from reconciler.app import events
from reconciler.app.checkout import git_commit
from reconciler.app.workspace import Workspace
from reconciler.notify import messages
from reconciler.store import audit, ledger, resources
from reconciler.store.audit import AuditEntry, AuditFilter
from reconciler.store.database import Session

MAX_KEPT = 200
_SUBJECT = "(specs)"


def current(session: Session) -> list[str]:
    """What the daemon last found wrong with the specs."""
    last = _last_report(session)
    return list(last.details["problems"]) if last else []


def report(workspace: Workspace, problems: Sequence[str]) -> bool:
    """Record the specs' errors, or that there are none. True if that is news."""
    problems = [messages.tidy(problem) for problem in problems[:MAX_KEPT]]
    with workspace.database.read() as session:
        if current(session) == problems:
            return False
    revision = git_commit(workspace.specs)
    with workspace.database.transaction() as session:
        ledger.read(session, lock=True)
        last = _last_report(session)
        before = last.details if last and last.details["problems"] else None
        if (before["problems"] if before else []) == problems:
            return False
        thread = before["thread"] if before else messages.new_key()
        audit.record(
            session,
            actor=workspace.actor,
            kind="specs",
            action="rejected" if problems else "recovered",
            name=_SUBJECT,
            summary=problems[0] if problems else "The specs apply again.",
            details={"problems": problems, "thread": thread},
            git_commit=revision,
        )
        # An edit above a known error moves it to another line, which is no news to anybody.
        if problems and before and _unplaced(problems) <= _unplaced(before["problems"]):
            return True
        recipients = resources.notifications(session).on_spec_error
        context = {"event": "on_spec_error", "git_commit": revision}
        for destination in messages.destinations(recipients):
            message = messages.about_specs(problems, thread, context)
            events.post(session, destination, message, None, recipients if problems else None)
    return True


def _last_report(session: Session) -> AuditEntry | None:
    return next(iter(audit.entries(session, AuditFilter(names=[_SUBJECT]), 1)), None)


def _unplaced(problems: Sequence[str]) -> set[str]:
    return {re.sub(r"^(.+?):\d+: ", r"\1: ", problem) for problem in problems}
