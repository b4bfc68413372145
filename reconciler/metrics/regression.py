"""The summary of a regression's errors, and its metrics."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from reconciler.metrics import segments
from reconciler.metrics.grouping import Grouping
from reconciler.metrics.moments import Moments
from reconciler.metrics.segments import Array
from reconciler.metrics.sketch import Sketch


@dataclass(frozen=True)
class Regression(Sketch):
    """Apart from `labelled`, over the rows whose label and prediction are both finite."""

    labelled: Array
    labels: Moments
    squared: Array
    absolute: Array
    relative: Array
    nonzero_labels: Array

    @classmethod
    def of(cls, labels: Array, predictions: Array, grouping: Grouping) -> Self:
        usable = np.isfinite(labels) & np.isfinite(predictions)
        actual, offsets = grouping.arrange(labels, usable)
        with np.errstate(over="ignore"):
            errors = np.abs(actual - grouping.arrange(predictions, usable)[0])
            return cls(
                labelled=grouping.total(~np.isnan(labels)),
                squared=segments.total(errors * errors, offsets),
                absolute=segments.total(errors, offsets),
                relative=segments.total(segments.ratio(errors, np.abs(actual), 0), offsets),
                nonzero_labels=segments.count(actual != 0, offsets),
                labels=Moments.of(segments.sort(actual, offsets), offsets),
            )

    def measure(self, rows: Array) -> dict[str, Array]:
        count = self.labels.count
        squared = segments.ratio(self.squared, count)
        unexplained = segments.ratio(self.squared, self.labels.squares)
        # As in scikit-learn, constant labels score 1 for a perfect fit and 0 for any other.
        r2 = np.where(self.labels.squares > 0, 1 - unexplained, self.squared == 0)
        return {
            "percent_labelled": segments.ratio(100 * self.labelled, rows),
            "mean_squared_error": squared,
            "root_mean_squared_error": np.sqrt(squared),
            "mean_average_error": segments.ratio(self.absolute, count),
            "mean_absolute_percentage_error": segments.ratio(self.relative, self.nonzero_labels),
            "r2_score": np.where(count > 1, r2, np.nan),
        }
