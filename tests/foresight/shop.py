"""Orders up to today, with a column of each kind that `suggest` must tell apart."""

import uuid
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def orders(days_ago, seed=0):
    """A shop that is closed at weekends."""
    random = np.random.default_rng(seed)
    days = [day for day in days_ago if (TODAY - timedelta(day)).weekday() < 5]
    ago = np.repeat(days, 200)
    rows = len(ago)
    return {
        "ordered_at": [TODAY - timedelta(int(day)) for day in ago],
        "order_id": np.arange(rows) + seed * 10**6,
        "token": [str(uuid.UUID(bytes=random.bytes(16))) for _ in ago],
        "email": [f"user{number}@example.com" for number in random.integers(0, 5, rows)],
        "region": random.choice(["eu", "us", "no"], rows),
        "release": [f"r{(100 - day) // 10}" for day in ago],
        "rating": random.integers(1, 6, rows),
        "amount": random.lognormal(3, 1, rows),
        "odometer": (100 - ago) ** 2,
        "lucky": random.integers(-(2**40), 2**40, rows),
        "coupon": pa.array(random.integers(0, 10**6, rows), mask=random.random(rows) < 0.2),
    }
