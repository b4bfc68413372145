"""Sorts the documents of all files into named declarations, and applies the target's overrides."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from reconciler.loader import bundles, files
from reconciler.loader.merging import displaced_profiles, overlay, overlay_monitor
from reconciler.loader.parsing import parse
from reconciler.model.errors import did_you_mean
from reconciler.model.monitor import MonitorSpec
from reconciler.model.origins import Origin, PlacedDict
from reconciler.model.problems import Problem, ProblemLevel

SECTIONS = (
    "variables",
    "catalogs",
    "channels",
    "notifications",
    "defaults",
    "rule_sets",
    "monitors",
)
# For editors, and for anchors that have no other place to stand.
UNREAD_KEYS = re.compile(r"\$schema|definitions|x-.*")

Layer = defaultdict[str, dict[str, Origin]]
"""Section, then name. The entries of `defaults` and `notifications` are their fields."""


def _new_layer() -> Layer:
    return defaultdict(dict)


@dataclass
class Declarations:
    sections: Layer = field(default_factory=_new_layer)
    targets: defaultdict[str, Layer] = field(default_factory=lambda: defaultdict(_new_layer))
    default_targets: list[str] = field(default_factory=list)
    bundle: dict[str, Any] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    broken_files: set[str] = field(default_factory=set)
    passed_over: set[str] = field(default_factory=set)

    def read(self, directory: Path) -> None:
        file = None
        for file, content in files.read_all(directory):
            if isinstance(content, Problem):
                self._break(file, content)
                continue
            documents, problems = parse(content, file)
            for problem in problems:
                self._break(file, problem)
            for document, place in zip(documents, documents.places, strict=True):
                self._read_document(Origin(*place, (), document))
        if file is None:
            message = f"{directory} holds no *.yaml, *.yml or *.json file."
            self.problems.append(Problem(message, severity=ProblemLevel.WARNING))

    def choose_target(self, asked: str | None) -> str | None:
        """Reports a name that the specs do not have, and returns it all the same."""
        if asked and asked not in self.targets:
            known = f"They have {', '.join(self.targets) or 'none'}."
            message = f"The specs have no target '{asked}'. {known}"
            self._break(files.WHOLE_DIRECTORY, Problem(message + did_you_mean(asked, self.targets)))
        elif not asked and len(self.default_targets) > 1:
            message = f"Only one target can be the default: {', '.join(self.default_targets)}."
            self._break(files.WHOLE_DIRECTORY, Problem(message))
        # Databricks takes a bundle's only target to be its default.
        only = list(self.targets) if self.bundle and len(self.targets) == 1 else []
        return asked or next(iter(self.default_targets or only), None)

    def apply_target(self, target: str) -> None:
        layer = self.targets[target]
        for kind in displaced_profiles({name: it.value for name, it in layer["defaults"].items()}):
            self.sections["defaults"].pop(kind, None)
        for section, overrides in layer.items():
            for name, top in overrides.items():
                base = self.sections[section].get(name)
                self.sections[section][name] = _override(section, base, top) if base else top

    def _read_document(self, document: Origin) -> None:
        for key, part in self._entries(document):
            if key == "targets":
                for name, target in self._entries(part):
                    self._read_target(name, target)
            elif key in bundles.TOP_LEVEL_KEYS:
                self.passed_over.add(key)
                if key == "bundle" and isinstance(part.value, dict):
                    self.bundle.update(part.value)
            elif not UNREAD_KEYS.fullmatch(key):
                self._read_section(key, part, self.sections, also_known="targets")

    def _read_target(self, name: str, target: Origin) -> None:
        layer = self.targets[name]
        for key, part in self._entries(target):
            if key == "default" and not isinstance(part.value, dict):
                is_default = str(part.value).lower() in ("true", "yes", "on")
                if is_default and name not in self.default_targets:
                    self.default_targets.append(name)
            elif key in bundles.TARGET_KEYS:
                self.passed_over.add(key)
            else:
                self._read_section(key, part, layer, also_known="resources")

    def _read_section(self, key: str, part: Origin, layer: Layer, also_known: str) -> None:
        if key in SECTIONS:
            self._declare(part, layer[key])
        elif key == "resources":
            self._read_resources(part, layer)
        else:
            if key in MonitorSpec.model_fields:
                hint = " It is a field of a monitor, so it goes under 'monitors:' and a name."
            else:
                hint = did_you_mean(key, (*SECTIONS, also_known))
            hint = hint or f" Expected one of {', '.join((*SECTIONS, also_known))}."
            self._break(part.file, part.problem(f"Unknown key.{hint}"))

    def _read_resources(self, resources: Origin, layer: Layer) -> None:
        for kind, part in self._entries(resources):
            if kind == bundles.MONITOR_RESOURCE:
                self._declare(part, layer["monitors"])
            elif kind == "monitors" or get_close_matches(kind, [bundles.MONITOR_RESOURCE], 1, 0.8):
                message = f"Monitors are read from resources.{bundles.MONITOR_RESOURCE} only."
                self._break(part.file, part.problem(message))
            else:
                self.passed_over.add(kind)

    def _declare(self, section: Origin, declared: dict[str, Origin]) -> None:
        for name, origin in self._entries(section):
            if first := declared.get(name):
                message = f"'{name}' is already declared in {first.file}:{first.line}."
                self.problems.append(origin.problem(message))
                declared[name] = replace(first, is_contested=True)
            else:
                declared[name] = origin

    def _entries(self, parent: Origin) -> Iterator[tuple[str, Origin]]:
        if isinstance(parent.value, PlacedDict):
            for key, value in parent.value.items():
                yield key, Origin(*parent.value.places[key], (*parent.path, key), value)
        elif parent.value is not None:
            found = "a list" if isinstance(parent.value, list) else "text"
            message = f"Expected a mapping with 'name: value' entries, not {found}."
            if isinstance(parent.value, str) and ":" in parent.value:
                message += " Is there a plain space after each colon?"
            self._break(parent.file, parent.problem(message))

    def _break(self, file: str, problem: Problem) -> None:
        self.broken_files.add(file)
        self.problems.append(problem)


def _override(section: str, base: Origin, top: Origin) -> Origin:
    if section == "monitors":
        value = overlay_monitor(base.value, top.value)
    elif section == "defaults":
        value = overlay(base.value, top.value, levels=1)
    elif section in ("catalogs", "channels"):
        value = overlay(base.value, top.value)
    else:
        value = top.value
    if value is None and section in ("monitors", "catalogs", "channels"):
        value = base.value
    return replace(
        top if value is top.value else base,
        value=value,
        fed_by=frozenset((top.file,)),
        is_contested=base.is_contested or top.is_contested,
    )
