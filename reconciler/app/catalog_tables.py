"""Monitors as Databricks addresses them: by their table's name, in any case, or by its id."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from uuid import UUID, uuid5

from pydantic_core import from_json

from reconciler.app.access import Access
from reconciler.app.confinement import SCHEMA, TABLE, catalog_name
from reconciler.app.locations import Locator
from reconciler.app.managed import AlreadyExistsError
from reconciler.model.access import Role
from reconciler.model.addresses import name_parts, resolve_schema, resolve_table
from reconciler.model.errors import BindError, NotFoundError
from reconciler.model.monitor import MonitorSpec
from reconciler.planning.stored import StoredMonitor
from reconciler.store import monitors, object_ids

# Scripts keep ids, so this must never change.
_NAMESPACE = UUID("6f1d0c52-8a47-4b0e-9d35-2c7be4a91f63")
_OUR_IDS = "Ids are not those of Databricks: ask tables.get and schemas.get, with an admin token."


def id_of(name: str) -> str:
    """Of a table or a schema."""
    return str(uuid5(_NAMESPACE, _folded(name)))


class CatalogTables:
    """For one request. Monitors that name their table by a path are not among these."""

    def __init__(self, access: Access) -> None:
        self.access = access
        self._database = access.reconciler.database

    @cached_property
    def locator(self) -> Locator:
        return Locator.stored(self.access.reconciler)

    def monitors(self) -> list[StoredMonitor]:
        return list(filter(self.access.sees, self._by_table.values()))

    def monitor(self, table: str) -> StoredMonitor:
        """A limited caller does not learn whether a table beyond its limits has one."""
        if found := self._visible(table):
            return found
        raise NotFoundError(f"Cannot find Monitor for table '{table}'.")

    def create(self, table: str, build: Callable[[str], MonitorSpec]) -> StoredMonitor:
        """`build` gets the table's name as storage spells it. The monitor is named after it."""
        if self._visible(table):
            raise AlreadyExistsError(f"A monitor on table '{table}' already exists.")
        table = self.spelling(table)
        return self.access.create(re.sub(r"^-", "_", table.lower())[:128], build(table))

    def spelling(self, table: str) -> str:
        """The name under which the table is found. Paths have a case, and these names have none."""
        from reconciler.lake.probe import Probe

        self._visible(table)  # raises if it is beyond the token's limits
        written = catalog_name(table, TABLE)
        for name in dict.fromkeys([written.lower(), written]):
            try:
                if Probe(self.locator.table(name)).poll():
                    return name
            except BindError as error:
                raise NotFoundError(str(error)) from None
        raise NotFoundError(f"Table '{written}' does not exist.")

    def location(self, table: str) -> str:
        return self.locator.table(table).uri

    def output_name(self, monitor: StoredMonitor, location: str) -> str:
        """A metric table as catalog.schema.table if such a name leads to it, else its location."""
        name = f"{monitor.spec.output_schema_name}.{location.rpartition('/')[2]}"
        try:
            address = resolve_table(name, self.locator.catalogs)
        except BindError:
            return location
        return name if name_parts(name) and self.locator.path(address) == location else location

    def schema(self, name: str) -> str:
        """It need not exist yet: the first metric table in it makes its folder."""
        name = catalog_name(name, SCHEMA).lower()
        try:
            resolve_schema(name, self.locator.catalogs)
        except BindError as error:
            raise NotFoundError(str(error)) from None
        return name

    def hand_out_id(self, name: str) -> str:
        """Only an admin can use the id of what no monitor names, so only theirs are kept."""
        if self.access.caller.may(Role.ADMIN):
            with self._database.transaction() as session:
                object_ids.remember(session, id_of(name), name)
        return id_of(name)

    def table_with(self, table_id: str) -> str:
        """To a limited caller, an id beyond its limits is like any unknown one."""
        table = self._name_with(table_id, self._by_table)
        if table is None or not self._covers(table):
            raise NotFoundError(f"Cannot find Monitor for table id {table_id}. {_OUR_IDS}")
        return table

    def schema_with(self, schema_id: str) -> str:
        outputs = (from_json(each.document)["output_schema_name"] for each in self.monitors())
        if schema := self._name_with(schema_id, filter(None, outputs)):
            return schema
        raise NotFoundError(f"There is no schema with the id {schema_id}. {_OUR_IDS}")

    @cached_property
    def _by_table(self) -> dict[str, StoredMonitor]:
        with self._database.read() as session:
            found = monitors.all_monitors(session)
        names = (from_json(monitor.document)["table_name"] for monitor in found)
        return {_folded(n): it for n, it in zip(names, found, strict=True) if name_parts(n)}

    def _visible(self, table: str) -> StoredMonitor | None:
        """The table's monitor, if it has one. Raises if the table is not the caller's business."""
        name = catalog_name(table, TABLE).lower()
        if not self._covers(name):
            raise self.access.caller.beyond_limits(f"the table {name}")
        return self._by_table.get(name)

    def _covers(self, table: str) -> bool:
        found = self._by_table.get(table.lower())
        return self.access.sees(found) if found else self.access.caller.covers(table.lower())

    def _name_with(self, object_id: str, in_use: Iterable[str]) -> str | None:
        with self._database.read() as session:
            remembered = object_ids.name_of(session, object_id)
        return remembered or next((name for name in in_use if id_of(name) == object_id), None)


def _folded(name: str) -> str:
    return name.replace("`", "").lower()
