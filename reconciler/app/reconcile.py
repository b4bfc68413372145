"""The partial apply, for the daemon: apply what is valid, and keep the rest running as it was."""

from dataclasses import replace
from functools import cached_property

from reconciler.app import applying
from reconciler.app.drafting import PlanDraft, draft, request_for
from reconciler.app.inspection import Inspector
from reconciler.app.plans import target_mismatch
from reconciler.app.workspace import Workspace
from reconciler.model.desired import Desired, Key
from reconciler.model.problems import Problem
from reconciler.planning.plan import Change, Plan
from reconciler.planning.planner import Outcome, Request, absent, decide

_ERRORS = "deletes wait until the rest of the specs can be applied"
_UNCONFIRMED = "deletes wait until another scan confirms them"


def reconcile(workspace: Workspace, desired: Desired, *, hold_deletes: bool = False) -> Plan:
    """Returns what was applied, what is `held`, and in `problems` every error behind that.

    Nothing in the specs makes it raise. While there is any error, nothing is deleted.
    """
    with applying.exclusively(workspace) as stored:
        if mismatch := target_mismatch(desired, stored.ledger):
            return Plan(problems=(*desired.problems, Problem(mismatch)), target=desired.target)
        if desired.errors:
            desired = desired.without_doubtful(stored.fed_by)
            if not desired.notifications.on_spec_error:
                desired = replace(desired, notifications=stored.notifications)
        whole = request_for(workspace, desired, stored, absent(desired, stored))
        holds = _Holds(whole)
        if desired.errors or hold_deletes:
            holds.hold_deletes(_ERRORS if desired.errors else _UNCONFIRMED)

        inspector = Inspector(workspace)
        # Each round holds more back. The last, at the latest, asks for no change at all.
        while True:
            made = draft(whole.without(set(holds.reasons)))
            made.inspect(inspector)
            if _commit(workspace, made):
                applied = made.plan()
                break
            if not holds.extend(made):
                applied = Plan(problems=desired.problems, target=desired.target)
                break
    return replace(applied, held=holds.changes(), problems=(*holds.problems, *applied.problems))


def _commit(workspace: Workspace, made: PlanDraft) -> bool:
    if made.outcome.objections or made.mass_delete:
        return False
    try:
        applying.commit(workspace, made.outcome, patience=0)
    except applying.HistoryError as error:
        made.outcome.object_to(error.monitor, str(error), ("output_schema_name",), error.passing)
        return False
    return True


class _Holds:
    """The parts of a request that are left for later, and why."""

    def __init__(self, whole: Request) -> None:
        self._whole = whole
        self.reasons: dict[Key, str] = {}
        self.problems: dict[Problem, None] = {}

    def hold_deletes(self, reason: str) -> None:
        self.reasons = dict.fromkeys(self._whole.deletes, reason) | self.reasons

    def extend(self, made: PlanDraft) -> bool:
        """Hold back what is objected to. False if there is nothing more to hold."""
        held = set(self.reasons)
        if made.mass_delete:
            self.problems[Problem(made.mass_delete)] = None
            self.hold_deletes(made.mass_delete)
        for objection in made.outcome.objections:
            if not objection.passing:
                self.problems[objection.problem] = None
            if suspect := next((key for key in objection.suspects if key not in held), None):
                self._hold(suspect, objection.problem.message)
        self.hold_deletes(_ERRORS)
        return self.reasons.keys() != held

    def changes(self) -> tuple[Change, ...]:
        reasons = {(str(kind), name): why for (kind, name), why in self.reasons.items()}
        return tuple(
            replace(change, reason=reasons[change.kind, change.name])
            for change in (self._unhindered.changes() if reasons else ())
            if (change.kind, change.name) in reasons
        )

    @cached_property
    def _unhindered(self) -> Outcome:
        return decide(self._whole)

    def _hold(self, key: Key, reason: str) -> None:
        if key in self.reasons:
            return
        self.reasons[key] = reason
        # While a move waits, nothing else may take or lose the old name.
        for old, new in self._unhindered.new_names.items():
            if key == ("monitor", new):
                self._hold(("monitor", old), f"it waits for the move to {new}")
