"""Work on the spec files alone. Nothing here opens the state."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from reconciler.app.workspace import Workspace
from reconciler.model.problems import Problem

if TYPE_CHECKING:
    from reconciler.app.first_spec import FirstSpec


@dataclass(frozen=True)
class Validation:
    valid: bool
    target: str | None
    monitors: list[str]
    catalogs: list[str]
    channels: list[str]
    problems: list[Problem]


class SpecOperations(Workspace):
    def validate(self) -> Validation:
        """Check the spec files, without opening a table or resolving a secret."""
        from reconciler.loader.directory import load

        desired = load(self.specs, self.target, self.variables)
        return Validation(
            valid=not desired.errors,
            target=desired.target,
            monitors=list(desired.monitors),
            catalogs=list(desired.catalogs),
            channels=list(desired.channels),
            problems=list(desired.problems),
        )

    def schema(self) -> dict[str, Any]:
        """The JSON Schema of a spec file."""
        from reconciler.loader.schema import json_schema

        return json_schema()

    def init(self, table: str, name: str | None = None, dry_run: bool = False) -> "FirstSpec":
        """Write `<specs>/<name>.yaml` for a table, from its schema. No file is overwritten.

        A relative path to the table starts from the working directory.
        """
        from reconciler.app import first_spec

        spec = first_spec.draft(self, table, name)
        if not dry_run:
            spec.save()
        return spec
