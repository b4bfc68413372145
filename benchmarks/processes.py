"""Whole processes, timed from outside."""

import compileall
import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

RECONCILER = str(Path(sys.executable).with_name("reconciler"))

# As pip does when it installs. An editable install might otherwise compile itself at every start.
compileall.compile_dir(Path(__file__).parents[1] / "reconciler", quiet=1)


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def measure(*command: object, cwd: Path | None = None, **environment: str) -> Cost:
    """A child's peak memory is never below its parent's, so the caller must stay small."""
    started = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), cwd=cwd, env=os.environ | environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {' '.join(map(str, command))}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def typical(costs: list[Cost]) -> Cost:
    """The median time and the highest peak."""
    seconds = statistics.median(cost.seconds for cost in costs)
    return Cost(seconds, max(cost.megabytes for cost in costs))


def declare(folder: Path, **monitors: dict) -> None:
    (folder / "specs").mkdir(exist_ok=True)
    (folder / "specs" / "monitors.json").write_text(json.dumps({"monitors": monitors}))
