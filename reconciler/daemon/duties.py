"""The daemon's work by the clock: firing schedules, sending messages and tidying up."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from reconciler.app import delivery, incidents, transitions, triggers
from reconciler.app.workspace import Workspace
from reconciler.store import locks, outbox, runs, silences
from reconciler.store.incidents import monitors_to_review
from reconciler.store.incidents import prune as prune_incidents
from reconciler.store.triggers import with_time_come, with_unseen_spec

log = logging.getLogger(__name__)

#: So that firings stay punctual while a large apply is being taken in.
SPECS_PER_STEP = 100
DELIVERY_THREADS = 16
#: All addresses share one server, which may hang, and which limits its connections.
MAIL_THREADS = 3
KEEP_RUNS_FOR = timedelta(days=30)
KEEP_RUNS_AT_LEAST = 100
KEEP_RUNS_AT_MOST = 10_000
KEEP_ALERTS_FOR = timedelta(days=90)


def fire_triggers(workspace: Workspace, started: float) -> None:
    """`started` is when the daemon did, by `time.monotonic`."""
    awake_for = timedelta(seconds=time.monotonic() - started)
    with workspace.database.read() as session:
        due = with_time_come(session, datetime.now(UTC))
        changed = with_unseen_spec(session)[:SPECS_PER_STEP]
    for monitor_id in dict.fromkeys(due + changed):
        with transitions.locked(workspace, monitor_id) as steps:
            if steps:
                triggers.notice_time(steps, datetime.now(UTC), awake_for)


def review_incidents(workspace: Workspace) -> None:
    with workspace.database.read() as session:
        due = monitors_to_review(session, datetime.now(UTC))
    for monitor_id in due:
        with transitions.locked(workspace, monitor_id) as steps:
            if steps:
                incidents.review(steps.session, steps.monitor)


def take_over(workspace: Workspace, own_runs: set[int]) -> None:
    """Fail the runs of processes that have died, which queues those of a daemon again."""
    with workspace.database.read() as session:
        others = [row for row in runs.running(session) if row.id not in own_runs]
    for row in others:
        if lock := locks.try_monitor(workspace.database, row.monitor_id):
            with lock, transitions.locked(workspace, row.monitor_id) as steps:
                if steps:
                    steps.bury_the_dead()


def prune(workspace: Workspace) -> None:
    """The audit log is never pruned."""
    now = datetime.now(UTC)
    with workspace.database.transaction() as session:
        prune_incidents(session, now - KEEP_ALERTS_FOR)
        silences.prune(session, now - KEEP_ALERTS_FOR)
        crowded = runs.monitors_with_more_than(session, KEEP_RUNS_AT_LEAST)
    for monitor_id in crowded:
        with workspace.database.transaction() as session:
            runs.prune(session, monitor_id, now - KEEP_RUNS_FOR, KEEP_RUNS_AT_LEAST)
            runs.prune(session, monitor_id, now, KEEP_RUNS_AT_MOST)


class Courier:
    """Empties the outbox, with a thread for each destination, so one that hangs delays no other."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._threads = ThreadPoolExecutor(DELIVERY_THREADS, "deliver")
        self._mail_threads = ThreadPoolExecutor(MAIL_THREADS, "mail")
        self._rounds: dict[str, Future[None]] = {}

    def step(self) -> None:
        for destination, round_ in list(self._rounds.items()):
            if round_.done():
                del self._rounds[destination]
                if error := round_.exception():
                    log.error("Cannot deliver to %s", destination, exc_info=error)
        with self._workspace.database.read() as session:
            due = outbox.destinations(session, due_by=datetime.now(UTC))
        for destination in set(due) - self._rounds.keys():
            threads = self._mail_threads if destination.startswith("email:") else self._threads
            round_ = threads.submit(delivery.drain, self._workspace, destination)
            self._rounds[destination] = round_

    def close(self) -> None:
        for threads in (self._threads, self._mail_threads):
            threads.shutdown(wait=False, cancel_futures=True)
