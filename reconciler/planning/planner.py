"""Desired and stored in, steps out. Whether the result is allowed is for `review` to say."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, TypeVar

from reconciler.model.addresses import Catalogs
from reconciler.model.base import Spec
from reconciler.model.desired import Desired, Key, Kind
from reconciler.model.errors import BindError
from reconciler.model.monitor import MonitorSpec
from reconciler.model.notifications import ChannelSpec, SpecNotifications
from reconciler.model.problems import FieldPath, Problem, ProblemLevel, format_field
from reconciler.planning import folders
from reconciler.planning.fields import differences
from reconciler.planning.placement import Placement
from reconciler.planning.plan import Action, Change
from reconciler.planning.steps import Step, alteration, creation
from reconciler.planning.stored import Manager, Stored, StoredMonitor

S = TypeVar("S", bound=Spec)


@dataclass(frozen=True)
class Request:
    """What is asked for. Whatever is neither in `desired` nor in `deletes` stays as it is."""

    desired: Desired
    stored: Stored
    deletes: frozenset[Key]
    specs_dir: Path
    home: Path
    manager: Manager = Manager.SPECS
    remembered_folders: Mapping[str, str] = field(default_factory=dict)
    #: Deletes and changes that the daemon leaves for later.
    held: frozenset[Key] = frozenset()
    #: Whether machines with different homes use the state.
    shared_state: bool = False

    def without(self, held: set[Key]) -> Self:
        def free(kind: Kind, specs: Mapping[str, S]) -> dict[str, S]:
            return {name: spec for name, spec in specs.items() if (kind, name) not in held}

        desired = replace(
            self.desired,
            monitors=free("monitor", self.desired.monitors),
            catalogs=free("catalog", self.desired.catalogs),
            channels=free("channel", self.desired.channels),
        )
        return replace(self, desired=desired, deletes=self.deletes - held, held=frozenset(held))

    def problem(
        self,
        key: Key,
        message: str,
        field: FieldPath = (),
        severity: ProblemLevel = ProblemLevel.ERROR,
    ) -> Problem:
        if origin := self.desired.origins.get(key):
            return origin.problem(message, field, severity)
        return Problem(message, None, None, format_field((f"{key[0]}s", key[1], *field)), severity)


@dataclass(frozen=True)
class Objection:
    """Why a request cannot be carried out, and which of its parts to hold back, likeliest first."""

    problem: Problem
    suspects: tuple[Key, ...]
    #: Whether it goes away by itself, so that the daemon just tries again.
    passing: bool = False


@dataclass
class Outcome:
    """The state as it would be, and the way there."""

    request: Request
    catalogs: Catalogs
    channels: Mapping[str, ChannelSpec]
    notifications: SpecNotifications
    #: Of the monitors that move, by their old names.
    new_names: dict[str, str] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    deleted: list[StoredMonitor] = field(default_factory=list)
    unchanged: list[StoredMonitor] = field(default_factory=list)
    objections: list[Objection] = field(default_factory=list)

    def object_to(
        self, name: str, message: str, field: FieldPath = (), passing: bool = False
    ) -> None:
        """Object to a monitor's change or, failing that, to the catalogs that brought it about."""
        old = self.request.stored.catalogs
        step = next((step for step in self.steps if step.name == name), None)
        used = step.catalog_names if step else {*old, *self.catalogs}
        changed = [key for key in sorted(used) if old.get(key) != self.catalogs.get(key)]
        suspects: list[Key] = [("monitor", name)]
        suspects += (("catalog", key) for key in changed)
        problem = self.request.problem(("monitor", name), message, field)
        self.objections.append(Objection(problem, tuple(suspects), passing))

    def placement(self, monitor: StoredMonitor) -> Placement:
        """With its desired spec, which is parsed already, or else with the stored one."""
        spec = self.request.desired.monitors.get(monitor.name) or monitor.spec
        return Placement(spec, self.catalogs, monitor.folder)

    def changes(self) -> tuple[Change, ...]:
        """Catalogs, channels, then monitors, each in order of name."""
        stored, origins = self.request.stored, self.request.desired.origins
        changes = [
            *_resource_changes("catalog", stored.catalogs, self.catalogs),
            *_resource_changes("channel", stored.channels, self.channels),
            *(step.change for step in self.steps),
            *(_deletion(monitor) for monitor in self.deleted),
        ]
        files: dict[tuple[str, str], str] = {key: origin.file for key, origin in origins.items()}
        placed = (replace(it, file=files.get((it.kind, it.name), it.file)) for it in changes)
        return tuple(sorted(placed, key=lambda change: (change.kind, change.name)))

    def notifications_change(self) -> Change | None:
        old, new = self.request.stored.notifications, self.notifications
        if old == new:
            return None
        return Change(
            Action.UPDATE,
            "notifications",
            "",
            "who hears of spec errors changed",
            differences(old, new),
        )


def absent(desired: Desired, stored: Stored) -> frozenset[Key]:
    """What spec files once declared and now do not."""
    keys: list[Key] = [
        ("monitor", name)
        for name, monitor in stored.monitors.items()
        if monitor.managed_by is Manager.SPECS and name not in desired.monitors
    ]
    keys += (("catalog", name) for name in stored.catalogs if name not in desired.catalogs)
    keys += (("channel", name) for name in stored.channels if name not in desired.channels)
    return frozenset(keys - desired.origins.keys())


def decide(request: Request) -> Outcome:
    desired, stored = request.desired, request.stored
    outcome = Outcome(
        request,
        _merged("catalog", stored.catalogs, desired.catalogs, request.deletes),
        _merged("channel", stored.channels, desired.channels, request.deletes),
        desired.notifications,
    )
    same_catalogs = outcome.catalogs == stored.catalogs
    outcome.new_names = _moves(outcome)
    continued = set()
    for old_name, monitor in stored.monitors.items():
        name = outcome.new_names.get(old_name, old_name)
        continued.add(name)
        if ("monitor", name) in request.deletes:
            outcome.deleted.append(monitor)
            continue
        spec = desired.monitors.get(name)
        manager = request.manager if spec else monitor.managed_by
        same_spec = spec is None or desired.documents[name] == monitor.document
        if same_spec and same_catalogs and (name, manager) == (old_name, monitor.managed_by):
            outcome.unchanged.append(monitor)
            continue
        old_spec = spec if spec and same_spec else monitor.spec
        _alter(outcome, name, monitor, old_spec, spec or old_spec, manager)

    created = sorted(desired.monitors.keys() - continued)
    assigned = folders.assign(created, stored.monitors.values(), request.remembered_folders)
    for name in created:
        after = Placement(desired.monitors[name], outcome.catalogs, assigned[name])
        if _resolves(outcome, name, after):
            outcome.steps.append(creation(name, after, request.manager))
    return outcome


def _alter(
    outcome: Outcome,
    name: str,
    monitor: StoredMonitor,
    old: MonitorSpec,
    new: MonitorSpec,
    manager: Manager,
) -> None:
    before = Placement(old, outcome.request.stored.catalogs, monitor.folder)
    after = Placement(new, outcome.catalogs, monitor.folder)
    if not _resolves(outcome, name, after):
        return
    if step := alteration(name, monitor, before, after, manager):
        outcome.steps.append(step)
    else:
        outcome.unchanged.append(monitor)


def _resolves(outcome: Outcome, name: str, placement: Placement) -> bool:
    try:
        placement.addresses.check_output(outcome.request.specs_dir)
    except BindError as error:
        outcome.object_to(name, str(error), error.field)
        return False
    return True


def _moves(outcome: Outcome) -> dict[str, str]:
    """New names by old. A `moved_from` that is spent, or was copied along, does nothing."""
    desired, stored = outcome.request.desired.monitors, outcome.request.stored.monitors
    former = {
        name: spec.moved_from
        for name, spec in desired.items()
        if spec.moved_from in stored and spec.moved_from and not _stays(outcome, spec.moved_from)
    }
    # A name that is in use must be vacated by another move, as in a chain or a swap.
    while blocked := (former.keys() & stored.keys()) - set(former.values()):
        former = {name: old for name, old in former.items() if name not in blocked}

    claims = Counter(former.values())
    for name, old in former.items():
        if claims[old] > 1:
            message = f"{claims[old]} monitors are moved from '{old}'. Only one can continue it."
            outcome.object_to(name, message, ("moved_from",))
    return {old: name for name, old in former.items() if name != old}


def _stays(outcome: Outcome, name: str) -> bool:
    """Whether a stored monitor is still declared under its name, on its table."""
    if name not in outcome.request.desired.monitors:
        return False
    monitor = outcome.request.stored.monitors[name]
    stored = Placement(monitor.spec, outcome.catalogs, monitor.folder)
    try:
        return outcome.placement(monitor).table == stored.table
    except BindError:
        return False


def _merged(
    kind: Kind, old: Mapping[str, S], new: Mapping[str, S], deletes: frozenset[Key]
) -> dict[str, S]:
    return {name: spec for name, spec in {**old, **new}.items() if (kind, name) not in deletes}


def _resource_changes(kind: Kind, old: Mapping[str, S], new: Mapping[str, S]) -> Iterator[Change]:
    for name in old.keys() - new.keys():
        yield Change(Action.DELETE, kind, name, "it is no longer in the specs")
    for name, spec in new.items():
        fields = differences(old.get(name), spec)
        if name not in old:
            yield Change(Action.CREATE, kind, name, "it is new in the specs", fields)
        elif fields:
            yield Change(Action.UPDATE, kind, name, "its settings changed", fields)


def _deletion(monitor: StoredMonitor) -> Change:
    by_specs = monitor.managed_by is Manager.SPECS
    cause = "it is no longer in the specs" if by_specs else "requested through the API"
    reason = f"{cause}; its metric tables are kept"
    return Change(Action.DELETE, "monitor", monitor.name, reason, file=monitor.source_file)
