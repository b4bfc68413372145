"""A bounded pool of reused worker processes. It knows of processes and jobs, not of the state."""

import logging
import multiprocessing
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from multiprocessing.connection import wait

from reconciler.app.workspace import Workspace
from reconciler.daemon import worker
from reconciler.daemon.worker import Job

log = logging.getLogger(__name__)

#: A worker is replaced after so many runs, so that no library's leak can add up over months.
RUNS_PER_WORKER = 1_000
SPARE_IDLE_SECONDS = 300.0
RESPAWN_SECONDS = 1.0
#: A process that is stuck in the kernel, as on a dead mount, does not end even when killed.
KILL_SECONDS = 2.0


@dataclass(frozen=True)
class Ending:
    job: Job
    #: False if another process had the run or its monitor.
    taken: bool
    #: Set if the worker died. A negative one is the signal that killed it.
    exit_code: int | None = None


class _Worker:
    def __init__(self, workspace: Workspace, log_format: str) -> None:
        # Not forked: a child would inherit held locks, and threads that no longer exist.
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=worker.serve, args=(workspace, log_format, theirs))
        self.process.start()
        theirs.close()
        self.job: Job | None = None
        self.idle_since: float | None = None
        self.busy_since = 0.0
        self.runs = 0

    def end(self) -> int | None:
        self.process.kill()
        self.process.join(KILL_SECONDS)
        if self.process.exitcode is None:
            log.warning("A killed worker has not ended", extra={"pid": self.process.pid})
        self.connection.close()
        return self.process.exitcode


class Pool:
    """Grows on demand, and keeps one worker warm for as long as there is room for it."""

    def __init__(self, workspace: Workspace, size: int, log_format: str) -> None:
        self._workspace, self._size, self._log_format = workspace, size, log_format
        self._workers: list[_Worker] = []
        self._spawn_after = 0.0

    @property
    def jobs(self) -> list[Job]:
        return [each.job for each in self._workers if each.job]

    @property
    def vacancies(self) -> int:
        return len(self._idle())

    def resize(self) -> None:
        now = time.monotonic()
        for spare in self._idle()[1:]:
            if spare.idle_since and now > spare.idle_since + SPARE_IDLE_SECONDS:
                self._remove(spare)
        all_busy = all(each.job for each in self._workers)
        if all_busy and len(self._workers) < self._size and now >= self._spawn_after:
            self._workers.append(_Worker(self._workspace, self._log_format))

    def assign(self, job: Job) -> None:
        chosen = self._idle()[0]
        chosen.job, chosen.idle_since, chosen.busy_since = job, None, time.monotonic()
        # If it has just died, `collect` will say so.
        with suppress(OSError):
            chosen.connection.send(job)

    def collect(self, seconds: float) -> list[Ending]:
        """The jobs that have ended, after waiting at most this long for any news."""
        ready = wait([each.connection for each in self._workers], seconds)
        endings = [self._receive(each) for each in list(self._workers) if each.connection in ready]
        return [ending for ending in endings if ending]

    def kill(self, job: Job) -> None:
        self._remove(self._doing(job))

    def time_spent_on(self, job: Job) -> timedelta:
        return timedelta(seconds=time.monotonic() - self._doing(job).busy_since)

    def close(self) -> None:
        for each in list(self._workers):
            self._remove(each)

    def _receive(self, sender: _Worker) -> Ending | None:
        job = sender.job
        try:
            taken = sender.connection.recv()
        except (EOFError, OSError):
            code = self._remove(sender)
            log.error("A worker died", extra={"exit_code": code})
            self._spawn_after = time.monotonic() + RESPAWN_SECONDS
            return job and Ending(job, taken=True, exit_code=code)
        sender.job, sender.idle_since = None, time.monotonic()
        sender.runs += job is not None
        if sender.runs >= RUNS_PER_WORKER:
            self._remove(sender)
        return job and Ending(job, taken)

    def _doing(self, job: Job) -> _Worker:
        return next(each for each in self._workers if each.job == job)

    def _idle(self) -> list[_Worker]:
        return [each for each in self._workers if each.idle_since is not None]

    def _remove(self, leaving: _Worker) -> int | None:
        self._workers.remove(leaving)
        return leaving.end()
