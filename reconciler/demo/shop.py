"""The tables of an invented shop: five weeks up to now, with a few things gone wrong."""

from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.lake import sample
from reconciler.lake.location import Location

Array = npt.NDArray[Any]

DAYS = 35
CUSTOMERS = 5_000

_HOUR = np.timedelta64(3_600_000_000, "us")
_DAY = 24 * _HOUR


class Shop:
    """Incidents lie two or more days back, in windows that have finished at any time of day."""

    def __init__(self, lake: Path, now: datetime) -> None:
        self._lake = lake
        self._random = np.random.default_rng(7)
        now = now.astimezone(UTC).replace(tzinfo=None)
        self._now = np.datetime64(now, "us")
        self._today = datetime.combine(now.date(), time())
        self._orders_written = 0

    def write_history(self) -> int:
        """Returns the number of rows."""
        tables = {
            "crm/customers": self._customers(np.arange(CUSTOMERS)),
            "sales/orders": self._past_orders(),
            "ml/fraud_scores": self._fraud_scores(self._instants(1_000)),
            "ml/fraud_validation": self._fraud_validation(),
            "ml/delivery_estimates": self._delivery_estimates(),
            "sales/products": self._products(),
        }
        for name, rows in tables.items():
            self._append(name, rows)
        return sum(rows.num_rows for rows in tables.values())

    def write_bad_loads(self) -> int:
        """Refunds booked as orders, and a batch of customers loaded twice. Returns the rows."""
        orders = self._orders(np.full(400, self._now))
        amounts = orders["amount"].to_numpy()
        is_refund = pc.equal(orders["region"], "AMER").to_numpy() & (amounts > 80)
        orders = _with(orders, "amount", np.where(is_refund, -amounts, amounts))
        customers = self._customers(np.arange(120))
        self._append("sales/orders", orders)
        self._append("crm/customers", customers)
        return int(orders.num_rows + customers.num_rows)

    def _customers(self, ids: Array) -> pa.Table:
        size = len(ids)
        return pa.table(
            {
                "customer_id": ids,
                "email": [f"customer{number}@example.com" for number in ids],
                "country": self._choose(size, US=0.4, DE=0.25, JP=0.2, BR=0.15),
                "plan": self._choose(size, free=0.7, plus=0.25, business=0.05),
                "lifetime_value": self._random.lognormal(5.5, 0.9, size).round(2),
            }
        )

    def _products(self) -> pa.Table:
        """Nothing is wrong with these."""
        skus = [f"P{number:04}" for number in range(300)]
        return pa.table({"sku": skus, "price": self._random.uniform(2, 200, len(skus)).round(2)})

    def _past_orders(self) -> pa.Table:
        """Nine days ago a load lost most rows. Since three days ago, one region is in yen."""
        instants = self._instants(2_000, weekend_share=0.6)
        is_lost = (self._days_ago(instants) == 9) & (self._random.random(len(instants)) < 0.7)
        instants = instants[~is_lost]
        orders = self._orders(instants)
        amounts = orders["amount"].to_numpy()
        in_yen = pc.equal(orders["region"], "APAC").to_numpy() & (self._days_ago(instants) <= 3)
        return _with(orders, "amount", np.where(in_yen, (amounts * 150).round(), amounts))

    def _orders(self, instants: Array) -> pa.Table:
        size, first = len(instants), self._orders_written
        self._orders_written += size
        shipped: Array = instants + self._random.uniform(2, 40, size) * _HOUR
        return pa.table(
            {
                "order_id": np.arange(first, first + size),
                "customer_id": self._random.integers(0, CUSTOMERS, size),
                "ordered_at": _timestamps(instants),
                "shipped_at": _timestamps(shipped, missing=shipped > self._now),
                "status": np.where(shipped > self._now, "open", "shipped"),
                "region": self._choose(size, EMEA=0.35, AMER=0.35, APAC=0.3),
                "amount": self._random.lognormal(4, 0.6, size).round(2),
                "dt": np.char.replace(np.datetime_as_string(instants, "D"), "-", ""),
            }
        )

    def _fraud_scores(self, instants: Array) -> pa.Table:
        """Version 2 took over four days ago, and misses most fraud."""
        size, is_new = len(instants), self._days_ago(instants) <= 4
        is_fraud = self._random.random(size) < 0.12
        evidence = np.where(is_fraud, np.where(is_new, -0.7, 2.2), -3) + self._normal(1.3, size)
        chance = 1 / (1 + np.exp(-evidence))
        return pa.table(
            {
                "scored_at": _timestamps(instants),
                "model_version": np.where(is_new, "v2", "v1"),
                "account_days": self._random.exponential(400, size).astype(np.int32),
                "basket_value": self._random.lognormal(4 + is_fraud, 0.6).round(2),
                "verdict": np.where(chance > 0.5, "fraud", "genuine"),
                "probabilities": pa.MapArray.from_arrays(
                    np.arange(0, 2 * size + 1, 2, dtype=np.int32),
                    pa.array(np.tile(["fraud", "genuine"], size)),
                    pa.array(np.column_stack([chance, 1 - chance]).ravel()),
                ),
                "outcome": pa.array(
                    np.where(is_fraud, "fraud", "genuine"), mask=self._days_ago(instants) == 0
                ),
            }
        )

    def _fraud_validation(self) -> pa.Table:
        return self._fraud_scores(np.full(5_000, self._now - DAYS * _DAY)).drop_columns("scored_at")

    def _delivery_estimates(self) -> pa.Table:
        """The rail carrier has been half a day late since three days ago."""
        instants = self._instants(600)
        size, days_ago = len(instants), self._days_ago(instants)
        carrier = self._choose(size, road=0.5, rail=0.3, air=0.2)
        distance = self._random.gamma(3, 150, size).round()
        estimate = (18 + distance / 30).round(1)
        delay = self._normal(3, size) + 12 * ((carrier == "rail") & (days_ago <= 3))
        return pa.table(
            {
                "parcel_id": np.arange(size),
                "estimated_at": _timestamps(instants),
                "model_version": np.full(size, "v7"),
                "carrier": carrier,
                "weight_kg": self._random.lognormal(0.5, 0.8, size).round(2),
                "distance_km": distance,
                "estimated_hours": estimate,
                "actual_hours": pa.array((estimate + delay).round(1), mask=days_ago == 0),
            }
        )

    def _instants(self, a_day: int, weekend_share: float = 1) -> Array:
        days = []
        for back in range(DAYS, -1, -1):
            day = self._today - timedelta(days=back)
            count = self._random.poisson(a_day * (weekend_share if day.weekday() >= 5 else 1))
            days.append(np.datetime64(day, "us") + np.sort(self._random.random(count)) * _DAY)
        instants: Array = np.concatenate(days)
        return instants[instants <= self._now]

    def _days_ago(self, instants: Array) -> Array:
        days: Array = np.datetime64(self._today, "D") - instants.astype("datetime64[D]")
        return days.astype(np.int64)

    def _choose(self, size: int, **shares: float) -> Array:
        return self._random.choice(list(shares), size, p=list(shares.values()))

    def _normal(self, spread: float, size: int) -> Array:
        return self._random.normal(0, spread, size)

    def _append(self, name: str, rows: pa.Table) -> None:
        partitions = ["dt"] if "dt" in rows.column_names else None
        sample.write(Location(str(self._lake / name)), rows, partition_by=partitions)


def _timestamps(instants: Array, missing: Array | None = None) -> pa.Array:
    return pa.array(instants, pa.timestamp("us", "UTC"), mask=missing)


def _with(rows: pa.Table, column: str, values: Array) -> pa.Table:
    return rows.set_column(rows.column_names.index(column), column, pa.array(values))
