"""Plan and apply, all or nothing: any error in the specs stops both."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from reconciler.app.drafting import PlanDraft, draft, read_stored, request_for
from reconciler.app.inspection import Inspector
from reconciler.app.workspace import Workspace
from reconciler.loader.directory import load
from reconciler.model.desired import Desired
from reconciler.model.errors import ConflictError, ReconcilerError
from reconciler.model.problems import Problem, ProblemLevel
from reconciler.planning.fields import shown
from reconciler.planning.plan import Basis, Plan
from reconciler.planning.planner import Request, absent
from reconciler.planning.stored import Ledger, Stored, as_if_applied
from reconciler.store import ledger


def load_desired(workspace: Workspace) -> Desired:
    """The spec files, for the target that was asked for or else the one the state remembers."""
    target = workspace.target
    if target is None and workspace.has_state:
        with workspace.database.read() as session:
            target = ledger.read(session).target
    return load(workspace.specs, target, workspace.variables)


def plan(workspace: Workspace, *, offline: bool = False, backtest: timedelta | None = None) -> Plan:
    desired = load_desired(workspace)
    desired.raise_for_errors()
    stored = read_stored(workspace)
    made = _draft(workspace, desired, stored, offline=offline, backtest=backtest)
    variables = _showable(workspace.variables, desired)
    basis = Basis(stored.ledger.lineage, stored.ledger.serial, desired.digest(), variables)
    return replace(made.plan(), basis=basis)


def compare(workspace: Workspace, base: Path) -> Plan:
    """What changes between another checkout's specs and these. Opens no state and no table."""
    desired = load(workspace.specs, workspace.target, workspace.variables)
    desired.raise_for_errors()
    if not base.is_dir():
        raise ReconcilerError(f"Cannot compare with {base}: there is no such directory.")
    former = load(_specs_in(base, workspace.specs), workspace.target, workspace.variables)
    stored = as_if_applied(former)
    made = draft(Request(desired, stored, absent(desired, stored), workspace.specs, workspace.home))
    made.raise_for_errors()
    # Not an error, or no pull request could ever mend a broken branch.
    made.warnings += (
        Problem(
            f"What this breaks in the base shows as new: {error}", severity=ProblemLevel.WARNING
        )
        for error in former.errors
    )
    return made.plan()


def apply(workspace: Workspace, approved: Plan | None, *, allow_mass_delete: bool) -> Plan:
    """A plan is never executed as it was handed in. It is made again, from the same inputs."""
    from reconciler.app import applying

    desired = _load_for(workspace, approved) if approved else load_desired(workspace)
    desired.raise_for_errors()
    with applying.exclusively(workspace) as stored:
        if approved:
            _refuse_stale(approved, desired, stored.ledger)
        checked = approved is not None and not approved.offline
        made = _draft(workspace, desired, stored, offline=checked)
        if made.mass_delete and not allow_mass_delete:
            raise ConflictError(made.mass_delete)
        applying.commit(workspace, made.outcome)
    return approved if approved and checked else made.plan()


def target_mismatch(desired: Desired, applied: Ledger) -> str | None:
    if applied.target in (None, desired.target):
        return None
    return (
        f"This state belongs to target '{applied.target}', not '{desired.target}'. "
        "Give each target a --home of its own, and a --state too if you set one."
    )


def _draft(
    workspace: Workspace,
    desired: Desired,
    stored: Stored,
    *,
    offline: bool,
    backtest: timedelta | None = None,
) -> PlanDraft:
    if mismatch := target_mismatch(desired, stored.ledger):
        raise ConflictError(mismatch)
    made = draft(request_for(workspace, desired, stored, absent(desired, stored)))
    if not offline:
        made.inspect(Inspector(workspace, backtest))
    made.raise_for_errors()
    return made


def _load_for(workspace: Workspace, approved: Plan) -> Desired:
    variables = approved.basis.variables if approved.basis else {}
    target = workspace.target or approved.target
    return load(workspace.specs, target, variables | workspace.variables)


def _refuse_stale(approved: Plan, desired: Desired, applied: Ledger) -> None:
    basis = approved.basis
    if basis is None:
        cause = "it was not made against a state"
    elif basis.lineage != applied.lineage:
        cause = "it was made against another state"
    elif basis.serial != applied.serial:
        cause = f"it is stale, since {applied.applied_by} has changed the state"
    elif basis.specs_digest != desired.digest():
        cause = "it is stale, since the specs, their variables or the target have changed"
    else:
        return
    raise ConflictError(f"The plan cannot be applied: {cause}. Make a new plan.")


def _specs_in(base: Path, specs: Path) -> Path:
    """The base may be the other specs directory, or the checkout that holds it."""
    inner = specs.relative_to(Path.cwd()) if specs.is_relative_to(Path.cwd()) else Path(specs.name)
    is_checkout = (base / inner).is_dir() and not (specs / inner).is_dir()
    return base / inner if is_checkout else base


def _showable(variables: Mapping[str, str], desired: Desired) -> dict[str, str]:
    """The variables that a plan can hold: those that it shows wherever they are used."""
    if not variables:
        return {}
    specs = [*desired.monitors.values(), *desired.catalogs.values(), *desired.channels.values()]
    exact, masked = repr([spec.canonical() for spec in specs]), repr(list(map(shown, specs)))
    return {
        name: value
        for name, value in variables.items()
        if 0 < masked.count(value.rstrip("/")) == exact.count(value.rstrip("/"))
    }
