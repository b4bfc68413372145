"""Seeded Delta tables for the benchmarks."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import write_deltalake

DAY = 86_400_000_000
FIRST_DAY = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp()) * 1_000_000
CLASSES = ["approve", "review", "reject", "escalate", "defer"]


def write(path: Path, appends: Iterable[pa.Table | pa.RecordBatchReader]) -> None:
    """Each append becomes one file, however large."""
    for rows in appends:
        write_deltalake(path, rows, mode="append", target_file_size=1 << 40)


def event_times(rng: np.random.Generator, rows: int, day: float, days: float = 1) -> pa.Array:
    start = FIRST_DAY + int(day * DAY)
    instants = np.sort(rng.integers(start, start + int(days * DAY), rows))
    return pa.array(instants, pa.timestamp("us", "UTC"))


def zipf_strings(rng: np.random.Generator, rows: int, prefix: str, values: int) -> pa.Array:
    shares = 1 / np.arange(1, values + 1)
    picks = rng.choice(values, rows, p=shares / shares.sum())
    return pa.array([f"{prefix}-{value}" for value in range(values)]).take(picks)


def standard_rows(rng: np.random.Generator, times: pa.Array, first_id: int) -> pa.Table:
    """The twenty columns of the standard table, one row for each of `times`."""
    rows = len(times)

    def with_nulls(values: np.ndarray, share: float) -> pa.Array:
        return pa.array(values, mask=rng.random(rows) < share)

    tokens = pa.array(rng.integers(10**15, 2 * 10**17, rows)).cast(pa.string())
    return pa.table(
        {
            "event_time": times,
            "event_date": times.cast(pa.date32()),
            "id": np.arange(first_id, first_id + rows),
            "user_id": rng.integers(0, 2_000_000, rows),
            "quantity": with_nulls(rng.poisson(3, rows).astype(np.int32), 0.01),
            "status_code": rng.choice(np.array([200, 301, 404, 500], np.int32), rows),
            **{f"feature_{i}": with_nulls(rng.normal(i, 1 + i, rows), 0.02 * i) for i in range(4)},
            "price": rng.lognormal(3, 1, rows).round(2),
            "latency": rng.exponential(120, rows),
            "score": rng.random(rows, np.float32),
            "is_member": rng.random(rows) < 0.3,
            "device": zipf_strings(rng, rows, "device", 5),
            "region": zipf_strings(rng, rows, "region", 8),
            "channel": zipf_strings(rng, rows, "channel", 12),
            "country": zipf_strings(rng, rows, "country", 200),
            "product": zipf_strings(rng, rows, "product", 20_000),
            "request_id": pc.binary_join_element_wise("req", tokens, "-"),
        }
    )


def standard(seed: int, rows: int, days: int = 30, files: int = 30) -> Iterable[pa.Table]:
    """Rows in time order."""
    rng, each, span = np.random.default_rng(seed), rows // files, days / files
    for file in range(files):
        yield standard_rows(rng, event_times(rng, each, file * span, span), file * each)


def one_file(seed: int, rows: int) -> Iterable[pa.RecordBatchReader]:
    schema = next(iter(standard(seed, 30))).schema
    batches = (batch for day in standard(seed, rows) for batch in day.to_batches())
    yield pa.RecordBatchReader.from_batches(schema, batches)


def shuffled(seed: int, rows: int, days: int = 30) -> Iterable[pa.Table]:
    """Every file holds every day."""
    rng, each = np.random.default_rng(seed), rows // days
    for file in range(days):
        ordered = standard_rows(rng, event_times(rng, each, 0, days), file * each)
        yield ordered.take(rng.permutation(each))


def wide(seed: int, rows: int, columns: int = 500, days: int = 4) -> Iterable[pa.Table]:
    rng, each = np.random.default_rng(seed), rows // days
    makers = [
        lambda: rng.normal(0, 1, each),
        lambda: rng.exponential(5, each),
        lambda: pa.array(rng.random(each), mask=rng.random(each) < 0.05),
        lambda: rng.integers(0, 1000, each),
        lambda: zipf_strings(rng, each, "value", 50),
    ]
    for day in range(days):
        features = {f"c{i}": makers[i % len(makers)]() for i in range(1, columns)}
        yield pa.table({"event_time": event_times(rng, each, day), **features})


def inference(seed: int, rows: int, days: int = 30) -> Iterable[pa.Table]:
    """Three models that predict five classes, with probabilities and a few features."""
    rng, each, classes = np.random.default_rng(seed), rows // days, pa.array(CLASSES)
    for day in range(days):
        labels = rng.integers(0, len(CLASSES), each)
        odds = np.exp(rng.normal(0, 1, (each, len(CLASSES))) + 2 * np.eye(len(CLASSES))[labels])
        yield pa.table(
            {
                "event_time": event_times(rng, each, day),
                "model": zipf_strings(rng, each, "model", 3),
                "prediction": classes.take(odds.argmax(axis=1)),
                "label": classes.take(pa.array(labels, mask=rng.random(each) < 0.1)),
                "probabilities": pa.MapArray.from_arrays(
                    np.arange(each + 1, dtype=np.int32) * len(CLASSES),
                    classes.take(np.tile(np.arange(len(CLASSES)), each)),
                    (odds / odds.sum(axis=1, keepdims=True)).ravel(),
                ),
                "amount": rng.lognormal(3, 1, each).round(2),
                "age": rng.integers(18, 90, each),
                "region": zipf_strings(rng, each, "region", 8),
            }
        )
