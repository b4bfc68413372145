"""Whether cost follows the change, through the Python API: `python -m benchmarks.incremental`."""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import seaweed, tables
from benchmarks.processes import declare
from benchmarks.shapes import series, warm
from reconciler import Reconciler


@dataclass(frozen=True)
class Place:
    """Specs and state are in the folder. The tables are in the lake: that folder, or a bucket."""

    folder: Path
    lake: str

    @property
    def table(self) -> str:
        return f"{self.lake}/table"

    def child(self, name: str) -> "Place":
        (self.folder / name).mkdir()
        return Place(self.folder / name, f"{self.lake}/{name}")


class Monitored:
    def __init__(self, place: Place, granularity: str, seed: int) -> None:
        folder, self.table = place.folder, place.table
        self.rng, self.next_id = np.random.default_rng(seed), 10**10
        names = {"table_name": self.table, "output_schema_name": f"{place.lake}/metrics"}
        declare(folder, t={**names, "time_series": series(granularity)})
        self.reconciler = Reconciler(specs=folder / "specs", home=folder / "home")
        self.reconciler.apply()

    def refresh(self) -> float:
        started = time.perf_counter()
        (refresh,) = self.reconciler.refresh("t")
        assert refresh.state == "SUCCESS", refresh.message
        return time.perf_counter() - started

    def append(self, rows: int, day: float, days: float) -> float:
        times = tables.event_times(self.rng, rows, day, days)
        tables.write(self.table, [tables.standard_rows(self.rng, times, self.next_id)])
        self.next_id += rows
        return self.refresh()


def first_and_append(place: Place, seed: int, rows_a_day: int, days: int) -> tuple[float, float]:
    """The first refresh, and the median of five appends of 1% of thirty days' rows."""
    tables.write(place.table, tables.standard(seed, rows_a_day * days, days, days))
    os.sync()  # or a refresh's own fsync waits for the table that was just written
    warm(Path(place.table))
    monitored = Monitored(place, "1 day", seed)
    first = monitored.refresh()
    appends = [monitored.append(int(rows_a_day * 0.3), days + n * 0.3, 0.3) for n in range(5)]
    shutil.rmtree(place.folder)
    return first, statistics.median(appends)


def many_refreshes(place: Place, seed: int, count: int) -> list[float]:
    """Each refresh finds 2,000 new rows, from the next twenty minutes."""
    tables.write(place.table, tables.standard(seed, 2000, 1, 1))
    monitored = Monitored(place, "1 hour", seed)
    return [monitored.append(2000, 1 + step / 72, 1 / 72) for step in range(count)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--refreshes", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--s3", action="store_true", help="keep the tables in SeaweedFS")
    arguments = parser.parse_args()
    if arguments.refreshes <= 10:
        parser.error("--refreshes must be more than 10")
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        bucket = seaweed.bucket(Path(scratch, "objects"))
        root = Place(Path(scratch), cleanup.enter_context(bucket) if arguments.s3 else scratch)
        seed, rows_a_day = arguments.seed, arguments.rows // 30
        seconds = many_refreshes(root.child("many"), seed, arguments.refreshes)
        early, late = statistics.median(seconds[10:60]), statistics.median(seconds[-50:])
        print(f"refreshes 11 to 60: {early:.3f} s; the last 50: {late:.3f} s")
        print(f"  ratio {late / early:.2f} (target: at most 1.5)", flush=True)
        first, append = first_and_append(root.child("standard"), seed, rows_a_day, 30)
        print(f"first refresh: {first:.2f} s; after appending 1%: {append:.3f} s")
        print(f"  ratio {append / first:.3f} (target: at most 0.1)", flush=True)
        first, large = first_and_append(root.child("large"), seed, rows_a_day, 300)
        print(f"ten times the table: first refresh {first:.2f} s; the same append {large:.3f} s")
        print(f"  ratio {large / append:.2f} (target: at most 1.5)")


if __name__ == "__main__":
    main()
