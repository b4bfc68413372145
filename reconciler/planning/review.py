"""Whether an outcome is allowed, and what about it deserves a warning. No table is opened."""

from collections.abc import Iterator, Mapping

from reconciler.model import collisions, paths
from reconciler.model.errors import did_you_mean
from reconciler.model.monitor import MonitorSpec
from reconciler.model.problems import FieldPath, Problem, ProblemLevel
from reconciler.planning.placement import Placement
from reconciler.planning.planner import Objection, Outcome
from reconciler.planning.stored import Manager, StoredMonitor

# Deleting up to this many monitors is routine, unless they are all that there is.
FEW_DELETES = 3


def raise_objections(outcome: Outcome) -> None:
    """Add to `outcome.objections` whatever forbids it."""
    _protect(outcome)
    _check_adoptions(outcome)
    _check_outputs(outcome)
    _check_channels(outcome)
    if any(it.has_new_table or it.has_new_baseline or it.has_new_output for it in outcome.steps):
        staying = {it.name: outcome.placement(it) for it in outcome.unchanged}
        _check_collisions(outcome, staying)
        _check_enclosures(outcome, staying)


def mass_delete(outcome: Outcome) -> str | None:
    """What makes the deletes look like an accident, if anything does."""
    monitors = outcome.request.stored.monitors.values()
    total = sum(monitor.managed_by is Manager.SPECS for monitor in monitors)
    deleted = sum(monitor.managed_by is Manager.SPECS for monitor in outcome.deleted)
    if deleted and deleted == total:
        extent = "the only monitor" if total == 1 else f"all {total} monitors"
    elif deleted > max(FEW_DELETES, total / 2):
        extent = f"{deleted} of {total} monitors"
    else:
        return None
    return f"This deletes {extent} in the specs. If you mean it, apply with --allow-mass-delete."


def warnings(outcome: Outcome) -> Iterator[Problem]:
    def warning(name: str, message: str, field: FieldPath = ()) -> Problem:
        return outcome.request.problem(("monitor", name), message, field, ProblemLevel.WARNING)

    vacated = {
        Placement(monitor.spec, outcome.request.stored.catalogs, monitor.folder).table: monitor.name
        for monitor in outcome.deleted
    }
    for step in outcome.steps:
        spec = step.after.spec
        if not spec.notifications.on_alert and any(not rule.notify for rule in spec.rules):
            message = (
                "Its alerts have nowhere to go. Set notifications.on_alert, or a rule's notify."
            )
            yield warning(step.name, message, ("rules",))
        if step.stored is None and (former := vacated.get(step.after.table)):
            yield warning(
                step.name,
                f"'{former}', on the same table, is deleted. If this is a rename, add "
                f"'moved_from: {former}' to keep its history.",
            )


def _protect(outcome: Outcome) -> None:
    for monitor in outcome.deleted:
        if monitor.spec.prevent_destroy:
            message = (
                f"Monitor '{monitor.name}' has prevent_destroy, so it cannot be deleted. "
                "Apply it with 'prevent_destroy: false' first, and remove it afterwards."
            )
            problem = Problem(message, monitor.source_file)
            outcome.objections.append(Objection(problem, (("monitor", monitor.name),)))


def _check_adoptions(outcome: Outcome) -> None:
    for step in outcome.steps:
        if step.stored and step.stored.managed_by is not step.manager and step.has_new_table:
            message = (
                f"'{step.stored.name}' was made through the API, on another table. "
                "Choose another name or, to adopt it, name the same table."
            )
            outcome.object_to(step.name, message, ("table_name",))


def _check_outputs(outcome: Outcome) -> None:
    for step in outcome.steps:
        if outcome.request.shared_state and step.after.addresses.output is None:
            message = (
                "With a PostgreSQL state this is required, since machines do not share a home. "
                "Set it here or under 'defaults'."
            )
            outcome.object_to(step.name, message, ("output_schema_name",))


def _check_channels(outcome: Outcome) -> None:
    """The loader has checked the specs. This is for monitors that they do not, or not yet, hold."""
    stored, desired = outcome.request.stored, outcome.request.desired
    for step in outcome.steps:
        for channel in sorted(_channels_of(step.after.spec) - outcome.channels.keys()):
            if channel not in stored.channels:
                hint = did_you_mean(channel, outcome.channels)
                outcome.object_to(step.name, f"There is no channel '{channel}'.{hint}")

    dropped = stored.channels.keys() - outcome.channels.keys()
    if not dropped:
        return
    users = {step.name: step.after.spec for step in outcome.steps}
    users |= {it.name: it.spec for it in outcome.unchanged if it.name not in desired.monitors}
    for name, spec in users.items():
        for channel in sorted(_channels_of(spec) & dropped):
            problem = Problem(f"Channel '{channel}' cannot be deleted: monitor '{name}' uses it.")
            outcome.objections.append(Objection(problem, (("channel", channel),)))


def _channels_of(spec: MonitorSpec) -> set[str]:
    channels = {name for _, whom in spec.notifications.events() for name in whom.channels}
    return channels.union(*(rule.notify for rule in spec.rules))


def _check_collisions(outcome: Outcome, staying: Mapping[str, Placement]) -> None:
    """Again, the loader sees only the specs: not API monitors, nor those whose delete is held."""
    newcomers = {step.name for step in outcome.steps if step.has_new_table or step.has_new_output}
    # Those that stay come first, so that the newcomer is the one to be blamed.
    addresses = {name: placement.addresses for name, placement in staying.items()}
    for step in sorted(outcome.steps, key=lambda step: step.name in newcomers):
        addresses[step.name] = step.after.addresses

    for collision in collisions.find(addresses, outcome.request.specs_dir):
        if collision.name not in newcomers:
            continue
        rival = outcome.request.stored.monitors.get(collision.other)
        message = collision.describe(_whereabouts(rival))
        if rival and rival.managed_by is Manager.API and outcome.request.manager is Manager.SPECS:
            message += f" To adopt it, use its name or add 'moved_from: {rival.name}'."
        passing = ("monitor", collision.other) in outcome.request.held
        outcome.object_to(collision.name, message, (collision.field,), passing)


def _check_enclosures(outcome: Outcome, staying: Mapping[str, Placement]) -> None:
    """No output may come to lie inside a table that is read. What was applied already stays."""
    request, steps = outcome.request, {step.name: step for step in outcome.steps}
    placements = {**staying, **{name: step.after for name, step in steps.items()}}
    # By place, with one reader of each, since many monitors may share a baseline.
    tables: dict[str, tuple[str, str]] = {}
    new_tables: dict[str, tuple[str, str]] = {}
    for name, placement in placements.items():
        step, addresses = steps.get(name), placement.addresses
        for field, address, is_new in (
            ("table_name", addresses.table, step and step.has_new_table),
            ("baseline_table_name", addresses.baseline, step and step.has_new_baseline),
        ):
            if address:
                path = address.absolute(request.specs_dir)
                (new_tables if is_new else tables).setdefault(path, (name, field))
    tables = new_tables | tables

    for name, placement in placements.items():
        given, is_new = placement.addresses.output, name in steps and steps[name].has_new_output
        output = (
            given.absolute(request.specs_dir) if given else placement.default_output(request.home)
        )
        readers = tables if is_new else new_tables
        if table := next((it for it in paths.enclosing(output) if it in readers), None):
            reader, field = readers[table]
            message = (
                f"The output of '{name}' ({output}) is inside the {field} of '{reader}' ({table}), "
                "where a VACUUM would delete the metrics. Choose an output_schema_name outside it."
            )
            blamed, field = (name, "output_schema_name") if is_new else (reader, field)
            outcome.object_to(blamed, message, (field,))


def _whereabouts(monitor: StoredMonitor | None) -> str:
    if monitor is None:
        return "new"
    return monitor.source_file or "made through the API"
