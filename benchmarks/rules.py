"""Thirty mixed rules on the standard table, and one DuckDB query that gives the same values."""

from collections.abc import Sequence

REQUEST_ID = r"req-\d{16,18}"
PRODUCT = r"product-\d+"
DEVICES = [f"device-{number}" for number in range(5)]


def _any(metric: str, column: str | None = None, **more: object) -> dict:
    """A rule that takes any value. No rule fails, since the query explains no failure either."""
    named = {"column": column} if column else {}
    return {"metric": metric, **named, "expect": "> -1e30", **more}


def _bad(condition: str) -> str:
    return f"count(*) FILTER ({condition})"


# Each rule beside the aggregate that an expert would write for it.
_PAIRS = [
    (_any("row_count"), "count(*)"),
    (
        {"metric": "freshness", "column": "event_time", "expect": "< 36500 days"},
        "epoch(now()) - epoch(max(event_time))",
    ),
    ({"metric": "null_count", "column": "id"}, "count(*) - count(id)"),
    ({"metric": "null_count", "column": "user_id"}, "count(*) - count(user_id)"),
    ({"metric": "null_count", "column": "country"}, "count(*) - count(country)"),
    (_any("null_percent", "quantity"), "100 - 100 * count(quantity) / count(*)"),
    (_any("null_percent", "feature_2"), "100 - 100 * count(feature_2) / count(*)"),
    ({"metric": "duplicate_count", "column": "id"}, "count(id) - count(DISTINCT id)"),
    (_any("duplicate_count", "request_id"), "count(request_id) - count(DISTINCT request_id)"),
    (_any("distinct_count", "user_id"), "count(DISTINCT user_id)"),
    (_any("distinct_count", "country"), "count(DISTINCT country)"),
    (_any("distinct_count", "product"), "count(DISTINCT product)"),
    (_any("min", "price"), "min(price)"),
    (_any("max", "price"), "max(price)"),
    (_any("avg", "price"), "avg(price)"),
    (_any("sum", "quantity"), "sum(quantity)"),
    (_any("avg", "feature_1"), "avg(feature_1)"),
    (_any("stddev", "feature_0"), "stddev_samp(feature_0)"),
    (_any("quantile", "latency", quantile=0.99), "quantile_disc(latency, 0.99)"),
    (_any("min_length", "request_id"), "min(length(request_id))"),
    (_any("max_length", "product"), "max(length(product))"),
    (_any("entropy", "channel"), "entropy(channel) * ln(2)"),
    (_any("correlation", columns=["price", "latency"]), "corr(price, latency)"),
    (
        {"metric": "invalid_count", "column": "score", "valid": {"min": 0, "max": 1}},
        _bad("score NOT BETWEEN 0 AND 1"),
    ),
    (
        {"metric": "invalid_count", "column": "device", "valid": {"values": DEVICES}},
        _bad(f"device NOT IN {tuple(DEVICES)}"),
    ),
    (
        _any("invalid_percent", "status_code", valid={"values": [200, 301]}),
        f"100 * {_bad('status_code NOT IN (200, 301)')} / count(*)",
    ),
    (
        {"metric": "invalid_count", "column": "product", "valid": {"regex": PRODUCT}},
        _bad(f"NOT regexp_full_match(product, '{PRODUCT}')"),
    ),
    (
        {"metric": "invalid_count", "column": "request_id", "valid": {"regex": REQUEST_ID}},
        _bad(f"NOT regexp_full_match(request_id, '{REQUEST_ID}')"),
    ),
    (
        _any("failed_rows", must="price * quantity < 1000"),
        _bad("NOT (price * quantity < 1000)"),
    ),
    (_any("avg", "latency", where="is_member"), "avg(latency) FILTER (is_member)"),
]

RULES = [rule for rule, _ in _PAIRS]


def duckdb_query(files: Sequence[str]) -> str:
    """One row, with a column for each of `RULES`."""
    aggregates = ",\n  ".join(aggregate for _, aggregate in _PAIRS)
    return f"SELECT\n  {aggregates}\nFROM read_parquet({list(files)})"
