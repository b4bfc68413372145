from tests.turns import clock, turns  # noqa: F401
