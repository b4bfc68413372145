"""A classifier's metrics, from its summary. They agree with scikit-learn's."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import combinations
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from reconciler.metrics import segments
from reconciler.metrics.classification import Classification
from reconciler.metrics.probabilities import MAX_RANKED_CLASSES
from reconciler.metrics.segments import Array

Row = dict[str, Any]


class Outcome(NamedTuple):
    """One item of a confusion sketch."""

    label: str | None
    prediction: str | None
    rows: int
    scored: int
    ranked: int
    probability: float
    surprise: float
    surprise_of_opposite: float


class Matrix:
    """One cell's confusion matrix, over the rows that have both a label and a prediction."""

    def __init__(self, outcomes: list[Outcome]) -> None:
        self.outcomes = outcomes
        self.pairs = {
            (each.label, each.prediction): each.rows
            for each in outcomes
            if each.label is not None and each.prediction is not None
        }
        self.rows = sum(self.pairs.values())
        self.actual = _tally((label, rows) for (label, _), rows in self.pairs.items())
        self.predicted = _tally((guess, rows) for (_, guess), rows in self.pairs.items())
        self.guesses = _tally((each.prediction, each.rows) for each in outcomes)
        self.classes = sorted({*self.actual, *self.predicted})

    def hits(self, name: str) -> int:
        return self.pairs.get((name, name), 0)

    def precision(self, name: str) -> float:
        return _share(self.hits(name), self.predicted[name])

    def recall(self, name: str) -> float:
        return _share(self.hits(name), self.actual[name])

    def f1_score(self, name: str) -> float:
        return _share(2 * self.hits(name), self.predicted[name] + self.actual[name])

    def false_positive_rate(self, name: str) -> float:
        return _share(self.predicted[name] - self.hits(name), self.rows - self.actual[name])

    def predicted_share(self, name: str) -> float:
        return _share(self.guesses[name], self.guesses.total())

    def averaged(self, score: Callable[[str], float]) -> Row:
        scores = {name: score(name) for name in self.classes}
        weighted = fmean(scores.values(), [self.actual[name] for name in scores])
        return {"one_vs_all": scores, "macro": fmean(scores.values()), "weighted": weighted}


def measure(
    summary: Classification, one_number: bool, unsliced: list[int], unprotected: dict[int, int]
) -> list[Row]:
    """A row for each cell.

    `unsliced` has, for each cell, that of the same window and model without a slice.
    `unprotected` maps a `true` slice's cell to that of its `false` one.
    """
    confusion = summary.confusion
    counts = (confusion.counts, confusion.scored, confusion.ranked)
    sums = (confusion.probability, confusion.surprise, confusion.surprise_of_opposite)
    outcomes = list(
        map(
            Outcome,
            confusion.labels.to_pylist(),
            confusion.classes.to_pylist(),
            *(each.tolist() for each in (*counts, *sums)),
        )
    )
    matrices = [Matrix(outcomes[span]) for span in segments.spans(confusion.offsets)]
    rows = [_quality(matrix) for matrix in matrices]
    for protected, other in unprotected.items():
        rows[protected] |= _fairness(matrices[protected], matrices[other])
    if scores := summary.scores:
        pairs = list(zip(scores.labels.to_pylist(), scores.classes.to_pylist(), strict=True))
        kept = scores.distribution
        samples = [
            _Sample(kept.values[span], kept.weights[span], rows)
            for span, rows in zip(segments.spans(kept.offsets), kept.totals.tolist(), strict=True)
        ]
        for cell, span in enumerate(segments.spans(scores.offsets)):
            given = dict(zip(pairs[span], samples[span], strict=True))
            matrix, whole = matrices[cell], matrices[unsliced[cell]]
            rows[cell] |= (
                _two_classes(matrix, given, whole) if one_number else _by_class(matrix, given)
            )
    return rows


def _quality(matrix: Matrix) -> Row:
    labelled = sum(each.rows for each in matrix.outcomes if each.label is not None)
    row: Row = {"percent_labelled": 100 * labelled / sum(each.rows for each in matrix.outcomes)}
    if not matrix.rows:
        return row
    return row | {
        "accuracy_score": sum(map(matrix.hits, matrix.classes)) / matrix.rows,
        "confusion_matrix": [
            {"prediction": prediction, "label": label, "count": rows}
            for (label, prediction), rows in sorted(matrix.pairs.items())
        ],
        "precision": matrix.averaged(matrix.precision),
        "recall": matrix.averaged(matrix.recall),
        "f1_score": matrix.averaged(matrix.f1_score),
    }


def _fairness(protected: Matrix, other: Matrix) -> Row:
    def gap(rate: Callable[[Matrix, str], float], classes: set[str]) -> Row:
        return {"one_vs_all": {c: rate(protected, c) - rate(other, c) for c in sorted(classes)}}

    row = {}
    classes = {*protected.classes, *other.classes}
    if protected.guesses and other.guesses:
        guessed = {*protected.guesses, *other.guesses}
        row["statistical_parity"] = gap(Matrix.predicted_share, classes | guessed)
    if protected.rows and other.rows:
        row["predictive_parity"] = gap(Matrix.precision, classes)
        row["predictive_equality"] = gap(Matrix.false_positive_rate, classes)
        row["equal_opportunity"] = gap(Matrix.recall, classes)
    return row


class _Sample(NamedTuple):
    """The scores that one class got in the rows of one label."""

    values: Array
    weights: Array
    rows: int


_Given = dict[tuple[str, str | None], _Sample]


def _by_class(matrix: Matrix, given: _Given) -> Row:
    """Log loss, and Hand and Till's AUC, from the probabilities of each class."""
    row = {"log_loss": _log_loss(matrix, lambda outcome: outcome.surprise)}
    support = _tally((each.label, each.scored) for each in matrix.outcomes if each.scored)
    unranked = any(each.ranked < each.scored for each in matrix.outcomes if each.label is not None)
    if unranked or not 2 <= len(support) <= MAX_RANKED_CLASSES:
        return row

    def separation(own: str, other: str) -> float:
        return _auc(*(_with_zeros(given.get((each, own)), support[each]) for each in (own, other)))

    pairs = list(combinations(support, 2))
    areas = [(separation(a, b) + separation(b, a)) / 2 for a, b in pairs]
    weighted = fmean(areas, [support[a] + support[b] for a, b in pairs])
    return row | _roc_auc(weighted, fmean(areas))


def _two_classes(matrix: Matrix, given: _Given, whole: Matrix) -> Row:
    """Log loss and AUC from one number, the probability of the positive class.

    A slice may hold too little to tell which class that is, so the `whole` window decides.
    """
    labels = {label for label, _ in given}
    if (is_positive := _find_positive(whole)) is None:
        return {}
    loss = _log_loss(
        matrix, lambda o: o.surprise if is_positive(o.label) else o.surprise_of_opposite
    )
    if len(labels) < 2:
        return {"log_loss": loss}
    negative, positive = (given[label, None] for label in sorted(labels, key=is_positive))
    area = _auc(positive, negative)
    return {"log_loss": loss} | _roc_auc(area, area)


def _find_positive(matrix: Matrix) -> Callable[[str | None], bool] | None:
    """1 or true where classes are written so; else the one predicted when the number is high."""
    names = {name for each in matrix.outcomes for name in each[:2] if name is not None}
    if len(names) > 2:
        return None
    if names <= {"-1", "0", "1", "false", "true"}:
        return lambda name: name in ("1", "true")
    scored = _tally((each.prediction, each.scored) for each in matrix.outcomes if each.scored)
    if not scored:
        return None
    means = {
        name: sum(each.probability for each in matrix.outcomes if each.prediction == name) / rows
        for name, rows in scored.items()
    }
    likeliest = max(means, key=means.__getitem__)
    positive = len(means) > 1 or means[likeliest] > 0.5
    return lambda name: (name == likeliest) == positive


def _log_loss(matrix: Matrix, loss: Callable[[Outcome], float]) -> float | None:
    labelled = [each for each in matrix.outcomes if each.label is not None]
    scored = sum(each.scored for each in labelled)
    return sum(map(loss, labelled)) / scored if scored else None


def _auc(high: _Sample, low: _Sample) -> float:
    """The chance that a `high` score beats a `low` one."""
    reached, below = segments.from_sizes(low.weights), low.values.searchsorted(high.values)
    beaten = reached.take(below)
    if (low.values.take(below, mode="clip") == high.values).any():
        beaten = (beaten + reached.take(low.values.searchsorted(high.values, "right"))) / 2
    return float(beaten @ (high.weights / high.rows)) / low.rows


def _with_zeros(sample: _Sample | None, rows: int) -> _Sample:
    """Rows whose probabilities leave a class out gave it zero."""
    if sample is None:
        return _Sample(np.zeros(1), np.array([rows]), rows)
    if not (missing := rows - sample.rows):
        return sample
    at = sample.values.searchsorted(0)
    return _Sample(np.insert(sample.values, at, 0), np.insert(sample.weights, at, missing), rows)


def _roc_auc(weighted: float, macro: float) -> Row:
    return {"roc_auc_score": {"one_vs_one": {"weighted": weighted, "macro": macro}}}


def _tally(pairs: Iterable[tuple[str | None, int]]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for name, rows in pairs:
        if name is not None:
            totals[name] += rows
    return totals


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0.0
