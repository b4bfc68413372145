import pytest

pytest.register_assert_rewrite(
    "tests.accuracy.cells", "tests.accuracy.logs", "tests.accuracy.oracle"
)
