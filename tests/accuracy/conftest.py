import pytest

pytest.register_assert_rewrite(
    "tests.accuracy.cells", "tests.accuracy.oracle", "tests.accuracy.model_oracle"
)
