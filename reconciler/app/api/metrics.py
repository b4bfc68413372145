"""The metrics that refreshes have published."""

from datetime import datetime
from typing import TYPE_CHECKING

from reconciler.app.workspace import Workspace

if TYPE_CHECKING:
    import pyarrow as pa


class MetricOperations(Workspace):
    def metrics(
        self,
        name: str,
        *,
        drift: bool = False,
        column: str | None = None,
        slice: str | None = "all",
        granularity: str | None = None,
        since: datetime | None = None,
        last: int | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> "pa.Table":
        """Rows of the monitor's profile table, or of its drift table, oldest window first.

        `slice` is a slicing expression, `expression=value`, or None for the whole table alone.
        `last` keeps only that many of the newest window starts. `offset` and `limit` count rows.
        """
        from reconciler.app import metric_rows

        return metric_rows.read(
            self,
            name,
            drift=drift,
            column=column,
            slice_=slice,
            granularity=granularity,
            since=since,
            last=last,
            offset=offset,
            limit=limit,
        )
