"""A first spec for a table: its name, its file and its text. The fields come from `guessing`."""

import os
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from reconciler.app import guessing
from reconciler.app.locations import Locator
from reconciler.app.workspace import Workspace
from reconciler.lake.snapshot import Snapshot, open_snapshot
from reconciler.loader.directory import load
from reconciler.loader.dump import to_yaml
from reconciler.model import paths
from reconciler.model.addresses import Address, name_parts, resolve_table
from reconciler.model.base import check_name
from reconciler.model.desired import Desired
from reconciler.model.errors import ConflictError, ReconcilerError


@dataclass(frozen=True)
class FirstSpec:
    name: str
    file: Path
    text: str

    def save(self) -> None:
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with self.file.open("x", encoding="utf-8") as file:
                file.write(self.text)
        except FileExistsError:
            raise ConflictError(f"{self.file} exists. Choose another --name.") from None
        except OSError as error:
            raise ReconcilerError(f"Cannot write {self.file}: {error.strerror}.") from None


@dataclass(frozen=True)
class Subject:
    """A table that was named on the command line, and the specs around it."""

    table_name: str
    address: Address
    desired: Desired
    locator: Locator

    @classmethod
    def find(cls, workspace: Workspace, table: str) -> Self:
        desired = load(workspace.specs, workspace.target, workspace.variables)
        table_name = _as_written_in_specs(table, workspace.specs)
        try:
            address = resolve_table(table_name, desired.catalogs)
        except ReconcilerError:
            if workspace.specs.exists():
                desired.raise_for_errors()  # Its catalog may be among what is broken.
            raise
        locator = Locator(desired.catalogs, workspace.specs, workspace.home)
        return cls(table_name, address, desired, locator)

    @property
    def default_name(self) -> str:
        return re.sub(r"\W+", "_", self.address.name).strip("_")[:128] or "table"

    @property
    def monitor(self) -> str | None:
        """The name of the monitor that the specs already have on it."""
        catalogs, path = self.desired.catalogs, self.locator.path
        for name, spec in self.desired.monitors.items():
            if path(resolve_table(spec.table_name, catalogs)) == path(self.address):
                return name
        return None

    def file_of(self, monitor: str) -> str:
        return self.desired.origins["monitor", monitor].file

    def open(self) -> Snapshot:
        return open_snapshot(self.locator.address(self.address))


def draft(workspace: Workspace, table: str, name: str | None) -> FirstSpec:
    subject = Subject.find(workspace, table)
    try:
        name = check_name(name or subject.default_name)
    except ValueError as error:
        raise ReconcilerError(str(error)) from None
    _refuse_a_second(subject, name)

    text = to_yaml({"monitors": {name: {"table_name": subject.table_name}}})
    for comment, fields in guessing.blocks(subject.open()):
        text += "\n" + textwrap.indent(f"# {comment}\n{to_yaml(fields)}", "    ")
    return FirstSpec(name, workspace.specs / f"{name}.yaml", text)


def _as_written_in_specs(table: str, specs: Path) -> str:
    """On the command line a path starts from the working directory, in a spec from `specs`."""
    if name_parts(table) and not os.path.isdir(table):  # noqa: PTH112
        return table
    try:
        path = paths.normalise(table)
    except ValueError as error:
        raise ReconcilerError(str(error)) from None
    if paths.is_uri(path) or path.startswith(("/", "~")):
        return path
    relative = os.path.relpath(path, specs)
    return relative if "/" in relative else f"./{relative}"


def _refuse_a_second(subject: Subject, name: str) -> None:
    if other := subject.monitor:
        file = subject.file_of(other)
        raise ConflictError(f"This table already has the monitor '{other}', in {file}.")
    for other in subject.desired.monitors:
        if other.lower() == name.lower():
            file = subject.file_of(other)
            raise ConflictError(f"{file} has a monitor '{other}'. Choose another --name.")
