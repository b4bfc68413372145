"""The summary of a classifier's predictions."""

from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from enum import Enum, auto
from typing import Self

import numpy as np
import pyarrow as pa

from reconciler.metrics import buffers, hashing, segments
from reconciler.metrics.categories import Categories
from reconciler.metrics.columns import Kind, kind_of
from reconciler.metrics.distribution import Distribution
from reconciler.metrics.grouping import Grouping
from reconciler.metrics.probabilities import Probabilities
from reconciler.metrics.segments import Array
from reconciler.metrics.sketch import Ragged, Sketch
from reconciler.model.errors import ReconcilerError

MAX_CLASSES = 10_000

# There is a sample for each pair of classes. Its ranks are within 0.001, half of what AUC allows.
_SCORES_SAMPLED = 1024
_EPSILON = np.finfo(np.float64).eps
# The words that Spark casts to a boolean.
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), "1") | dict.fromkeys(
    ("false", "f", "no", "n"), "0"
)
_BOOLEANS = {Decimal(0): "false", Decimal(1): "true"}


def check_class_count(classes: int) -> None:
    if classes > MAX_CLASSES:
        raise ReconcilerError(
            f"The predictions or labels have more than {MAX_CLASSES:,} classes. If they are "
            "quantities, set problem_type to regression."
        )


class Spelling(Enum):
    """How classes are written, so that a label 1.0 meets a prediction 1, "1" or true."""

    TEXT = auto()
    NUMBER = auto()
    BOOLEAN = auto()

    @classmethod
    def common_to(cls, *types: pa.DataType) -> "Spelling":
        kinds = {kind_of(each) for each in types}
        if Kind.NUMBER in kinds:
            return cls.NUMBER
        return cls.BOOLEAN if Kind.BOOLEAN in kinds else cls.TEXT

    def classes(self, array: pa.Array) -> Categories:
        found = Categories.of(array)
        check_class_count(len(found.names))
        return found if self is Spelling.TEXT else found.renamed(self._spell)

    def is_foreign(self, name: str) -> bool:
        """Whether a class is a word that no value of the number or boolean column can equal."""
        if self is not Spelling.NUMBER:
            return self is Spelling.BOOLEAN and name not in _BOOLEANS.values()
        try:
            Decimal(name)
        except InvalidOperation:
            return True
        return False

    def _spell(self, text: str) -> str | None:
        try:
            number = Decimal(_TRUTHS.get(text.strip().lower(), text))
        except InvalidOperation:
            return text
        if number.is_nan():
            return None
        if self is Spelling.BOOLEAN:
            return _BOOLEANS.get(number, text)
        return text if abs(number.adjusted()) > 40 else format(number.normalize() + 0, "f")


@dataclass(frozen=True)
class Pairs(Ragged):
    """An item for each true class and second class. `keys` hashes the two."""

    keys: Array
    labels: pa.Array
    classes: pa.Array

    def merged(self, groups: Array) -> Self:
        return self.merged_on("keys", groups)


@dataclass(frozen=True)
class Confusion(Pairs):
    """The second class is the prediction. Either may be null.

    The sums are over the `scored` rows, which have a probability: that of the label if the column
    is a map, else the column's one number. `ranked` of them are in `Scores` too.
    """

    counts: Array
    scored: Array
    ranked: Array
    probability: Array
    surprise: Array
    surprise_of_opposite: Array


@dataclass(frozen=True)
class Scores(Pairs):
    """The probabilities given to the second class, which is null if there is only one number."""

    distribution: Distribution


@dataclass(frozen=True)
class Classification(Sketch):
    confusion: Confusion
    scores: Scores | None = None

    @classmethod
    def of(
        cls,
        labels: Categories,
        predictions: Categories,
        probabilities: Probabilities | None,
        grouping: Grouping,
    ) -> Self:
        scores = _scores(labels, probabilities, grouping) if probabilities else None
        return cls(_confusion(labels, predictions, probabilities, grouping), scores)


def _pairs(cells: Array, count: int, labels: pa.Array, classes: pa.Array) -> Pairs:
    keys = hashing.combine(hashing.hash_values(labels), hashing.hash_values(classes))
    return Pairs(np.searchsorted(cells, np.arange(count + 1)), keys, labels, classes)


def _confusion(
    labels: Categories, predictions: Categories, given: Probabilities | None, grouping: Grouping
) -> Confusion:
    shape = (grouping.cells, len(labels.names), len(predictions.names))
    found, items = segments.factorize(
        (grouping.cell_of_row * shape[1] + labels.codes) * shape[2] + predictions.codes
    )
    cells, label, prediction = np.unravel_index(found, shape)
    pairs = _pairs(cells, shape[0], labels.names.take(label), predictions.names.take(prediction))
    counts = np.bincount(items)
    probability, items = (given.of_label, items) if given else (np.empty(0), items[:0])
    if not (usable := np.isfinite(probability)).all():
        probability, items = probability[usable], items[usable]
    probability = probability.clip(_EPSILON, 1 - _EPSILON)
    scored = counts if len(items) == counts.sum() else np.bincount(items, minlength=len(found))
    # Only a lone number leaves open which class it is the probability of.
    one_number = probability if given and given.is_one_number else probability[:0]

    def total(values: Array) -> Array:
        return np.bincount(items[: len(values)], values, minlength=len(found)).astype(np.float64)

    return Confusion(
        **vars(pairs),
        counts=counts,
        scored=scored,
        ranked=scored * bool(given and given.can_be_ranked),
        probability=total(one_number),
        surprise=-total(np.log(probability)),
        surprise_of_opposite=-total(np.log(1 - one_number)),
    )


def _scores(labels: Categories, probabilities: Probabilities, grouping: Grouping) -> Scores:
    found, by_label = Grouping.by(grouping.cell_of_row * len(labels.names) + labels.codes)
    cells, label = np.divmod(found, len(labels.names))
    labelled = buffers.bits_of(labels.names.is_valid()).take(labels.codes)
    parts = [Distribution.of(np.empty(0), np.zeros(1, np.int64))[0]]
    usable = labelled & np.isfinite(probabilities.of_label)
    rows, offsets = by_label.arrange(np.arange(len(usable)), usable)
    for numbers in probabilities.by_class(rows) if probabilities.can_be_ranked else ():
        parts.append(Distribution.of(segments.sort(numbers, offsets), offsets, _SCORES_SAMPLED)[0])
    group, scored_class = np.indices((len(found), len(parts) - 1)).reshape(2, -1)
    pairs = _pairs(
        cells.take(group),
        grouping.cells,
        labels.names.take(label.take(group)),
        probabilities.classes.take(scored_class),
    )
    distribution = Distribution.concat(parts).take(scored_class * len(found) + group)
    return Scores(**vars(pairs), distribution=distribution).where(distribution.sizes > 0)
