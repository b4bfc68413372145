"""`refresh` in its own process follows the same rules as a daemon's worker."""

import signal
import subprocess
from contextlib import contextmanager
from functools import partial

import pytest

from tests.daemons import PATIENCE_SECONDS, hanging, reaches, until
from tests.project import COMMAND


@pytest.fixture(autouse=True)
def orders(project):
    project.write("orders", {"id": [1]})
    project.monitor("orders", snapshot={})


@contextmanager
def refreshing(project):
    command = [COMMAND, "refresh", "orders"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell's background jobs ignore SIGINT, and so would their children.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, env=project.environment(), preexec_fn=heeding, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def error_of(process):
    _, error = process.communicate(timeout=PATIENCE_SECONDS)
    assert process.returncode != 0
    return error


def test_a_refresh_that_is_stuck_times_out(project):
    project.monitor("orders", snapshot={}, timeout="1 second")
    with hanging(project, "orders"), refreshing(project) as process:
        assert "timed out after 1 second" in error_of(process)
    assert [each.state for each in project.api.refreshes("orders")] == ["FAILED"]


def test_a_second_refresh_waits_and_each_can_be_stopped(project):
    with hanging(project, "orders"), refreshing(project) as first:
        until(reaches(project, 1, "RUNNING"))
        with refreshing(project) as second:
            until(reaches(project, 2, "PENDING"))
            second.send_signal(signal.SIGINT)
            assert "Traceback" not in error_of(second)
        project.api.cancel_refresh(1)
        assert "It was canceled by" in error_of(first)
    assert [each.state for each in project.api.refreshes("orders")] == ["CANCELED"] * 2
