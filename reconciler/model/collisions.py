"""Monitors that would get in each other's way."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from reconciler.model.addresses import MonitorAddresses


@dataclass(frozen=True)
class Collision:
    name: str
    other: str
    same_table: bool
    """If not, they would write the same metric tables."""

    @property
    def field(self) -> str:
        return "table_name" if self.same_table else "output_schema_name"

    def describe(self, other_is_in: str) -> str:
        other = f"'{self.other}' ({other_is_in})"
        if self.same_table:
            return f"Monitor {other} is on the same table. A table has one monitor."
        return f"Monitor {other} writes the same metric tables. Give one another output_prefix."


def find(monitors: Mapping[str, MonitorAddresses], specs_dir: str | Path) -> Iterator[Collision]:
    """Each monitor that collides with an earlier one."""
    by_table: dict[str, str] = {}
    by_output: dict[tuple[str | None, str], str] = {}
    for name, addresses in monitors.items():
        # Some file systems ignore case, as Delta's own names do.
        output: tuple[str | None, str] = (None, f"{name}/{addresses.prefix}".lower())
        if addresses.output:
            output = (addresses.output.absolute(specs_dir), addresses.prefix.lower())
        if (other := by_table.setdefault(addresses.table.absolute(specs_dir), name)) != name:
            yield Collision(name, other, same_table=True)
        elif (other := by_output.setdefault(output, name)) != name:
            yield Collision(name, other, same_table=False)
