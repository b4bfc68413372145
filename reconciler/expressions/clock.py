"""The monitor's time zone and present moment, written into the SQL itself.

Calendar work is done on zoneless timestamps, which DuckDB handles without its slow ICU routines.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Self

from reconciler.expressions.quoting import literal
from reconciler.expressions.terms import reusing
from reconciler.model import timezones


@dataclass(frozen=True)
class Clock:
    zone: tzinfo
    now: datetime | None = None

    @classmethod
    def of(cls, timezone: tzinfo | str, now: datetime | None = None) -> Self:
        return cls(timezones.zone(timezone) if isinstance(timezone, str) else timezone, now)

    def local(self, instant: str) -> str:
        """What the wall clock shows at an instant."""
        if (offset := self._fixed_offset) is not None:
            return f"make_timestamp(epoch_us({instant}) + {literal(offset)})"
        return f"timezone({literal(str(self.zone))}, {instant})"

    def instant(self, local: str) -> str:
        """When the wall clock shows a time: the first time, if clocks went back."""
        if (offset := self._fixed_offset) is not None:
            return f"make_timestamptz(epoch_us({local}) - {literal(offset)})"
        return reusing(
            lambda wall: self.instant_like(wall, self._last_instant(f"({wall} - INTERVAL 1 DAY)")),
            local,
        )

    def instant_like(self, local: str, reference: str) -> str:
        """As `instant`, but a repeated time keeps the offset that the instant `reference` has."""
        if self._fixed_offset is not None:
            return self.instant(local)

        def choose(wall: str, known: str) -> str:
            offset = f"epoch_us({self.local(known)}) - epoch_us({known})"
            kept = f"make_timestamptz(epoch_us({wall}) - ({offset}))"
            return (
                f"CASE WHEN {self.local(kept)} = {wall} THEN {kept} "
                f"ELSE {self._last_instant(wall)} END"
            )

        return reusing(choose, local, reference)

    def _last_instant(self, local: str) -> str:
        return f"timezone({literal(str(self.zone))}, {local})"

    @property
    def _fixed_offset(self) -> int | None:
        offset = self.zone.utcoffset(None)
        return None if offset is None else offset // timedelta(microseconds=1)
