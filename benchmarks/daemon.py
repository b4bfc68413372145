"""A daemon with many monitors, each on a local table: `python -m benchmarks.daemon`."""

import argparse
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from tests.daemons import Daemon
from tests.project import Project
from tests.sinks import Webhook

SHARED = """\
channels:
  hook: {{url: "{url}"}}
defaults:
  notifications: {{on_alert: {{channels: [hook]}}}}
"""
MONITOR = """\
monitors:
  {name}:
    table_name: ../lake/{name}
    owner: {owner}
    snapshot: {{}}
    rules:
      - {{metric: null_count, column: id}}
      - {{metric: row_count, expect: "> 0"}}
"""
ROWS = {"id": range(100), "region": ["east", "west"] * 50}


def seconds_until(condition: Callable[[], object], patience: float = 1800) -> float:
    started = time.perf_counter()
    while not condition():
        if time.perf_counter() - started > patience:
            raise SystemExit("The daemon did not get there.")
        time.sleep(0.02)
    return time.perf_counter() - started


class Site:
    def __init__(self, root: Path, monitors: int, webhook: Webhook) -> None:
        self.project, self.webhook = Project(root), webhook
        self.names = [f"table_{number}" for number in range(monitors)]
        (self.project.specs / "shared.yaml").write_text(SHARED.format(url=webhook.url))
        for name in self.names:
            self.project.write(name, ROWS)
            self.declare(name, "first")

    def declare(self, name: str, owner: str) -> None:
        (self.project.specs / f"{name}.yaml").write_text(MONITOR.format(name=name, owner=owner))

    def has_read(self, names: list[str]) -> None:
        """Wait until each table's newest commit has been refreshed."""
        for name in names:
            version = self.project.table(name).version()
            seconds_until(lambda name=name, version=version: self._read(name) == version)

    def edit(self, name: str) -> float:
        self.declare(name, "second")
        return seconds_until(lambda: self.project.api.show(name).owner == "second")

    def bad_commit(self, name: str) -> float:
        self.project.write(name, {"id": [1, None], "region": ["east", "west"]})
        return seconds_until(lambda: f"[RED] {name}: null_count_id" in self.webhook.titles)

    def _read(self, name: str) -> int | None:
        latest = self.project.api.refreshes(name, 1)
        return latest[0].table_version if latest and latest[0].state == "SUCCESS" else None


def processes(daemon: Daemon) -> list[psutil.Process]:
    return [psutil.Process(daemon.process.pid), *daemon.children()]


def idle_share(daemon: Daemon, seconds: float) -> float:
    """Of one core, for the daemon and its workers together."""
    before = {each: sum(each.cpu_times()[:2]) for each in processes(daemon)}
    time.sleep(seconds)
    alive = (each for each in before if each.is_running())
    return sum(sum(each.cpu_times()[:2]) - before[each] for each in alive) / seconds


def report_memory(site: Site, daemon: Daemon, refreshes: int, steps: int = 10) -> None:
    """Each refresh follows a commit, to one table after another."""
    batch = min(max(refreshes // steps, 1), len(site.names))
    for done in range(0, refreshes, batch):
        names = [site.names[(done + number) % len(site.names)] for number in range(batch)]
        for name in names:
            site.project.write(name, ROWS)
        site.has_read(names)
        own, *workers = (each.memory_info().rss / 2**20 for each in processes(daemon))
        print(f"  {done + batch:>6,}: daemon {own:.0f} MB, largest worker {max(workers):.0f} MB")


def spread(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, default=1000)
    parser.add_argument("--refreshes", type=int, default=2000)
    parser.add_argument("--trials", type=int, default=10, help="of an edit and of a bad commit")
    parser.add_argument("--idle-seconds", type=float, default=30)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    rng = random.Random(1)

    def trials(measure: Callable[[str], float]) -> str:
        # The pauses put each trial at another point of the daemon's cycles.
        names = rng.sample(site.names, arguments.trials)
        return spread([time.sleep(rng.uniform(1, 2)) or measure(name) for name in names])

    with tempfile.TemporaryDirectory() as scratch, Webhook() as webhook:
        site = Site(Path(scratch), arguments.monitors, webhook)
        started = time.perf_counter()
        with Daemon(site.project, workers=arguments.workers) as daemon:
            seconds_until(lambda: len(site.project.api.list()) == len(site.names))
            site.has_read(site.names)
            print(f"start and first refreshes: {time.perf_counter() - started:.0f} s", flush=True)
            share = idle_share(daemon, arguments.idle_seconds)
            print(f"idle: {share:.1%} of a core (target: under 10%)", flush=True)
            print(f"spec edit applied: {trials(site.edit)} (target: 2 s)", flush=True)
            print(f"bad commit to webhook: {trials(site.bad_commit)} (target: 5 s)", flush=True)
            print("memory, by number of refreshes (target: flat):")
            report_memory(site, daemon, arguments.refreshes)
            daemon.stop()


if __name__ == "__main__":
    main()
