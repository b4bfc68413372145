"""Run the daemon while everything around it breaks, then check that no harm was done."""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from random import Random
from subprocess import TimeoutExpired
from threading import Event

from benchmarks.faults import checks, troubles
from benchmarks.faults.stage import Stage
from benchmarks.faults.writers import Writer

KILLS_A_MINUTE = 5
_WAIT_FOR_WORK_SECONDS = 30
# Longer than the longest wait between two attempts to deliver a message.
RECOVERY_SECONDS = 420


class Storm:
    """Writers, a killer and two makers of trouble, each on a thread of its own."""

    def __init__(self, stage: Stage, seconds: float) -> None:
        self.events = Counter[str]()
        self._stage, self._seconds, self._over = stage, seconds, Event()
        self._started = time.monotonic()

    def run(self, random: Random) -> None:
        possible = troubles.possible(self._stage)
        # The clock has one setting, and so has the channel: one thread makes all their troubles.
        outside = [each for each in possible if each.__name__.startswith(("clock", "channel"))]
        inside = [each for each in possible if each not in outside]
        jobs: list[tuple] = [(self._kill,), (self._trouble, outside), (self._trouble, inside)]
        jobs += [(self._write, writer) for writer in self._stage.writers.values()]
        with ThreadPoolExecutor(len(jobs)) as pool:
            running = [pool.submit(*job, Random(random.random())) for job in jobs]
            try:
                time.sleep(self._seconds)
            finally:
                self._over.set()
        for job in running:
            job.result()

    def _write(self, writer: Writer, random: Random) -> None:
        while not self._over.wait(random.uniform(0.5, 3)):
            writer.step((time.monotonic() - self._started) / self._seconds)

    def _kill(self, random: Random) -> None:
        """A kill waits for a refresh to begin, as those that hit an idle daemon prove little."""
        stage = self._stage
        # Now and then comes a lull, in which refreshes get to finish.
        while self._supervise(random.choice([1, 2, 3, 18])):
            earlier = stage.running()
            if not self._supervise(_WAIT_FOR_WORK_SECONDS, until=partial(stage.running, earlier)):
                return
            time.sleep(random.uniform(0, 0.3))
            if random.random() < 0.6 and stage.daemon.kill_workers():
                self._note("workers killed")
            else:
                self._note("daemon killed")
                stage.daemon.restart()

    def _supervise(self, seconds: float, until: Callable[[], object] = lambda: False) -> bool:
        """Restart a daemon that exits, as one does that starts without its database."""
        daemon, deadline = self._stage.daemon, time.monotonic() + seconds
        while not self._over.wait(0.1) and time.monotonic() < deadline and not until():
            if daemon.process.poll() is not None:
                self._note("daemon exited", daemon.last_words())
                daemon.restart()
        return not self._over.is_set()

    def _trouble(self, kinds: list[troubles.Trouble], random: Random) -> None:
        while True:
            for trouble in random.sample(kinds, len(kinds)):
                if self._over.wait(random.uniform(3, 15)):
                    return
                self._note(trouble.__name__.replace("_", " "))
                with trouble(self._stage, random):
                    self._over.wait(random.uniform(3, 15))

    def _note(self, event: str, detail: str = "") -> None:
        self.events[event] += 1
        print(f"{time.strftime('%H:%M:%S')}  {event}  {detail}".strip(), flush=True)


def lasting(check: Callable[[Stage], Iterator[str]], stage: Stage, seconds: float) -> list[str]:
    """What is still wrong after waiting for it to pass."""
    deadline = time.monotonic() + seconds
    while (problems := list(check(stage))) and time.monotonic() < deadline:
        time.sleep(2)
    return problems


def run(stage: Stage, minutes: float, random: Random) -> dict[str, list[str]]:
    storm = Storm(stage, minutes * 60)
    storm.run(random)
    with suppress(TimeoutExpired):  # it may just have been started without its database
        stage.daemon.process.wait(5)
        stage.daemon.restart()
    # With no new commit, a monitor that has long been failing is left alone for up to an hour.
    for writer in stage.writers.values():
        writer.append()
    started = time.monotonic()
    found = {"nothing is stuck": lasting(checks.nothing_is_stuck, stage, RECOVERY_SECONDS)}
    print(f"\nRecovery: {time.monotonic() - started:.0f} s. Troubles: {dict(storm.events)}")
    ended = Counter[str]()
    for name, writer in stage.writers.items():
        ended += (states := Counter(str(refresh.state) for refresh in stage.api.refreshes(name)))
        print(f"{name}: writes {dict(writer.done)}, refreshes {dict(states)}")
    stage.daemon.close()
    found["no worker is left"] = lasting(checks.no_worker_is_left, stage, 30)
    for check in (
        checks.metrics_equal_a_recompute,
        checks.no_alert_is_lost,
        checks.each_commit_is_judged_once,
    ):
        found[check.__name__.replace("_", " ")] = list(check(stage))
    kills = storm.events["daemon killed"] + storm.events["workers killed"]
    # On a machine too busy for the daemon to get going, the other checks would pass for nothing.
    counts = {"kills": kills, "refreshes that succeeded": ended["SUCCESS"]}
    found["the run was hard enough"] = [
        f"Only {count} {what}."
        for what, count in counts.items()
        if count < minutes * KILLS_A_MINUTE
    ]
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    folder, random = Path(tempfile.mkdtemp(prefix="faults-")), Random(arguments.seed)
    folder.chmod(0o711)  # PostgreSQL may run as another user
    print(f"The daemon's log is in {folder}, which stays if a check fails.")
    with ExitStack() as cleanup:
        found = run(Stage(folder, random, cleanup), arguments.minutes, random)
    for name, problems in found.items():
        print(f"{'FAILED' if problems else 'ok':6}  {name}", *problems[:20], sep="\n        ")
    if any(found.values()):
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
