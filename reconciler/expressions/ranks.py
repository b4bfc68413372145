"""Percentiles of more values than fit in memory.

DuckDB's quantile functions hold every value and cannot spill. Its sorts can. So rows are numbered
in the order of their value, and a percentile picks the rows with the right numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256


@dataclass
class Ranks:
    values: dict[str, str] = field(default_factory=dict)
    """SQL for each value that rows must be ranked by, under a name made from that SQL."""

    def quantiles(self, value: str, fractions: Sequence[str], interpolate: bool) -> str:
        """An aggregate over `rows` that gives a list, or NULL for a group with no values."""
        name = f"__{sha256(value.encode()).hexdigest()[:16]}"
        self.values[name] = value
        pick = _interpolated if interpolate else _nearest
        results = ", ".join(pick(name, fraction) for fraction in fractions)
        return f"CASE WHEN count({name}) > 0 THEN [{results}] END"

    def rows(self, table: str, keys: Sequence[str]) -> str:
        """The table, with each value's rank from 0 within its group, and the group's last rank."""
        group = f"PARTITION BY {', '.join(keys)}" if keys else ""
        # DuckDB will not order a window by an expression that can fail, so values come first.
        values = ", ".join(["*", *(f"{value} AS {name}" for name, value in self.values.items())])
        ranks = (
            f"row_number() OVER ({group} ORDER BY {name} NULLS LAST) - 1 AS {name}_rank, "
            f"count({name}) OVER ({group}) - 1 AS {name}_last"
            for name in self.values
        )
        return f"(SELECT {', '.join(['*', *ranks])} FROM (SELECT {values} FROM {table}))"


def _at(name: str, rank: str) -> str:
    return f"max(CASE WHEN {name}_rank = {rank} THEN {name} END)"


def _nearest(name: str, fraction: str) -> str:
    return _at(name, f"greatest(ceil(({name}_last + 1) * {fraction}) - 1, 0)")


def _interpolated(name: str, fraction: str) -> str:
    position = f"{name}_last * {fraction}"
    low, high = _at(name, f"floor({position})"), _at(name, f"ceil({position})")
    share = f"max({position} - floor({position}))"
    return f"CASE WHEN {low} = {high} THEN {low} ELSE (1 - {share}) * {low} + {share} * {high} END"
