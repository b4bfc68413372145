"""Short columns of one type are summarised end to end, as one column with more cells.

In a wide table, the Python that each column costs would otherwise outweigh its rows.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from reconciler.metrics import segments
from reconciler.metrics.columns import Column, ColumnSummary, Kind
from reconciler.metrics.grouping import Grouping

_MOST_VALUES = 1 << 19


@dataclass(frozen=True)
class Stack:
    columns: list[Column]
    values: pa.Array

    def summaries(self, grouping: Grouping) -> list[ColumnSummary]:
        """One for each column."""
        if (count := len(self.columns)) == 1:
            return [ColumnSummary.of(self.columns[0], self.values, grouping)]
        whole = ColumnSummary.of(self.columns[0], self.values, grouping.repeated(count))
        return [whole.cut(span) for span in segments.spans(np.arange(count + 1) * grouping.cells)]


def stacks(arrays: Mapping[Column, pa.Array]) -> Iterator[Stack]:
    """Columns with nulls stay apart from those without, which need no filtering."""
    alike: dict[tuple[pa.DataType, bool], list[Column]] = defaultdict(list)
    for column, array in arrays.items():
        if column.kind is Kind.NUMBER and 2 * len(array) <= _MOST_VALUES:
            alike[array.type, array.null_count > 0].append(column)
        else:
            yield Stack([column], array)
    for columns in alike.values():
        count = _MOST_VALUES // len(arrays[columns[0]])
        for start in range(0, len(columns), count):
            stacked = columns[start : start + count]
            yield Stack(stacked, pa.concat_arrays([arrays[column] for column in stacked]))
