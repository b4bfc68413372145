"""A plan in the making: the planner's outcome, its review, and what the tables have to say."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from reconciler.app import history
from reconciler.app.inspection import Inspector
from reconciler.app.locations import specs_directory
from reconciler.app.workspace import Workspace
from reconciler.model.desired import Desired, Key
from reconciler.model.problems import Problem, ProblemLevel, SpecError
from reconciler.model.timezones import zone
from reconciler.planning import review
from reconciler.planning.plan import Plan
from reconciler.planning.planner import Outcome, Request, decide
from reconciler.planning.steps import Step
from reconciler.planning.stored import Manager, Stored
from reconciler.store import resources


@dataclass
class PlanDraft:
    outcome: Outcome
    #: Why the deletes need to be allowed expressly, if they do.
    mass_delete: str | None
    warnings: list[Problem] = field(default_factory=list)
    inspected: bool = False

    def inspect(self, inspector: Inspector) -> None:
        """Check each changed monitor against its table."""
        outcome = self.outcome
        for position, findings in enumerate(inspector.inspect(outcome)):
            step = outcome.steps[position]
            outcome.steps[position] = replace(step, change=findings.change)
            for error in findings.errors:
                outcome.object_to(step.name, str(error), error.field)
            self.warnings += (
                outcome.request.problem(
                    ("monitor", step.name), str(it), it.field, ProblemLevel.WARNING
                )
                for it in findings.warnings
            )
        self.inspected = True

    def raise_for_errors(self) -> None:
        if self.outcome.objections:
            raise SpecError(objection.problem for objection in self.outcome.objections)

    def plan(self) -> Plan:
        desired = self.outcome.request.desired
        problems = [*desired.problems, *self.warnings]
        if self.mass_delete:
            problems.append(Problem(self.mass_delete, severity=ProblemLevel.WARNING))
        return Plan(
            changes=self.outcome.changes(),
            notifications=self.outcome.notifications_change(),
            problems=tuple(problems),
            mass_delete=bool(self.mass_delete),
            target=desired.target,
            offline=not self.inspected,
        )


def draft(request: Request) -> PlanDraft:
    outcome = decide(request)
    review.raise_objections(outcome)
    outcome.steps = [_with_partitions(step, datetime.now(UTC)) for step in outcome.steps]
    return PlanDraft(outcome, review.mass_delete(outcome), list(review.warnings(outcome)))


def read_stored(workspace: Workspace) -> Stored:
    with workspace.database.read() as session:
        return resources.everything(session)


def request_for(
    workspace: Workspace,
    desired: Desired,
    stored: Stored,
    deletes: frozenset[Key],
    manager: Manager = Manager.SPECS,
) -> Request:
    return Request(
        desired,
        stored,
        deletes,
        specs_directory(workspace, stored.ledger),
        workspace.home,
        manager,
        remembered_folders=history.remembered_folders(workspace.home),
        shared_state=workspace.database.shared,
    )


def _with_partitions(step: Step, now: datetime) -> Step:
    """Say what the partition expression of each new or edited rule means now."""
    local = zone(step.after.spec.timezone)
    notes = [
        f"Rule {rule.name} would now judge {rule.partition.label(now, local)}."
        for rule in step.changed_rules
        if rule.partition and rule.partition.placeholders
    ]
    return replace(step, change=replace(step.change, notes=(*step.change.notes, *notes)))
