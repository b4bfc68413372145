"""The online half of a plan: each changed monitor against its table and its output."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from reconciler.app import history
from reconciler.app.locations import Locator, MonitorLocations
from reconciler.app.workspace import Workspace
from reconciler.lake.errors import ForeignTableError, TableNotFoundError
from reconciler.model.addresses import Address
from reconciler.model.errors import BindError, ConflictError, ReconcilerError
from reconciler.planning.plan import Action, Change, Scan
from reconciler.planning.planner import Outcome
from reconciler.planning.steps import Step

if TYPE_CHECKING:
    from reconciler.engine.binding import Binding
    from reconciler.lake.snapshot import Snapshot

# Opening a log is mostly waiting, but each open one is held in memory.
PARALLEL_TABLES = 4


@dataclass
class Findings:
    """The change with what was learnt about it, and complaints that each name a field."""

    change: Change
    errors: list[BindError] = field(default_factory=list)
    warnings: list[BindError] = field(default_factory=list)


class Inspector:
    """Remembers its findings, since a partial apply asks again as it holds changes back."""

    def __init__(self, workspace: Workspace, backtest: timedelta | None = None) -> None:
        self._workspace = workspace
        self._backtest = backtest
        self._seen: dict[str, tuple[Step, Findings]] = {}

    def inspect(self, outcome: Outcome) -> list[Findings]:
        """One for each step. Without steps, nothing that reads tables is even imported."""
        locator = Locator(outcome.catalogs, outcome.request.specs_dir, self._workspace.home)

        def findings(step: Step) -> Findings:
            if step.name not in self._seen or self._seen[step.name][0] != step:
                inspection = _Inspection(self._workspace, step, locator, self._backtest)
                self._seen[step.name] = step, inspection.run()
            return self._seen[step.name][1]

        if self._backtest:  # It scans, and a scan takes all the cores and memory there are.
            return [*map(findings, outcome.steps)]
        with ThreadPoolExecutor(PARALLEL_TABLES) as pool:
            # The first alone: it imports what all need, and threads that import can deadlock.
            return [*map(findings, outcome.steps[:1]), *pool.map(findings, outcome.steps[1:])]


class _Inspection:
    def __init__(
        self, workspace: Workspace, step: Step, locator: Locator, backtest: timedelta | None
    ) -> None:
        self._workspace, self._step = workspace, step
        self._locator, self._backtest = locator, backtest
        self._now = datetime.now(UTC)
        self._created_at = step.stored.created_at if step.stored else self._now
        self._recomputes = step.change.action in (Action.CREATE, Action.REPLACE)
        self._spec, self._addresses = step.after.spec, step.after.addresses
        self._findings = Findings(step.change)

    def run(self) -> Findings:
        self._check_output()
        table = self._open(self._addresses.table, "table_name")
        baseline = self._open(self._addresses.baseline, "baseline_table_name")
        if table is not None:
            with self._unless_unreachable("table_name"):
                self._bind(table, baseline)
        return self._findings

    def _bind(self, table: "Snapshot", baseline: "Snapshot | None") -> None:
        from reconciler.engine.binding import bind, estimate_scan

        spec, binding = self._spec, None
        if spec.profile:
            with self._binding(is_changed=self._recomputes):
                binding = bind(spec, table.schema, baseline.schema if baseline else None)
                if self._recomputes:
                    scan = Scan(*estimate_scan(spec, table, self._created_at))
                    self._findings.change = replace(self._findings.change, scan=scan)
        if spec.rules:
            self._try_rules(table, baseline, binding)

    def _try_rules(
        self, snapshot: "Snapshot", baseline: "Snapshot | None", binding: "Binding | None"
    ) -> None:
        from reconciler.app.judging import table_opener
        from reconciler.engine.rules.binding import BoundRule, Table, at_field
        from reconciler.engine.rules.windows import WindowRule

        step, spec, changed = self._step, self._spec, self._step.changed_rules
        table = Table(step.name, spec, snapshot, self._now, table_opener(lambda: self._locator))
        if not spec.profile:
            is_changed = step.before is None or step.before.spec.columns != spec.columns
            with self._binding(is_changed=is_changed or step.has_new_table):
                table.check_columns()
        sound = []
        for position, rule in enumerate(spec.rules):
            if rule.scope == "window" and spec.profile and not binding:
                continue  # The profile's own fault has been reported.
            with (
                self._unless_unreachable("rules", position),
                self._binding(is_changed=self._recomputes or rule in changed),
                at_field("rules", position),
            ):
                if rule.scope == "window":
                    WindowRule(rule, table, binding)
                else:
                    BoundRule(rule, table)
                sound.append(rule)
        tried = [rule for rule in changed if rule in sound]
        if self._backtest and tried and not self._findings.errors:
            from reconciler.app.rules.backtest import Trial, backtest

            outputs, former = (
                self._locator.outputs(step.after, credentials=False),
                step.former_rules,
            )
            places = MonitorLocations(
                table=snapshot.location,
                baseline=baseline.location if baseline else None,
                **vars(outputs),
            )
            trial = Trial(table, places, self._created_at, self._backtest, tried, former)
            backtests = backtest(self._workspace, trial)
            self._findings.change = replace(self._findings.change, backtests=backtests)

    def _check_output(self) -> None:
        from reconciler.lake.output import OutputTable

        step = self._step
        kinds = step.after.table_kinds
        if step.before and not step.has_new_output:
            kinds -= step.before.table_kinds
        if not kinds:
            return
        with self._unless_unreachable("output_schema_name"):
            outputs = self._locator.outputs(step.after)
            try:
                for kind in sorted(kinds):
                    OutputTable(getattr(outputs, kind), kind).open()
                if step.before and step.carries_history:
                    former = replace(self._locator, catalogs=step.before.catalogs)
                    history.check_room(former.outputs(step.before), outputs)
            except (ForeignTableError, ConflictError) as error:
                self._findings.errors.append(BindError(str(error), ("output_schema_name",)))

    def _open(self, address: Address | None, field_name: str) -> "Snapshot | None":
        from reconciler.lake.snapshot import open_snapshot

        if address is not None:
            with self._unless_unreachable(field_name):
                return open_snapshot(self._locator.address(address))
        return None

    @contextmanager
    def _binding(self, *, is_changed: bool) -> Iterator[None]:
        """What the table broke, not this change, is a warning: pausing it must stay possible."""
        try:
            yield
        except BindError as error:
            (self._findings.errors if is_changed else self._findings.warnings).append(error)

    @contextmanager
    def _unless_unreachable(self, *field: str | int) -> Iterator[None]:
        """The machine that refreshes may have the table, or the keys, that this one lacks."""
        try:
            yield
        except TableNotFoundError as error:
            message = f"{error} Refreshes will fail until it exists."
            self._findings.warnings.append(BindError(message, field))
        except ReconcilerError as error:
            self._findings.warnings.append(BindError(f"Not checked. {error}", field))
