"""The slice and the model of each row."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.engine.binding import Binding
from reconciler.expressions.columns import take
from reconciler.metrics.categories import Categories
from reconciler.metrics.cells import ALL_MODELS
from reconciler.model.errors import ReconcilerError

MAX_SLICE_VALUES = 100
MAX_MODELS = 1000
OTHER = "(other)"

SliceValues = Mapping[str, tuple[str | None, ...]]
"""For each slicing expression, the values that have a slice of their own."""


class NoRoomError(Exception):
    """An expression has more new values than free places, so they have to be counted first."""

    @property
    def expression(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True)
class Slicer:
    binding: Binding
    admitted: SliceValues

    def values(self, expression: str, rows: pa.RecordBatch) -> Categories:
        return Categories.of(self.binding.slices[expression].evaluate(rows), self.binding.zone)

    def slices(self, expression: str, rows: pa.RecordBatch) -> Categories:
        """While there is room, a new value gets a slice, and the caller must `admit` it."""
        found, admitted = self.values(expression, rows), self.admitted.get(expression, ())
        known = pc.is_in(found.names, pa.array(admitted, pa.string()))
        if len(admitted) >= MAX_SLICE_VALUES:
            return found.with_names(pc.if_else(known, found.names, OTHER))
        if len(admitted) + known.false_count > MAX_SLICE_VALUES:
            raise NoRoomError(expression)
        return found

    def models(self, rows: pa.RecordBatch) -> Categories | None:
        """A baseline without model ids stands for all models together."""
        if self.binding.layout.model_id is None:
            return None
        if (column := self.binding.model_id) is None:
            return Categories(np.zeros(len(rows), np.int64), pa.array([ALL_MODELS]))
        models = Categories.of(take(rows, column.path), self.binding.zone)
        check_model_count(column.name, len(models.names))
        return models.renamed(lambda name: f"({name})" if name == ALL_MODELS else name)


def check_model_count(column: str, models: int) -> None:
    if models > MAX_MODELS:
        raise ReconcilerError(
            f"'{column}' has more than {MAX_MODELS:,} values. Set model_id_col to the column that "
            "names the model, not one that identifies a request."
        )


def admit(admitted: SliceValues, expression: str, values: list[str | None]) -> SliceValues:
    own = admitted.get(expression, ())
    if len(own) >= MAX_SLICE_VALUES:
        return admitted
    together = tuple(dict.fromkeys([*own, *values]))
    if len(together) > MAX_SLICE_VALUES:
        raise NoRoomError(expression)
    return {**admitted, expression: together}
