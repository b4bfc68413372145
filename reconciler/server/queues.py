"""Limits on requests in progress, so that a burst takes neither all threads nor all memory.

A costly request waits for its turn without a thread. Those that run at once are far fewer than the
40 threads that routes share, and those that may wait are fewer than `MOST_REQUESTS`, so cheap
requests and the probes always find room.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from fastapi import Depends, HTTPException, Request

from reconciler.model.errors import ReconcilerError
from reconciler.server.access import FilteringAdmin, Operator, Viewer

AT_ONCE = 4
#: These count the requests that run and those that wait.
MOST_REQUESTS = 500
MOST_CHECKS = 200
MOST_CHECKS_OF_A_MONITOR = 50
MOST_READS = 100
MOST_CHANGES = 100

_RETRY_SECONDS = 5


class Limit:
    """Counts on the event loop alone, so it needs no lock."""

    def __init__(self, what: str, most: int) -> None:
        self._what, self._most, self._present = what, most, 0

    @contextmanager
    def admit(self) -> Iterator[None]:
        if self._present >= self._most:
            message = f"The daemon is busy with {self._most} {self._what}. Try again shortly."
            # Closing frees the socket, of which a process may have only so many.
            headers = {"Retry-After": str(_RETRY_SECONDS), "Connection": "close"}
            raise HTTPException(429, message, headers)
        self._present += 1
        try:
            yield
        finally:
            self._present -= 1


class Queue(Limit):
    def __init__(self, what: str, most: int, at_once: int = AT_ONCE) -> None:
        super().__init__(what, most)
        self.turn = asyncio.Semaphore(at_once)


class Queues:
    def __init__(self) -> None:
        self.checks = Queue("checks", MOST_CHECKS)
        self.reads = Queue("requests for metrics, reports or plans", MOST_READS)
        self.changes = Queue("changes to monitors", MOST_CHANGES)
        self._checks_by_monitor = WeakValueDictionary[str, Queue]()

    def checks_of(self, name: str) -> Queue:
        """A monitor has one run at a time, so a second turn would only be kept from the others."""
        new = Queue(f"checks of '{name}'", MOST_CHECKS_OF_A_MONITOR, at_once=1)
        return self._checks_by_monitor.setdefault(name, new)


# Each of these asks for a role first, so that a caller who lacks it takes no place.
async def _check_turn(request: Request, name: str, _access: Operator) -> AsyncIterator[None]:
    queues: Queues = request.app.state.queues
    of_monitor = queues.checks_of(name)
    with of_monitor.admit(), queues.checks.admit():
        async with of_monitor.turn, queues.checks.turn:
            await _drop_if_abandoned(request)
            yield


async def _read_turn(request: Request, _access: Viewer) -> AsyncIterator[None]:
    queues: Queues = request.app.state.queues
    with queues.reads.admit():
        async with queues.reads.turn:
            await _drop_if_abandoned(request)
            yield


async def _change_turn(request: Request, _access: FilteringAdmin) -> AsyncIterator[None]:
    queues: Queues = request.app.state.queues
    with queues.changes.admit():
        async with queues.changes.turn:
            yield


async def _drop_if_abandoned(request: Request) -> None:
    if await request.is_disconnected():
        raise ReconcilerError("The caller left while the request was waiting.")


# A turn ends with the route's function, so a slow download holds none.
CHECK_TURN = Depends(_check_turn, scope="function")
READ_TURN = Depends(_read_turn, scope="function")
CHANGE_TURN = Depends(_change_turn, scope="function")
