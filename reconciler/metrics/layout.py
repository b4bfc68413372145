"""What a monitor measures in a table, with every name resolved."""

from dataclasses import dataclass

import pyarrow as pa

from reconciler.expressions.columns import take
from reconciler.metrics import buffers
from reconciler.metrics.classification import Classification, Spelling
from reconciler.metrics.columns import Column
from reconciler.metrics.grouping import Grouping
from reconciler.metrics.probabilities import Probabilities
from reconciler.metrics.regression import Regression


@dataclass(frozen=True)
class Predictions:
    """The columns from which a model's quality is measured."""

    classifies: bool
    prediction: Column
    label: Column | None
    probabilities: Column | None

    @property
    def columns(self) -> list[Column]:
        return [each for each in (self.prediction, self.label, self.probabilities) if each]

    @property
    def spelling(self) -> Spelling:
        return Spelling.common_to(*(each.type for each in (self.prediction, self.label) if each))

    @property
    def one_number(self) -> bool:
        return self.probabilities is not None and not pa.types.is_map(self.probabilities.type)

    def classification(self, rows: pa.RecordBatch, grouping: Grouping) -> Classification:
        classify = self.spelling.classes
        labels = classify(self._labels(rows))
        predictions = classify(take(rows, self.prediction.path))
        given = self.probabilities and take(rows, self.probabilities.path)
        probabilities = None if given is None else Probabilities.of(given, labels, classify)
        return Classification.of(labels, predictions, probabilities, grouping)

    def regression(self, rows: pa.RecordBatch, grouping: Grouping) -> Regression:
        predictions = buffers.floats_of(take(rows, self.prediction.path))
        return Regression.of(buffers.floats_of(self._labels(rows)), predictions, grouping)

    def _labels(self, rows: pa.RecordBatch) -> pa.Array:
        return take(rows, self.label.path) if self.label else pa.nulls(len(rows), pa.string())


@dataclass(frozen=True)
class Layout:
    """`model_id` names the output column of an inference log's model ids."""

    columns: tuple[Column, ...]
    model_id: str | None = None
    predictions: Predictions | None = None
    boolean_slices: frozenset[str] = frozenset()
