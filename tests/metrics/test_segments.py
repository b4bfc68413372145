"""Work on all segments at once gives what NumPy gives for each, whatever the mix of sizes."""

import numpy as np
import pyarrow as pa
import pytest

from reconciler.metrics import segments
from reconciler.metrics.columns import Column, ColumnSummary
from reconciler.metrics.grouping import Grouping
from reconciler.metrics.stacks import stacks

SIZES = {
    "none": [],
    "empty": [0] * 9,
    "few": [3, 0, 700],
    "short": [5, 0, 1, 9, 30, 2, 2, 7, 11, 4],
    "skewed": [2] * 20 + [900, 0, 9000],
    "long": [5000] * 9,
}
VALUES = {
    "float": np.array([np.nan, np.inf, -np.inf, 0.5, -2], np.float32),
    "int": np.array([-128, 127, 0, 5], np.int8),
    "hash": np.array([0, 2**63, 2**64 - 1], np.uint64),
}


@pytest.fixture(params=SIZES)
def offsets(request):
    return segments.from_sizes(np.array(SIZES[request.param], int))


@pytest.mark.parametrize("kind", VALUES)
def test_sorting(offsets, kind):
    values = np.random.default_rng(0).choice(VALUES[kind], offsets[-1])
    expected = np.lexsort((values, segments.owners(offsets)))

    np.testing.assert_array_equal(segments.order(values, offsets), expected)
    quickly = segments.order(values, offsets, kind="quicksort")
    np.testing.assert_array_equal(values[quickly], values[expected])
    np.testing.assert_array_equal(segments.sort(values.copy(), offsets), values[expected])


@pytest.mark.parametrize("step", [1, 2, -1])
def test_gathering(offsets, step):
    values = np.arange(offsets[-1])
    starts, lengths = offsets[:-1][::step], segments.sizes(offsets)[::step]

    gathered = segments.gather(values, starts, lengths)

    assert gathered.tolist() == [
        value for start, n in zip(starts, lengths, strict=True) for value in range(start, start + n)
    ]


def test_columns_that_are_summarised_together_do_not_mix():
    rng = np.random.default_rng(0)
    numbers = rng.choice([np.nan, np.inf, -0.0, 1.5, 2.5, 1e9], (6, 200)) + np.arange(6)[:, None]
    arrays = {
        Column(f"c{i}", (f"c{i}",), pa.float64(), "double"): pa.array(
            own, mask=rng.random(200) < [0, 0.5, 1][i % 3]
        )
        for i, own in enumerate(numbers)
    }
    _, grouping = Grouping.by(rng.choice([0, 3, 7], 200))

    found = list(stacks(arrays))

    assert [len(stack.columns) for stack in found] == [2, 4]
    for stack in found:
        for column, summary in zip(stack.columns, stack.summaries(grouping), strict=True):
            alone = dict(ColumnSummary.of(column, arrays[column], grouping).arrays(""))
            for name, values in summary.arrays(""):
                np.testing.assert_allclose(values, alone[name], rtol=1e-9, err_msg=name)
