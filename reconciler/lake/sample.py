"""Writes the demo's tables. Nothing else in the package writes to a table that is monitored."""

from typing import Literal

import pyarrow as pa
from deltalake import write_deltalake

from reconciler.lake.location import Location
from reconciler.lake.snapshot import explained


def write(
    location: Location,
    rows: pa.Table,
    mode: Literal["append", "overwrite"] = "append",
    partition_by: list[str] | None = None,
) -> None:
    with explained(location, "write to"):
        write_deltalake(
            location.address,
            rows,
            mode=mode,
            partition_by=partition_by,
            storage_options=dict(location.options) or None,
        )
