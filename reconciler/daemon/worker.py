"""A worker process: does one run after another, as the daemon hands them over."""

import logging
import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import NamedTuple

from reconciler.app import process
from reconciler.app.workspace import Workspace
from reconciler.daemon import logs

log = logging.getLogger(__name__)

# Loaded before the first run, so that an alert does not wait for imports.
_WARM = ("reconciler.app.profiling", "reconciler.app.judging")


class Job(NamedTuple):
    monitor_id: int
    run_id: int


def serve(workspace: Workspace, log_format: str, daemon: Connection) -> None:
    """Says that it is ready, then answers each job with whether the run was still to be had."""
    # A terminal or systemd signals the whole group, and it is for the daemon to stop its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with_the_daemon, daemon=True).start()
    logs.configure(log_format)
    process.tune()

    from reconciler.app.refresh import perform_queued

    for module in _WARM:
        import_module(module)
    process.settle_in()
    with suppress(EOFError, BrokenPipeError, ConnectionResetError):
        daemon.send(True)
        while True:
            job = daemon.recv()
            try:
                done = perform_queued(workspace, *job)
            except Exception:
                # The state is out of reach. With the lock released, the run will be taken over.
                log.exception("Cannot finish refresh %d", job.run_id)
                done = False
            daemon.send(done)
            process.release_memory()


def _exit_with_the_daemon() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
