"""Emptying the outbox, with a thread for each destination, so one that hangs delays no other."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime

from reconciler.app import delivery
from reconciler.app.workspace import Workspace
from reconciler.store import outbox

log = logging.getLogger(__name__)

DELIVERY_THREADS = 16
#: All addresses share one server, which may hang, and which limits its connections.
MAIL_THREADS = 3


class Sender:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._threads = ThreadPoolExecutor(DELIVERY_THREADS, "deliver")
        self._mail_threads = ThreadPoolExecutor(MAIL_THREADS, "mail")
        self._draining: dict[str, Future[None]] = {}

    def step(self) -> None:
        for destination, drain in list(self._draining.items()):
            if drain.done():
                del self._draining[destination]
                if error := drain.exception():
                    log.error("Cannot deliver to %s", destination, exc_info=error)
        with self._workspace.database.read() as session:
            due = outbox.destinations(session, due_by=datetime.now(UTC))
        for destination in set(due) - self._draining.keys():
            threads = self._mail_threads if destination.startswith("email:") else self._threads
            self._draining[destination] = threads.submit(
                delivery.drain, self._workspace, destination
            )

    def close(self) -> None:
        for threads in (self._threads, self._mail_threads):
            threads.shutdown(wait=False, cancel_futures=True)
