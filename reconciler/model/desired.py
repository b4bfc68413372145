"""What the specs directory asks for: everything in it that is valid, and what is not."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal, Self, TypeVar

from reconciler.model.catalogs import CatalogSpec
from reconciler.model.monitor import MonitorSpec
from reconciler.model.notifications import ChannelSpec, SpecNotifications
from reconciler.model.origins import Origin
from reconciler.model.problems import Problem, ProblemLevel, SpecError

Kind = Literal["monitor", "catalog", "channel"]
Key = tuple[Kind, str]
T = TypeVar("T")


@dataclass(frozen=True)
class Desired:
    """With errors, something may be absent only because it is broken: delete nothing then."""

    monitors: Mapping[str, MonitorSpec] = field(default_factory=dict)
    catalogs: Mapping[str, CatalogSpec] = field(default_factory=dict)
    channels: Mapping[str, ChannelSpec] = field(default_factory=dict)
    notifications: SpecNotifications = field(default_factory=SpecNotifications.model_construct)
    target: str | None = None
    problems: tuple[Problem, ...] = ()
    origins: Mapping[Key, Origin] = field(default_factory=dict)
    broken_files: frozenset[str] = frozenset()
    """Files and folders that could not be read whole, so that nobody knows what they hold."""

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity is ProblemLevel.ERROR]

    def raise_for_errors(self) -> None:
        if self.errors:
            raise SpecError(self.problems)

    @cached_property
    def documents(self) -> dict[str, str]:
        return {name: document_of(spec) for name, spec in self.monitors.items()}

    def digest(self) -> str:
        """Changes with what the specs mean, not with their layout."""
        moves = {name: spec.moved_from for name, spec in self.monitors.items()}
        others = [
            {name: spec.model_dump_json() for name, spec in group.items()}
            for group in (self.catalogs, self.channels)
        ]
        specs = [self.documents, moves, others]
        text = json.dumps([self.target, self.notifications.canonical(), specs], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def without_doubtful(self, fed_by: Mapping[Key, Collection[str]]) -> Self:
        """Leave out what looks valid only because a broken file no longer feeds it.

        `fed_by` has the `Origin.fed_by` of everything stored, as of its last good load. While any
        of those files is broken, new things wait too, since its defaults may be meant for them.
        """
        if not self.broken_files:
            return self
        starved = {key for key, files in fed_by.items() if any(map(self._is_broken, files))}
        if not starved:
            return self

        def sound(kind: Kind, specs: Mapping[str, T]) -> dict[str, T]:
            trusted = {name for of, name in fed_by.keys() - starved if of == kind}
            return {name: spec for name, spec in specs.items() if name in trusted}

        return replace(
            self,
            monitors=sound("monitor", self.monitors),
            catalogs=sound("catalog", self.catalogs),
            channels=sound("channel", self.channels),
        )

    def _is_broken(self, file: str) -> bool:
        return any(PurePosixPath(file).is_relative_to(broken) for broken in self.broken_files)


def document_of(spec: MonitorSpec) -> str:
    # `moved_from` is an instruction, not a setting: taking it out afterwards changes nothing.
    return spec.model_dump_json(exclude={"moved_from"})
