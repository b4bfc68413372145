"""Handing queued runs to workers, and stopping those that are cancelled or out of time."""

import logging
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from reconciler.app import reports, transitions
from reconciler.app.runs import abort, lost_ownership, timed_out
from reconciler.app.transitions import Transitions
from reconciler.app.workspace import Workspace
from reconciler.daemon import duties
from reconciler.daemon.pool import Ending, Pool
from reconciler.daemon.worker import Job
from reconciler.model.errors import ConflictError, NotFoundError
from reconciler.model.runs import RunState
from reconciler.store import locks, monitors, runs
from reconciler.store.database import Session
from reconciler.store.runs import RunRow

log = logging.getLogger(__name__)

TICK_SECONDS = 0.2
TAKE_OVER_SECONDS = 2.0
#: How long a monitor is left alone after a worker found it taken.
BUSY_SECONDS = 0.5
#: A worker whose run has ended gets this long to say so before it is killed.
GRACE_SECONDS = 1.0
#: PostgreSQL takes a moment to notice that a lock's holder is dead.
LOCK_RELEASE_SECONDS = 1.0
_DURATIONS = (0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 900, 3600)


class Dispatcher:
    def __init__(self, workspace: Workspace, pool: Pool, registry: CollectorRegistry) -> None:
        self._workspace, self._pool = workspace, pool
        self._busy_until: dict[int, float] = {}
        self._kill_at: dict[Job, float] = {}
        self._reporter = ThreadPoolExecutor(1, "report")
        self._supervise_at = self._take_over_at = 0.0
        self._ended = Counter(
            "reconciler_refreshes", "Refreshes run by this daemon.", ["state"], registry=registry
        )
        for state in RunState:
            if state.finished:
                self._ended.labels(state)
        self._rows = Counter("reconciler_rows_read", "Rows that they read.", registry=registry)
        self._seconds = Histogram(
            "reconciler_refresh_seconds", "What they took.", buckets=_DURATIONS, registry=registry
        )
        working = Gauge("reconciler_workers_busy", "Workers with a run.", registry=registry)
        working.set_function(lambda: len(pool.jobs))

    def step(self) -> None:
        self._pool.resize()
        self._collect()
        now = time.monotonic()
        if now >= self._supervise_at:
            self._supervise_at = now + TICK_SECONDS
            self._supervise(now)
        if now >= self._take_over_at:
            self._take_over_at = now + TAKE_OVER_SECONDS
            duties.take_over(self._workspace, {job.run_id for job in self._pool.jobs})
        self._assign(now)

    def wind_down(self, deadline: float) -> None:
        """Let runs finish until the deadline, and put the rest back in the queue."""
        try:
            while self._pool.jobs and time.monotonic() < deadline:
                self._collect()
        finally:
            unfinished = self._pool.jobs
            self._pool.close()
            self._reporter.shutdown(wait=False, cancel_futures=True)
        for job in unfinished:
            self._after_death(job, Transitions.put_back)

    def _assign(self, now: float) -> None:
        if not self._pool.vacancies:
            return
        self._busy_until = {key: until for key, until in self._busy_until.items() if until > now}
        busy = {*self._busy_until, *(job.monitor_id for job in self._pool.jobs)}
        with self._workspace.database.read() as session:
            due = runs.due(session, datetime.now(UTC), busy, self._pool.vacancies)
        for row in due:
            self._pool.assign(Job(row.monitor_id, row.id))

    def _collect(self) -> None:
        for ending in self._pool.collect(TICK_SECONDS):
            self._kill_at.pop(ending.job, None)
            if ending.exit_code is not None:
                self._fail(ending)
            if ending.taken:
                self._account_for(ending.job)
            else:
                self._busy_until[ending.job.monitor_id] = time.monotonic() + BUSY_SECONDS

    def _supervise(self, now: float) -> None:
        for job in self._pool.jobs:
            if job not in self._kill_at:
                with self._workspace.database.read() as session:
                    why = _reason_to_stop(session, job, self._pool.time_spent_on(job))
                if why:
                    # First in the state, so that its death is not mistaken for a crash.
                    abort(self._workspace, *job, why)
                    self._kill_at[job] = now + GRACE_SECONDS
            elif now >= self._kill_at[job]:
                del self._kill_at[job]
                self._pool.kill(job)
                self._account_for(job)

    def _fail(self, ending: Ending) -> None:
        code = ending.exit_code or 0
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        hint = " The machine may have run out of memory." if code == -signal.SIGKILL else ""
        self._after_death(
            ending.job, lambda steps, row: steps.fail(row, f"Its worker {how}.{hint}")
        )

    def _after_death(self, job: Job, settle: Callable[[Transitions, RunRow], None]) -> None:
        # If somebody else has the lock, it is for them to run it or to fail it.
        name, database = locks.of_monitor(job.monitor_id), self._workspace.database
        with (
            suppress(ConflictError),
            locks.hold(database, name, LOCK_RELEASE_SECONDS),
            transitions.locked(self._workspace, job.monitor_id) as steps,
        ):
            if steps and (row := steps.find(job.run_id, RunState.RUNNING)):
                settle(steps, row)

    def _account_for(self, job: Job) -> None:
        try:
            with self._workspace.database.read() as session:
                refresh = runs.get(session, job.run_id)
        except NotFoundError:
            return
        if not refresh.state.finished:
            return
        if refresh.state is RunState.FAILED:
            # Not left to the worker, which may be dead.
            self._reporter.submit(reports.keep_current, self._workspace, job.monitor_id)
        self._ended.labels(refresh.state).inc()
        self._rows.inc(refresh.rows_read)
        self._seconds.observe(refresh.duration_seconds or 0)
        log.log(
            logging.ERROR if refresh.state is RunState.FAILED else logging.INFO,
            "Refresh %s. %s",
            refresh.state,
            refresh.message,
            extra={
                "monitor": refresh.monitor,
                "refresh_id": refresh.refresh_id,
                "reason": refresh.reason,
                "rows_read": refresh.rows_read,
                "seconds": refresh.duration_seconds,
            },
        )


def _reason_to_stop(session: Session, job: Job, spent: timedelta) -> str | None:
    row, monitor = runs.find(session, job.run_id), monitors.by_id(session, job.monitor_id)
    if row and row.state == RunState.PENDING:
        return None
    if monitor and spent > monitor.spec.timeout:
        return timed_out(monitor)
    return lost_ownership(session, *job)
