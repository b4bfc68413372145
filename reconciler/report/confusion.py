"""A confusion matrix, laid out for a table."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from reconciler.report.measurements import Row

MOST_CLASSES = 12


class Confusion(NamedTuple):
    classes: list[str]
    #: For each true class and each predicted one: the rows, and their share of the true class.
    cells: list[list[tuple[int, float]]]
    left_out: int


def confusion(entries: Sequence[Row]) -> Confusion:
    """Of many classes, the most frequent."""
    counts = {(each["label"], each["prediction"]): each["count"] for each in entries}
    actual, seen = Counter[str](), Counter[str]()
    for (truth, prediction), count in counts.items():
        actual[truth] += count
        seen[truth] += count
        seen[prediction] += count
    classes = sorted((name for name, _ in seen.most_common(MOST_CLASSES)), key=str)

    def cell(truth: str, prediction: str) -> tuple[int, float]:
        count = counts.get((truth, prediction), 0)
        return count, count and count / actual[truth]

    cells = [[cell(truth, prediction) for prediction in classes] for truth in classes]
    return Confusion(classes, cells, len(seen) - len(classes))
