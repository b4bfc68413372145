"""How the rows and files of a time series fall into windows."""

from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.expressions.columns import take
from reconciler.lake.snapshot import Snapshot
from reconciler.metrics import buffers
from reconciler.metrics.columns import Kind, kind_of
from reconciler.metrics.instants import FIRST_INSTANT, UNKNOWN, instants_of
from reconciler.metrics.segments import Array
from reconciler.metrics.windows import DAY, HOUR, Windows, micros
from reconciler.model.granularity import Granularity

NEVER = np.iinfo(np.int64).max

_DAY, _MONTH = Granularity(1, "day"), Granularity(1, "month")


@dataclass(frozen=True)
class Clock:
    path: tuple[str, ...]
    type: pa.DataType
    zone: tzinfo
    granularities: tuple[Granularity, ...]
    lookback: timedelta | None

    @property
    def levels(self) -> list[Granularity]:
        """The granularities that are stored. Weeks and months are merged from days."""
        return sorted({*self.granularities, min(self.granularities[-1], _DAY)})

    @property
    def finest(self) -> Windows:
        """The only windows that rows are read into."""
        return self.windows(self.levels[0])

    @property
    def within_a_day(self) -> bool:
        return self.granularities[0] < _DAY

    def windows(self, granularity: Granularity) -> Windows:
        return Windows(granularity, self.zone)

    def made_from(self, granularity: Granularity) -> Granularity:
        """The coarsest other level whose windows each lie within one of `granularity`."""
        if granularity.unit == "year" and _MONTH in self.levels:
            return _MONTH
        return max(level for level in self.levels if level < granularity and level <= _DAY)

    def horizon(self, created_at: datetime) -> int:
        """The instant before which rows do not count. It cuts no window that is published."""
        if self.lookback is None:
            return FIRST_INSTANT
        start = micros(created_at) - self.lookback // timedelta(microseconds=1)
        return min(self.windows(g).start_of(max(start, FIRST_INSTANT)) for g in self.levels)

    def instants(self, rows: pa.RecordBatch) -> Array:
        return instants_of(take(rows, self.path), self.zone)

    def bounds(self, snapshot: Snapshot) -> tuple[Array, Array]:
        """For each file, instants that none of its rows is before or after."""
        least, most = snapshot.bounds(self.path)
        low, high = instants_of(least, self.zone), instants_of(most, self.zone)
        ordered = (low != UNKNOWN) & (high != UNKNOWN)
        if not ordered.any():
            return np.full(len(low), FIRST_INSTANT), np.full(len(low), NEVER)
        same = buffers.bits_of(pc.equal(least, most).fill_null(False))
        if kind_of(self.type) is Kind.TEXT:
            ordered &= same  # Texts in mixed formats or zones do not sort by time.
        elif kind_of(self.type) is Kind.NUMBER:
            # Nor do numbers in mixed units.
            ordered &= (buffers.floats_of(most) <= 2 * buffers.floats_of(least)) & (low <= high)
        # A wall clock runs backwards once a year.
        zoneless = pa.types.is_timestamp(self.type) and not self.type.tz
        slack = np.where(same, 0, HOUR * (zoneless and self.zone.utcoffset(None) is None))
        return np.where(ordered, low - slack, FIRST_INSTANT), np.where(ordered, high + slack, NEVER)

    @property
    def widest_step(self) -> int:
        """Two windows of the finest level whose starts lie further apart are not neighbours."""
        return self.finest.step or DAY + 2 * HOUR
