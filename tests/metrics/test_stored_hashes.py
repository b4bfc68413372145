"""Users' stored summaries hold these hashes. With others, each value would count as a new one."""

import pyarrow as pa
import pytest

from reconciler.metrics.hashing import hash_values


@pytest.mark.parametrize(
    ("values", "stored"),
    [
        (pa.array(["north"]), 0x4BA581E63CD2174D),
        (pa.array(["north"]).dictionary_encode(), 0x4BA581E63CD2174D),
        (pa.array(["x" * 70]), 0x752618E777C027FD),
        (pa.array([7]), 0x12AE30237B17DF14),
        (pa.array([0.5]), 0x0440FE4CE5F2D375),
        (pa.array([[1, 2]]), 0x93093570090AC553),
        (pa.array([{"a": "b"}]), 0xA5E4F1345CEA74FB),
        (pa.array([[("a", 0.5)]], pa.map_(pa.string(), pa.float64())), 0x0193FC74332E2647),
    ],
)
def test_hashes_are_those_of_format_1(values, stored):
    assert hash_values(values).tolist() == [stored]
