"""The examples in the pages on suggestions and anomalies work."""

import os
import re
import subprocess
from pathlib import Path

import pyarrow as pa

from tests.foresight.shop import orders
from tests.project import COMMAND

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    return re.search(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)[1]


def test_suggesting_into_a_file_and_backtesting_it(project):
    project.write("orders", pa.table(orders(range(28, 0, -1))).select(["ordered_at", "amount"]))
    done = subprocess.run(
        ["sh", "-ec", example("suggest-and-backtest.md", "sh")],
        cwd=project.root,
        env=project.environment(PATH=f"{Path(COMMAND).parent}:{os.defpath}"),
        capture_output=True,
        text=True,
    )
    assert "Backtest of daily_volume:" in done.stdout, done.stderr
    assert "in error" not in done.stdout


def test_the_anomaly_rules_bind(project):
    project.write("orders", orders([1, 2, 3]))
    (project.specs / "orders.yaml").write_text(example("anomalies.md", "yaml"))
    (change,) = project.api.plan(backtest="3 days").changes
    assert [each.after.errors for each in change.backtests] == [0, 0]
