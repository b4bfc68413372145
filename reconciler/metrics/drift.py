"""Drift metrics: each compares a cell with the same cell of an earlier window or the baseline."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from reconciler.metrics import distances, sheet
from reconciler.metrics.cells import ALL_MODELS
from reconciler.metrics.columns import Column, Kind
from reconciler.metrics.profile import Profile
from reconciler.metrics.segments import Array
from reconciler.metrics.sheet import Metrics

_DELTAS = ("count", "avg", "percent_null", "percent_zeros", "percent_distinct")


@dataclass(frozen=True)
class Comparison:
    """Cell `cells[i]` of `current` against cell `base_cells[i]` of `base`."""

    current: Profile
    cells: Array
    base: Profile
    base_cells: Array

    @classmethod
    def consecutive(cls, profile: Profile, cells: Array, earlier: Array) -> "Comparison":
        """Each of `cells` against its like in the window given for it, where there is one."""
        found = profile.cells.find(replace(profile.cells.take(cells), windows=earlier))
        return cls(profile, cells[found >= 0], profile, found[found >= 0])

    @classmethod
    def against(cls, baseline: Profile, profile: Profile, cells: Array) -> "Comparison":
        """A model that the baseline lacks is compared with all of its models together."""
        windows = np.full(len(cells), baseline.cells.windows[0])
        wanted = replace(profile.cells.take(cells), windows=windows)
        found = baseline.cells.find(wanted)
        if profile.layout.model_id:
            models = {label.model for label in baseline.cells.labels}
            known = wanted.per_cell(lambda label: label.model in models)
            pooled = wanted.relabelled(lambda label: label._replace(model=ALL_MODELS))
            found = np.where(known, found, baseline.cells.find(pooled))
        return cls(profile, cells[found >= 0], baseline, found[found >= 0])

    @property
    def columns(self) -> list[Column]:
        """Those that both sides have."""
        return [each for each in self.current.layout.columns if each.name in self.base.numbers]

    def rows(self, fields: pa.Schema, keys: Mapping[str, pa.Array]) -> pa.Table:
        """`keys` has a value for each pair."""
        counterparts = {column.name: column for column in self.base.layout.columns}
        blocks = [self._table_metrics()]
        for column in self.columns:
            blocks.append(self._deltas(column) | self._distances(column, counterparts[column.name]))
        cells, model_id = self.current.cells.take(self.cells), self.current.layout.model_id
        keys = {**keys, **sheet.segment_keys(cells, model_id)}
        return sheet.assemble(fields, len(self.cells), self.columns, blocks, keys)

    def _table_metrics(self) -> Metrics:
        def filled(profile: Profile, cells: Array, columns: list[Column]) -> Array:
            has_values: Array = profile.has_values(columns)[cells]
            return has_values

        sides = [(self.current, self.cells), (self.base, self.base_cells)]
        now, before = (filled(*side, list(side[0].layout.columns)).sum(axis=1) for side in sides)
        shared = np.logical_and(*(filled(*side, self.columns) for side in sides)).sum(axis=1)
        return {
            "count_delta": self.current.counts[self.cells] - self.base.counts[self.base_cells],
            "non_null_columns_delta": (now - shared, before - shared),
        }

    def _deltas(self, column: Column) -> Metrics:
        now, before = self.current.numbers[column.name], self.base.numbers[column.name]
        with np.errstate(over="ignore", invalid="ignore"):
            return {
                f"{name}_delta": now[name][self.cells] - before[name][self.base_cells]
                for name in _DELTAS
                if name in now and name in before
            }

    def _distances(self, column: Column, counterpart: Column) -> Metrics:
        now, before = (
            self.current.summary.column(column.name),
            self.base.summary.column(column.name),
        )
        if now.frequencies and before.frequencies:
            return distances.between_categories(
                now.frequencies.take(self.cells),
                now.present[self.cells],
                before.frequencies.take(self.base_cells),
                before.present[self.base_cells],
            )
        if not (column.kind is counterpart.kind is Kind.NUMBER and now.values and before.values):
            return {}
        current = now.values.distribution.take(self.cells)
        base = before.values.distribution.take(self.base_cells)
        if not column.encoding == counterpart.encoding == "integer":
            current = replace(current, values=column.in_units(current.values))
            base = replace(base, values=counterpart.in_units(base.values))
        return distances.between_numbers(current, base)
