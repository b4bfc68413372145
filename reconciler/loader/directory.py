"""Loads a specs directory: read, apply the target, fill in variables, validate, cross-check."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from reconciler.loader import bundles
from reconciler.loader.allowance import Allowance
from reconciler.loader.declarations import Declarations
from reconciler.loader.drafts import ANY_KEY, Draft, as_one
from reconciler.loader.files import WHOLE_DIRECTORY
from reconciler.loader.merging import joined, overlay_monitor
from reconciler.loader.references import Group, check_address
from reconciler.loader.variables import Variables
from reconciler.model import collisions
from reconciler.model.addresses import resolve_monitor, resolve_schema, resolve_table
from reconciler.model.base import Many, Spec, check_name
from reconciler.model.catalogs import CatalogSpec
from reconciler.model.desired import Desired, Key, Kind
from reconciler.model.errors import BindError, did_you_mean
from reconciler.model.monitor import MonitorSpec
from reconciler.model.notifications import ChannelSpec, SpecNotifications
from reconciler.model.origins import Origin, PlacedDict
from reconciler.model.problems import Problem, SpecError
from reconciler.model.rules import RuleSpec

T = TypeVar("T")


class _RuleSet(Spec):
    rules: Many[RuleSpec] = ()


def load(
    specs_dir: str | Path, target: str | None = None, variables: Mapping[str, str] | None = None
) -> Desired:
    """Never raises for bad specs: the result holds what is valid, and a problem for the rest.

    `variables` win over `RECONCILER_VAR_*`, which win over the target's and the files' values.
    """
    declarations = Declarations()
    declarations.read(Path(specs_dir))
    if WHOLE_DIRECTORY not in declarations.broken_files:
        target = declarations.choose_target(target)
    if WHOLE_DIRECTORY not in declarations.broken_files:
        if target:
            declarations.apply_target(target)
        allowance = Allowance()
        filler = Variables(declarations, target, variables or {}, allowance)
        try:
            assembly = _Assembly(declarations, filler, allowance)
            return assembly.desired(Path(specs_dir).absolute(), target)
        except SpecError as too_large:
            declarations.problems += too_large.problems
    broken = frozenset((*declarations.broken_files, WHOLE_DIRECTORY))
    return Desired(target=target, problems=tuple(declarations.problems), broken_files=broken)


class _Assembly:
    """Builds each kind of thing after the kinds that it may refer to."""

    def __init__(
        self, declarations: Declarations, variables: Variables, allowance: Allowance
    ) -> None:
        self._allowance = allowance
        self._declarations = declarations
        self._variables = variables
        self._problems: list[Problem] = []
        # Monitors repeat each other's rules, and rules are most of the work.
        self._known_rules: dict[str, RuleSpec] = {}
        self._defaults = as_one("defaults", declarations.sections["defaults"])
        self._catalogs = self._build("catalogs", "catalog", self._catalog)
        self._channels = self._build("channels", "channel", self._channel)
        self._rule_sets = self._build("rule_sets", "rule set", self._rule_set)
        self._monitors = self._build("monitors", "monitor", self._monitor)

    def desired(self, specs_dir: Path, target: str | None) -> Desired:
        self._drop_colliding(specs_dir)
        notifications = self._notifications()
        problems = sorted(self._problems, key=lambda problem: (problem.file, problem.line))
        problems += self._variables.unknown_overrides()
        if self._declarations.passed_over:
            problems.append(bundles.note(self._declarations.passed_over))
        return Desired(
            monitors=self._monitors.specs,
            catalogs=self._catalogs.specs,
            channels=self._channels.specs,
            notifications=notifications or SpecNotifications.model_construct(),
            target=target,
            # What kept a file from being read comes first: it may be the cause of the rest.
            problems=tuple(dict.fromkeys(self._declarations.problems + problems)),
            origins=_origins("monitor", self._monitors)
            | _origins("catalog", self._catalogs)
            | _origins("channel", self._channels),
            broken_files=frozenset(self._declarations.broken_files),
        )

    def _build(self, section: str, label: str, build: Callable[[Draft], T | None]) -> Group[T]:
        group = Group[T](label)
        declared = self._declarations.sections[section]
        folded: dict[str, str] = {}
        for name in sorted(declared):
            draft = Draft(declared[name], self._problems)
            try:
                check_name(name)
            except ValueError as error:
                draft.refuse(str(error))
            if (twin := folded.setdefault(name.lower(), name)) != name:
                where = f"{declared[twin].file}:{declared[twin].line}"
                draft.refuse(f"This name differs only in case from '{twin}' in {where}.")
                group.specs.pop(twin, None)
            spec = build(draft)
            group.origins[name] = origin = draft.origin
            if spec is not None and draft.is_sound and self._is_intact(origin):
                group.specs[name] = spec
        return group

    def _is_intact(self, origin: Origin) -> bool:
        return self._declarations.broken_files.isdisjoint((origin.file, *origin.fed_by))

    def _catalog(self, draft: Draft) -> CatalogSpec | None:
        draft.fill(self._variables)
        return draft.validate(CatalogSpec)

    def _channel(self, draft: Draft) -> ChannelSpec | None:
        if isinstance(draft.value, str):
            draft.nest("url")
        draft.fill(self._variables)
        return draft.validate(ChannelSpec)

    def _rule_set(self, draft: Draft) -> _RuleSet | None:
        draft.nest("rules")
        draft.fill(self._variables)
        self._check_rule_references(draft)
        rule_set = draft.validate(_RuleSet)
        _warn_about_rules(draft, rule_set.rules if rule_set else ())
        return rule_set

    def _monitor(self, draft: Draft) -> MonitorSpec | None:
        if not isinstance(draft.value, PlacedDict):
            draft.refuse("Expected the monitor's fields, starting with table_name.")
            return None
        if self._is_stray_override(draft):
            return None
        if self._defaults:
            draft.inherit(self._defaults, overlay_monitor(self._defaults.value, draft.value))
        passed_over = self._declarations.passed_over
        draft.value = bundles.adapt_monitor(draft.value, passed_over)
        passed_over.update(draft.fill(self._variables, optional=("assets_dir",)))

        check_address(draft, ("table_name",), resolve_table, self._catalogs)
        check_address(draft, ("baseline_table_name",), resolve_table, self._catalogs)
        check_address(draft, ("output_schema_name",), resolve_schema, self._catalogs)
        self._check_channels(draft, "notifications", ANY_KEY, "channels")
        self._check_rule_references(draft)
        return self._validate_with_rule_sets(draft)

    def _is_stray_override(self, draft: Draft) -> bool:
        """A target may declare a monitor of its own, but one with no table is a misspelling."""
        *within, name = draft.origin.path
        if within[0] != "targets" or "table_name" in draft.value:
            return False
        if self._declarations.broken_files:  # One of them may well declare it.
            return True
        hint = did_you_mean(str(name), self._declarations.sections["monitors"].keys() - {name})
        draft.refuse(f"There is no monitor '{name}' to override.{hint}")
        return True

    def _validate_with_rule_sets(self, draft: Draft) -> MonitorSpec | None:
        """Rules from sets follow the monitor's own, whose positions so stay as written."""
        sets, is_whole = self._take_rule_sets(draft)
        shared = [rule for name in sets for rule in self._rule_sets.specs[name].rules]
        written = [(repr(rule), rule) for rule in joined("rules", draft.value)]
        own = [self._known_rules.get(text, rule) for text, rule in written]
        spec = draft.validate(MonitorSpec, rules=[*own, *shared], is_whole=is_whole)
        if spec:
            self._known_rules.update(zip((text for text, _ in written), spec.rules, strict=False))
            _warn_about_rules(draft, spec.rules[: len(own)])
        if sets:
            # So that a plan can name the file and line of a shared rule that does not bind.
            origins = (self._rule_sets.origins[name] for name in sets)
            rules = joined("rules", draft.value, *(origin.value for origin in origins))
            draft.value.put("rules", rules, draft.value.places["rule_sets"])
        return spec

    def _take_rule_sets(self, draft: Draft) -> tuple[list[str], bool]:
        """Remove the field. Returns the sound sets that it named, and whether those are all."""
        named = {name: at for at, name in draft.texts("rule_sets")}
        sound = [name for name, at in named.items() if self._rule_sets.look_up(draft, at, name)]
        for name in sound:
            draft.depend_on(self._rule_sets.origins[name])
            self._allowance.spend(self._rule_sets.specs[name].rules, draft.origin)
        if not all(isinstance(name, str) and name for name in joined("rule_sets", draft.value)):
            draft.refuse("Expected the names of rule sets.", ("rule_sets",))
        draft.value.pop("rule_sets", None)
        return sound, len(sound) == len(named)

    def _check_rule_references(self, draft: Draft) -> None:
        self._check_channels(draft, "rules", "notify")
        check_address(draft, ("rules", "references"), resolve_table, self._catalogs)
        check_address(draft, ("rules", "references", "table_name"), resolve_table, self._catalogs)

    def _check_channels(self, draft: Draft, *pattern: str) -> None:
        for at, name in draft.texts(*pattern):
            self._channels.look_up(draft, at, name)

    def _notifications(self) -> SpecNotifications | None:
        origin = as_one("notifications", self._declarations.sections["notifications"])
        if not origin:
            return None
        draft = Draft(origin, self._problems)
        draft.fill(self._variables)
        self._check_channels(draft, ANY_KEY, "channels")
        notifications = draft.validate(SpecNotifications)
        return notifications if draft.is_sound and self._is_intact(draft.origin) else None

    def _drop_colliding(self, specs_dir: Path) -> None:
        specs, origins = self._monitors.specs, self._monitors.origins
        addresses = {}
        for name, spec in list(specs.items()):
            try:
                resolved = resolve_monitor(spec, self._catalogs.specs)
                resolved.check_output(specs_dir)
                addresses[name] = resolved
            except BindError as error:
                self._problems.append(origins[name].problem(str(error), error.field))
                del specs[name]
        for collision in collisions.find(addresses, specs_dir):
            other = origins[collision.other]
            message = collision.describe(f"{other.file}:{other.line}")
            self._problems.append(origins[collision.name].problem(message))
            specs.pop(collision.name, None)
            specs.pop(collision.other, None)


def _origins(kind: Kind, group: Group[T]) -> dict[Key, Origin]:
    return {(kind, name): group.origins[name] for name in group.specs}


def _warn_about_rules(draft: Draft, rules: tuple[RuleSpec, ...]) -> None:
    for index, rule in enumerate(rules):
        for field, message in rule.warnings():
            draft.warn(message, ("rules", index, field))
