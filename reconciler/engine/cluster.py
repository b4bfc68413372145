"""The executor for a Dask distributed cluster. Tasks go out and summaries come back, never rows."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from itertools import islice
from typing import Any

from reconciler.engine.tasks import Executor, Item, Result
from reconciler.model.errors import ReconcilerError

try:
    import distributed
except ImportError:
    raise ReconcilerError(
        "--cluster needs Dask. Install reconciler with its 'dask' extra."
    ) from None

_FAN_IN = 4
# A merge of summaries that share no cell is as large as all of them, and must fit in a worker.
_TASKS_IN_A_TREE = 16
_CONNECT_SECONDS = 10
_VERSION = version("lakehouse-reconciler")


class ClusterExecutor(Executor):
    """Dask computes again what a lost worker held, and the results are taken in order."""

    def __init__(self, address: str, threads: int, heartbeat: Callable[[], None]) -> None:
        super().__init__(threads)
        self._heartbeat = heartbeat
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise ReconcilerError(f"Cannot reach the Dask cluster at {address}: {error}") from None

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return self._in_order((self._submit(task, item) for item in items), self._slots() * 2)

    def map_merged(
        self,
        task: Callable[[Item], Result],
        merge: Callable[[list[Result]], Result],
        items: Iterable[Item],
    ) -> Iterator[Result]:
        def tree(leaves: list[Item]) -> Any:
            level = [self._submit(task, item) for item in leaves]
            while len(level) > 1:
                level = [self._submit(merge, children) for children in _runs(level, _FAN_IN)]
            return level[0]

        trees = map(tree, _runs(items, _TASKS_IN_A_TREE))
        return self._in_order(trees, self._slots() * 2 // _TASKS_IN_A_TREE + 1)

    def close(self) -> None:
        """The scheduler drops the tasks of a client that has left."""
        self._client.close()
        super().close()

    def _submit(self, function: Callable[[Any], Any], argument: object) -> Any:
        return self._client.submit(_on_worker, _VERSION, function, argument, pure=False)

    def _slots(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)

    def _in_order(self, futures: Iterator[Any], ahead: int) -> Iterator[Any]:
        pending = deque(islice(futures, ahead))
        while pending:
            pending.extend(islice(futures, 1))
            yield self._result(pending.popleft())

    def _result(self, future: Any) -> Any:
        while True:
            self._heartbeat()
            try:
                return future.result(timeout=1)
            except TimeoutError:
                continue
            except (distributed.KilledWorker, distributed.CancelledError) as error:
                raise ReconcilerError(f"The Dask cluster could not run a task: {error}") from None


def _on_worker(coordinator: str, function: Callable[[Item], Result], argument: Item) -> Result:
    """Summaries from different releases might merge without error and still be wrong."""
    if coordinator != _VERSION:
        raise ReconcilerError(
            f"A Dask worker has reconciler {_VERSION}, and this process has {coordinator}. "
            "Install the same version on both."
        )
    return function(argument)


def _runs(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])
