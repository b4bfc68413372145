"""A real `reconciler daemon` process on a free loopback port.

with Daemon(project, RECONCILER_TOKEN="...") as daemon:
    daemon.until(lambda: project.api.refreshes("orders"))
    assert daemon.get("/healthz").status_code == 200
"""

import json
import os
import subprocess
import time
from contextlib import contextmanager, suppress
from uuid import uuid4

import psutil
import requests

from reconciler.model.errors import NotFoundError
from tests.project import COMMAND

PATIENCE_SECONDS = 120


def until(condition, explain=lambda: ""):
    """Wait for the condition's first true value, and return it. What is not found yet is false."""
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.02
    while True:
        with suppress(NotFoundError):
            if value := condition():
                return value
        assert time.monotonic() < deadline, f"The condition never held.\n{explain()}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)


class Daemon:
    """Entering waits until it is ready. Leaving kills it, unless it has been stopped."""

    def __init__(self, project, *arguments, workers=1, **environment):
        self._log_file = project.root / f"daemon-{uuid4().hex[:8]}.log"
        options = ["--listen", "127.0.0.1:0", "--workers", workers, *arguments]
        with self._log_file.open("w") as log:
            self.process = subprocess.Popen(
                [COMMAND, "daemon", *map(str, options)],
                cwd=project.root,
                env=project.environment(**environment),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        try:
            (line,) = self.until(lambda: self.logged("Listening on "))
            self.url = line["message"].split()[-1]
            self.until(lambda: self.get("/readyz").ok)
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_error):
        self.kill()

    @property
    def log(self):
        """All that it has printed."""
        return self._log_file.read_text()

    def logged(self, text):
        """The log's entries whose message has the text."""
        whole_lines = self.log.split("\n")[:-1]
        entries = (json.loads(line) for line in whole_lines if line.startswith("{"))
        return [entry for entry in entries if text in entry["message"]]

    def until(self, condition):
        """As `until`, but it fails at once if the daemon exits, and shows the log."""

        def while_alive():
            assert self.process.poll() is None, f"The daemon has exited.\n{self.log}"
            return condition()

        return until(while_alive, lambda: self.log)

    def get(self, path, **options):
        with requests.Session() as session:
            session.trust_env = False
            return session.get(self.url + path, timeout=PATIENCE_SECONDS, **options)

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self):
        """Send SIGTERM, and return the exit code."""
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def kill(self):
        """Its workers follow by themselves."""
        self.process.kill()
        self.process.wait()


@contextmanager
def hanging(project, table):
    """Reading the table's data hangs for good, as on a dead network mount."""
    (file,) = (project.lake / table).glob("*.parquet")
    real = file.rename(file.with_suffix(".real"))
    os.mkfifo(file)
    try:
        yield
    finally:
        real.replace(file)


def reaches(project, refresh_id, state):
    """A condition that gives the refresh once it is in the state."""
    return lambda: (run := project.api.get_refresh(refresh_id)).state == state and run


def worker_of(project, refresh):
    starts = project.api.audit(refresh.monitor, action="started")
    (entry,) = (each for each in starts if each.details["refresh_id"] == refresh.refresh_id)
    return psutil.Process(int(entry.details["process"].rpartition(":")[2]))


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
