"""A whole installation to time pages, routes and commands on."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
from deltalake import write_deltalake

from reconciler import Reconciler
from reconciler.model.runs import Reason, RunState
from reconciler.store import audit
from reconciler.store import monitors as stored
from reconciler.store.runs import RunRow

ROWS_AN_HOUR = 40

ORDERS = {
    "table_name": "main.sales.orders",
    "output_schema_name": "main.monitoring",
    "owner": "sales",
    "time_series": {"timestamp_col": "at", "granularities": ["1 hour", "1 day"], "lookback": "all"},
    "slicing_exprs": ["region"],
    "rules": [
        {"metric": "duplicate_count", "column": "id"},
        # It fails, so there is an alert; it is weak, so the gate passes.
        {"metric": "null_count", "column": "amount", "strength": "weak"},
        {"name": "volume", "metric": "count", "scope": "window", "granularity": "1 hour"}
        | {"expect": "> 0"},
    ],
}


def build(root: Path, monitors: int, hours: int, history: int, paused: bool = False) -> Reconciler:
    """`orders` is refreshed, with `hours` hourly windows. The others have no table.

    There are `history` further runs and audit entries, half of them of `orders`.
    A daemon leaves `paused` monitors alone.
    """
    write_deltalake(root / "lake/sales/orders", orders(hours))
    specs = {"orders": ORDERS} | {f"table_{n}": _another(n) for n in range(1, monitors)}
    (root / "specs").mkdir()
    (root / "specs/lake.json").write_text('{"catalogs": {"main": {"location": "../lake"}}}')
    for name, spec in specs.items():
        declared = {"monitors": {name: spec | {"paused": paused}}}
        (root / f"specs/{name}.json").write_text(json.dumps(declared))

    reconciler = Reconciler(root / "specs", root / ".reconciler")
    reconciler.apply()
    _add_history(reconciler, history)
    (refresh,) = reconciler.refresh("orders")
    if refresh.state != "SUCCESS":
        raise SystemExit(f"The refresh failed: {refresh.message}")
    return reconciler


def orders(hours: int) -> pa.Table:
    rng, rows = np.random.default_rng(0), hours * ROWS_AN_HOUR
    now = np.datetime64(datetime.now(UTC).replace(tzinfo=None), "us")
    ages = np.arange(rows, 0, -1) * np.timedelta64(3600 // ROWS_AN_HOUR, "s")
    return pa.table(
        {
            "id": np.arange(rows),
            "at": pa.array(now - ages, pa.timestamp("us", "UTC")),
            "region": rng.choice(["EU", "US", "APAC"], rows),
            "amount": pa.array(rng.lognormal(3, 1, rows), mask=np.arange(rows) % 100 == 0),
        }
    )


def _another(n: int) -> dict:
    return {
        "table_name": f"main.sales.table_{n}",
        "output_schema_name": "main.monitoring",
        "owner": f"team-{n % 20}",
        "time_series": {"timestamp_col": "at", "granularities": ["1 day"]},
        "schedule": {"quartz_cron_expression": f"0 {n % 60} 6 * * ?"},
        "rules": [{"metric": "null_count", "column": "id"}],
    }


def _add_history(reconciler: Reconciler, count: int) -> None:
    now = datetime.now(UTC)
    with reconciler.database.transaction() as session:
        first, *others = everything = stored.all_monitors(session)
        for monitor in others:
            stored.set_status(session, monitor, stored.MonitorStatus.ACTIVE)
        for n in range(count):
            monitor = first if n % 2 else everything[n // 2 % len(everything)]
            at = now - timedelta(seconds=10 * (count - n))
            times = ("scheduled_at", "queued_at", "not_before", "started_at", "ended_at")
            run = {"state": RunState.SUCCESS, "reason": Reason.COMMIT, **dict.fromkeys(times, at)}
            session.add(RunRow(monitor_id=monitor.id, monitor_version=0, **run))
            audit.record(
                session, actor="daemon", kind="refresh", action="succeeded", name=monitor.name
            )
