"""Where the names in a spec lead: through a catalog, or straight to a path or URI."""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from reconciler.model import paths
from reconciler.model.catalogs import CatalogSpec
from reconciler.model.errors import BindError, did_you_mean
from reconciler.model.monitor import MonitorSpec

Catalogs = Mapping[str, CatalogSpec]

_PART = r"`[^`/\\]+`|[^`./\\~]+"
_DOTTED = re.compile(rf"(?:{_PART})(?:\.(?:{_PART}))+")


@dataclass(frozen=True)
class Address:
    path: str
    """The same in every checkout, so plans compare it. For Unity Catalog, the table's full name."""
    name: str
    """The last part of the name as the user wrote it."""
    catalog: str | None = None
    """The catalog whose storage options apply."""
    in_unity: bool = False
    """Whether the catalog's server must be asked for the location."""

    def absolute(self, specs_dir: str | Path) -> str:
        return self.path if self.in_unity else paths.absolute(self.path, specs_dir)


@dataclass(frozen=True)
class MonitorAddresses:
    table: Address
    baseline: Address | None
    output: Address | None
    """The folder of the metric tables. None stands for `<home>/metrics/<monitor>`."""
    prefix: str

    def check_output(self, specs_dir: str | Path) -> None:
        """Raises BindError if the output is inside the table, however the two are spelt."""
        output, table = self.output, self.table
        if output and paths.is_within(output.absolute(specs_dir), table.absolute(specs_dir)):
            message = "This is inside the monitored table, where a VACUUM would delete the metrics."
            raise BindError(message, ("output_schema_name",))


def resolve_monitor(spec: MonitorSpec, catalogs: Catalogs) -> MonitorAddresses:
    """Raises BindError with the field whose name leads nowhere."""

    def resolve(resolver: Callable[[str, Catalogs], Address], field: str) -> Address:
        try:
            return resolver(getattr(spec, field), catalogs)
        except BindError as error:
            raise BindError(str(error), (field,)) from None

    table = resolve(resolve_table, "table_name")
    baseline = resolve(resolve_table, "baseline_table_name") if spec.baseline_table_name else None
    output = resolve(resolve_schema, "output_schema_name") if spec.output_schema_name else None
    return MonitorAddresses(table, baseline, output, spec.output_prefix or table.name)


def resolve_table(name: str, catalogs: Catalogs) -> Address:
    """`catalog.schema.table`, a path or a URI. Raises BindError."""
    parts = name_parts(name)
    if not parts:
        return _direct(name, catalogs)
    key = _catalog_of(name, parts, catalogs, "catalog.schema.table")
    catalog, (_, schema, table) = catalogs[key], parts
    if elsewhere := catalog.tables.get(f"{schema}.{table}".lower()):
        return Address(elsewhere, table, key)
    if catalog.unity:
        return Address(".".join(parts).lower(), table, key, in_unity=True)
    if catalog.location:
        return Address(paths.join(catalog.location, schema, table), table, key)
    hint = did_you_mean(f"{schema}.{table}", catalog.tables)
    raise BindError(f"Catalog '{key}' has no location and does not list {schema}.{table}.{hint}")


def resolve_schema(name: str, catalogs: Catalogs) -> Address:
    """`catalog.schema`, a path or a URI, as a folder to write tables in. Raises BindError."""
    parts = name_parts(name)
    if not parts:
        return _direct(name, catalogs)
    key = _catalog_of(name, parts, catalogs, "catalog.schema")
    if location := catalogs[key].location:
        return Address(paths.join(location, parts[1]), parts[1], key)
    raise BindError(f"Catalog '{key}' needs a 'location' before tables can be written to it.")


def name_parts(name: str) -> list[str]:
    """The parts of a dotted name, without backticks. Empty for a path or URI."""
    if not _DOTTED.fullmatch(name):
        return []
    return [part.strip("`") for part in re.findall(_PART, name)]


def _catalog_of(name: str, parts: list[str], catalogs: Catalogs, form: str) -> str:
    folder = f"For a folder of that name, write ./{name}."
    if len(parts) != form.count(".") + 1 or any(part in (".", "..") for part in parts):
        raise BindError(f"'{name}' is not of the form {form}. {folder}")
    for key in catalogs:
        if key.lower() == parts[0].lower():
            return key
    hint = did_you_mean(parts[0], catalogs) or f" Declare it under 'catalogs'. {folder}"
    raise BindError(f"There is no catalog '{parts[0]}'.{hint}")


def _direct(text: str, catalogs: Catalogs) -> Address:
    try:
        path = paths.normalise(text)
    except ValueError as error:
        raise BindError(str(error)) from None
    # A URI inside a catalog's location is opened with the keys of the innermost such catalog.
    around = {
        catalog.location: key
        for key, catalog in catalogs.items()
        if catalog.location and paths.is_within(path, catalog.location)
    }
    return Address(path, posixpath.basename(path), around[max(around)] if around else None)
