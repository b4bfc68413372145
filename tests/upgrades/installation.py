"""A small installation with one monitor of each kind.

`python -m tests.upgrades.installation NAME`, run with a release, keeps what that release stores
as NAME.tar.xz beside this file. An archive is never recorded again.
"""

import sqlite3
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from tests.project import Project
from tests.refresh.orders import day, orders

FOLDER = Path(__file__).parent
SPECS = """
catalogs:
  main: {location: ../lake}
channels:
  oncall: {url: "${env:ONCALL_URL}"}
monitors:
  orders:
    table_name: main.shop.orders
    time_series: {timestamp_col: at, granularities: [1 day, 1 week], lookback: all}
    slicing_exprs: [region]
    custom_metrics:
      - {name: revenue, type: aggregate, input_columns: [":table"],
         definition: sum(amount), output_data_type: double}
  scores:
    table_name: main.shop.scores
    inference_log:
      problem_type: classification
      timestamp_col: at
      granularities: [1 day]
      lookback: all
      model_id_col: model
      prediction_col: verdict
      label_col: outcome
      prediction_proba_col: probabilities
  customers:
    table_name: main.shop.customers
    snapshot: {}
    rules:
      - {name: has_country, metric: null_count, column: country}
    notifications:
      on_alert: {channels: [oncall]}
"""


def scores(days, first_id=0):
    ids = range(first_id, first_id + 8 * len(days))
    risks = [(n * 37 % 19 + 0.5) / 20 for n in ids]
    return {
        "at": [day(number + turn / 8) for number in days for turn in range(8)],
        "model": [f"v{n % 2}" for n in ids],
        "verdict": ["fraud" if risk > 0.5 else "fine" for risk in risks],
        "outcome": [("fraud", "fine", "fine", "fraud", None)[n % 5] for n in ids],
        "probabilities": pa.array(
            [{"fraud": risk, "fine": 1 - risk} for risk in risks],
            pa.map_(pa.string(), pa.float64()),
        ),
        "inputs": pa.array(
            [{f"input {k}": n for k in range(n % 3)} for n in ids], pa.map_(pa.string(), pa.int64())
        ),
    }


def customers(ids):
    return {
        "id": ids,
        "name": [f"c{n}" for n in ids],
        "country": [("NL", "NZ", "NZ", None)[n % 4] for n in ids],
    }


def record(root):
    project = Project(root)
    (project.specs / "monitors.yaml").write_text(SPECS)
    project.write("shop/orders", orders([-4, 1, 2]))
    project.write("shop/scores", scores(range(2)))
    # More distinct values than a summary keeps exactly, so that sketches are stored too.
    project.write("shop/customers", customers(range(2200)))
    run(project, "apply", "--auto-approve")
    # The channel has no URL here, so the alert stays in the outbox.
    run(project, "refresh", "--all")
    # Only the metrics remember the first day.
    project.table("shop/orders").delete(f"at < '{day(1).isoformat()}'")
    run(project, "refresh", "orders")


def forget_location(root):
    """The folder's own path is in the state, and in the commit that creates each output table."""
    for commit in root.rglob("_delta_log/*.json"):
        commit.write_text(commit.read_text().replace(root.resolve().as_uri(), "."))
    with closing(sqlite3.connect(root / "home/state.db", isolation_level=None)) as state:
        state.execute("UPDATE ledger SET specs_directory = 'specs'")
        state.execute("VACUUM")


def run(project, *arguments):
    finished = project.run(*arguments, RECONCILER_ACTOR="ci")
    assert finished.returncode == 0, finished.stderr


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with TemporaryDirectory() as root:
        record(Path(root))
        forget_location(Path(root))
        with tarfile.open(FOLDER / f"{sys.argv[1]}.tar.xz", "x:xz") as archive:
            archive.add(root, ".", filter=anonymous)
