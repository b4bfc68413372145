"""Where tasks run: on threads in this process, or on a cluster."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_CPU_LIMIT = Path("/sys/fs/cgroup/cpu.max")


class Executor:
    """Threads suffice on one machine: Arrow and NumPy release the GIL where the time goes."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="task")

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results in order. Tasks may run elsewhere, so they and their items must pickle."""
        return self.map_here(task, items)

    def map_merged(
        self,
        task: Callable[[Item], Result],
        merge: Callable[[list[Result]], Result],
        items: Iterable[Item],
    ) -> Iterator[Result]:
        """As `map`, but neighbouring results may be merged where that spares them a journey."""
        return self.map(task, items)

    def map_here(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Always on this process's threads. Few results wait at a time, which bounds memory."""
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(self._pool.submit(task, item))
                if len(pending) > self.threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


@contextmanager
def open_executor(
    cluster: str | None = None, heartbeat: Callable[[], None] = lambda: None
) -> Iterator[Executor]:
    """`heartbeat` is called while a cluster is waited for, and may raise to end the wait."""
    if cluster:
        from reconciler.engine.cluster import ClusterExecutor

        executor: Executor = ClusterExecutor(cluster, available_cpus(), heartbeat)
    else:
        executor = Executor(available_cpus())
    try:
        yield executor
    finally:
        executor.close()


def available_cpus() -> int:
    """The processors that we may use. A container's limit is often far below the host's count."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = _CPU_LIMIT.read_text().split()
        return min(cpus or 1, math.ceil(int(quota) / int(period)))
    return cpus or 1
