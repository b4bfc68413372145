"""What happens to one monitor, and why."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from reconciler.model.desired import document_of
from reconciler.model.rules import RuleSpec
from reconciler.planning.fields import differences
from reconciler.planning.placement import Placement
from reconciler.planning.plan import Action, Change, FieldChange
from reconciler.planning.stored import Manager, StoredMonitor


@dataclass(frozen=True)
class Step:
    """A monitor that is created, or that stays and changes."""

    change: Change
    after: Placement
    manager: Manager
    stored: StoredMonitor | None = None
    before: Placement | None = None

    @property
    def name(self) -> str:
        return self.change.name

    @property
    def has_new_table(self) -> bool:
        return self.before is None or self.before.table != self.after.table

    @property
    def has_new_baseline(self) -> bool:
        return self.before is None or self.before.baseline != self.after.baseline

    @property
    def has_new_output(self) -> bool:
        return self.before is None or self.before.output != self.after.output

    @property
    def former_rules(self) -> dict[str, RuleSpec]:
        """By name, as they are applied. On another table, every rule starts anew."""
        if self.before is None or self.has_new_table:
            return {}
        return {rule.name: rule for rule in self.before.spec.rules}

    @property
    def changed_rules(self) -> list[RuleSpec]:
        """Those that are new or edited."""
        former = self.former_rules
        return [rule for rule in self.after.spec.rules if former.get(rule.name) != rule]

    @property
    def carries_history(self) -> bool:
        """Whether the metric tables must be copied to a new place."""
        if self.before is None or not self.has_new_output:
            return False
        # Tables that are named after another source table hold that table's history.
        same_prefix = self.before.addresses.prefix == self.after.addresses.prefix
        return same_prefix or not self.has_new_table

    @property
    def catalog_names(self) -> set[str]:
        """Those that it goes through, before or after."""
        sides = [side.addresses for side in (self.before, self.after) if side]
        addresses = [it for side in sides for it in (side.table, side.baseline, side.output)]
        return {address.catalog for address in addresses if address and address.catalog}

    @cached_property
    def document(self) -> str:
        return document_of(self.after.spec)


def creation(name: str, after: Placement, manager: Manager) -> Step:
    reason = "it is new in the specs" if manager is Manager.SPECS else "requested through the API"
    change = Change(Action.CREATE, "monitor", name, reason, differences(None, after.spec))
    return Step(change, after, manager)


def alteration(
    name: str, stored: StoredMonitor, before: Placement, after: Placement, manager: Manager
) -> Step | None:
    """None if nothing about the monitor changes."""
    fields = _changed_fields(before, after)
    moved_from = stored.name if stored.name != name else None
    adopted = stored.managed_by is not manager
    if not (fields or moved_from or adopted):
        return None

    causes = dict.fromkeys(_root(field.field) for field in fields if field.forces_replace)
    reasons = []
    if moved_from:
        reasons.append(f"it was named {moved_from}")
    if adopted:
        reasons.append("the specs adopt it from the API")
        fields.append(FieldChange("managed_by", stored.managed_by, manager))
    if causes:
        action = Action.REPLACE
        reasons.append(f"{', '.join(causes)} changed, so its metrics are recomputed")
    else:
        action = Action.MOVE if moved_from else Action.UPDATE
        reasons.append("its history is kept" if moved_from else "its metrics stay valid")

    change = Change(action, "monitor", name, "; ".join(reasons), tuple(fields), moved_from)
    step = Step(change, after, manager, stored, before)
    if not step.has_new_output:
        return step
    note = (
        f"Its history is copied from {before.output} to {after.output}. The old tables stay."
        if step.carries_history
        else f"The former table's metrics stay at {before.output}."
    )
    return replace(step, change=replace(change, notes=(note,)))


def _changed_fields(before: Placement, after: Placement) -> list[FieldChange]:
    fields = list(differences(before.spec, after.spec)) if before.spec is not after.spec else []
    written = {field.field for field in fields}
    old, new = before.spec.metric_settings(), after.spec.metric_settings()
    forcing = {name for name in old if old[name] != new[name]}

    # A catalog can send a name elsewhere, and a new name can lead to the same place.
    for place, field_name in (("table", "table_name"), ("baseline", "baseline_table_name")):
        if getattr(before, place) != getattr(after, place):
            label = field_name if field_name in written else f"{place}_location"
            forcing.add(label)
            if label not in written:
                fields.append(FieldChange(label, getattr(before, place), getattr(after, place)))
    if before.output != after.output and not written & {"output_schema_name", "output_prefix"}:
        fields.append(FieldChange("output_location", before.output, after.output))

    return [
        replace(field, forces_replace=True)
        if _root(field.field) in forcing and not field.field.endswith(".judge_after")
        else field
        for field in fields
    ]


def _root(field: str) -> str:
    return re.split(r"[.\[]", field)[0]
