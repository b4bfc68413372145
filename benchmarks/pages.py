"""The dashboard's pages on a large installation, from a daemon: `python -m benchmarks.pages`."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks import installations
from tests.daemons import Daemon
from tests.project import Project

TOKEN = "benchmark"
TARGET_SECONDS = 0.5

HOURS = "/monitors/orders?granularity=1+hour&period=all"
PAGES = {
    "Overview": "/",
    "Overview, searched": "/?text=table_9",
    "Monitor, as it opens": "/monitors/orders",
    "Monitor, every hourly window": HOURS,
    "The same, of a slice and a drift metric": HOURS
    + "&slice=region%3DEU&column=amount&metric=ks_test.statistic",
    "Alerts": "/alerts",
    "Audit log": "/audit",
}


def fetch(daemon: Daemon, path: str) -> tuple[float, int]:
    """The seconds until the last byte, and the size of the page."""
    started = time.perf_counter()
    answer = daemon.get(path, headers={"Authorization": f"Bearer {TOKEN}"})
    seconds = time.perf_counter() - started
    if not answer.ok or (path.startswith("/monitors/") and "drift-chart" not in answer.text):
        raise SystemExit(f"Failed: {path}: {answer.text[:500]}")
    return seconds, len(answer.content)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, default=1000)
    parser.add_argument("--hours", type=int, default=365 * 24)
    parser.add_argument("--history", type=int, default=20_000, help="runs and audit entries")
    parser.add_argument("--runs", type=int, default=7)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project, size = Project(Path(scratch)), (given.monitors, given.hours, given.history)
        project.specs.rmdir()
        with installations.build(project.root, *size, paused=True) as reconciler:
            project.home = reconciler.home
        print(f"{given.monitors:,} monitors, {given.hours:,} hourly windows\n")
        print(f"| Page | First, ms | Median, ms | kB | Within {TARGET_SECONDS:g} s |")
        print("|---|--:|--:|--:|---|")
        with Daemon(project, RECONCILER_TOKEN=TOKEN) as daemon:
            for name, path in PAGES.items():
                first, length = fetch(daemon, path)
                median = statistics.median(fetch(daemon, path)[0] for _ in range(given.runs))
                figures = f"{first * 1000:,.0f} | {median * 1000:,.0f} | {length / 1000:,.0f}"
                print(f"| {name} | {figures} | {'yes' if median <= TARGET_SECONDS else 'no'} |")


if __name__ == "__main__":
    main()
