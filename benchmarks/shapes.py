"""A first refresh of each shape of table, beside the peers: `python -m benchmarks.shapes`."""

import argparse
import multiprocessing
import shutil
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.processes import RECONCILER, Cost, declare, measure, typical
from benchmarks.rules import RULES

DAY = 86_400
QUERIES = ("DuckDB", "Polars")
REFERENCES = ("Polars by file", "decode only")


def series(granularity: str = "1 day") -> dict:
    return {"timestamp_col": "event_time", "granularities": [granularity], "lookback": "all"}


@dataclass(frozen=True)
class Shape:
    """`maker` and `options` are for `benchmarks.tables`; `every` and `by` for the peers."""

    maker: str = "standard"
    rows: int = 10_000_000
    options: dict = field(default_factory=dict)
    spec: dict = field(default_factory=lambda: {"time_series": series()})
    every: int | str = DAY
    by: str = ""
    peers: tuple[str, ...] = QUERIES


INFERENCE_LOG = series() | {
    "problem_type": "classification",
    "model_id_col": "model",
    "prediction_col": "prediction",
    "label_col": "label",
    "prediction_proba_col": "probabilities",
}
SHAPES = {
    "daily": Shape(peers=QUERIES + REFERENCES),
    "sliced": Shape(
        spec={"time_series": series(), "slicing_exprs": ["region"]},
        by="region",
        peers=(*QUERIES, "Polars by file"),
    ),
    "snapshot": Shape(spec={"snapshot": {}}, every=""),
    "shuffled": Shape("shuffled"),
    "small-cells": Shape(
        rows=2_000_000,
        options={"days": 6, "files": 6},
        spec={"time_series": series("5 minutes")},
        every=300,
    ),
    "wide": Shape("wide", 200_000),
    "small-files": Shape(rows=2_000_000, options={"files": 5000}),
    "inference": Shape("inference", spec={"inference_log": INFERENCE_LOG}, by="model"),
    "rules": Shape(spec={"rules": RULES}, peers=("DuckDB rules",)),
    "small": Shape(rows=10_000, options={"files": 1}),
}
HOURLY = series() | {"granularities": ["1 hour", "1 day"]}
ON_REQUEST = {
    "one-file": Shape("one_file"),
    "hourly-sliced": Shape(
        spec={"time_series": HOURLY, "slicing_exprs": ["region", "price > 20"]}, peers=()
    ),
}


def build(shape: Shape, folder: Path, seed: int, rows: int) -> None:
    from benchmarks import tables

    tables.write(folder / "table", getattr(tables, shape.maker)(seed, rows, **shape.options))
    (folder / "built").touch()


def prepared(shape: Shape, data: Path, seed: int, scale: float) -> Path:
    """Tables are kept between runs, and built in a process of their own to keep this one small."""
    rows = int(shape.rows * scale)
    folder = data / "-".join(map(str, [shape.maker, seed, rows, *shape.options.values()]))
    if not (folder / "built").exists():
        shutil.rmtree(folder, ignore_errors=True)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(build, (shape, folder, seed, rows))
    return folder


def warm(table: Path) -> None:
    """Some hosts drop files from the cache after a few idle seconds."""
    for file in table.rglob("*.*"):
        with file.open("rb") as content:
            while content.read(1 << 20):
                pass


def refresh(shape: Shape, folder: Path, settings: list[str]) -> Cost:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        project = Path(scratch)
        declare(project, table={"table_name": str(folder / "table"), **shape.spec})
        measure(RECONCILER, "apply", "--auto-approve", cwd=project)
        warm(folder / "table")
        return measure(RECONCILER, "refresh", "table", *settings, cwd=project)


def compare(name: str, shape: Shape, arguments: argparse.Namespace) -> str:
    folder = prepared(shape, arguments.data.resolve(), arguments.seed, arguments.scale)
    peers = () if arguments.alone else shape.peers
    settings = ["--cluster", arguments.cluster] if arguments.cluster else []
    costs: dict[str, list[Cost]] = {each: [] for each in ("reconciler", *peers)}
    for _ in range(arguments.runs):
        costs["reconciler"].append(refresh(shape, folder, settings))
        for peer in peers:
            command = ("-m", "benchmarks.peers", peer, folder / "table", shape.every, shape.by)
            warm(folder / "table")
            costs[peer].append(measure(sys.executable, *command))
    ours = typical(costs.pop("reconciler"))
    theirs = {peer: typical(each) for peer, each in costs.items()}
    queries = [cost.seconds for peer, cost in theirs.items() if peer not in REFERENCES]
    ratio = f"{min(queries) / ours.seconds:.1f}x" if queries else ""
    others = "; ".join(f"{peer} {cost}" for peer, cost in theirs.items())
    return f"| {name} | {ratio} | {ours} | {others} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help=f"of {', '.join(SHAPES | ON_REQUEST)}")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rows")
    parser.add_argument("--data", type=Path, default=Path(__file__).with_name("data"))
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    parser.add_argument("--cluster", help="the address of a Dask scheduler")
    arguments = parser.parse_args()
    print("| Shape | Speed-up | reconciler | Peers |\n|---|---|---|---|")
    for name in arguments.shapes or SHAPES:
        print(compare(name, (SHAPES | ON_REQUEST)[name], arguments), flush=True)


if __name__ == "__main__":
    main()
