"""What the daemon depends on. Each is this run's own, so it may be stopped or broken."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import requests

from benchmarks.processes import RECONCILER

_START_POSTGRES = Path(__file__).parents[2] / ".ci" / "postgres"
_DISK_MEGABYTES = 256
# faketime 0.9.10 breaks time.sleep, whose deadline is on the monotonic clock, but not select.
_SLEEP_BY_SELECT = "import select, time; time.sleep = lambda s: select.select([], [], [], s)"


class Postgres:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.url = self._script().strip()

    @contextmanager
    def stopped(self, mode: str) -> Iterator[None]:
        self._control("stop", "--mode", mode)
        try:
            yield
        finally:
            # Unlike `start`, this takes the port and the other options of the last start.
            self._control("restart", "--log", self._folder / "log")

    def close(self) -> None:
        self._script("stop")

    def _script(self, *arguments: str) -> str:
        environment = os.environ | {"RECONCILER_TEST_POSTGRES_DIR": str(self._folder)}
        return _output(_START_POSTGRES, *arguments, env=environment)

    def _control(self, *arguments: object) -> None:
        data = self._folder / "data"
        server = Path((data / "postmaster.opts").read_text().split()[0])
        as_owner = ["runuser", "-u", data.owner(), "--"] if os.geteuid() == 0 else []
        _output(*as_owner, server.with_name("pg_ctl"), "--pgdata", data, *arguments, cwd="/")


class Disk:
    """A folder that can be filled up, if this user may mount a small file system on it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", f"size={_DISK_MEGABYTES}m", "tmpfs", folder]
        self.is_small = subprocess.run(mount, capture_output=True).returncode == 0

    @contextmanager
    def full(self) -> Iterator[None]:
        ballast = self.folder / "ballast"
        with suppress(OSError), ballast.open("wb", buffering=0) as file:
            for _ in range(_DISK_MEGABYTES + 1):
                file.write(bytes(1 << 20))
        try:
            yield
        finally:
            ballast.unlink()

    def close(self) -> None:
        if self.is_small:
            _output("umount", "--lazy", self.folder)


class Clock:
    """The time of day as the processes that are given `environment` see it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(_SLEEP_BY_SELECT)
        self._file = folder / "offset"
        self._set(0)
        self.environment: dict[str, str] = {}
        if library := next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None):
            self.environment = {
                "LD_PRELOAD": str(library),
                "FAKETIME_TIMESTAMP_FILE": str(self._file),
                "PYTHONPATH": str(folder),
                "FAKETIME_CACHE_DURATION": "1",
                "FAKETIME_DONT_FAKE_MONOTONIC": "1",
                "NO_FAKE_STAT": "1",
            }

    @contextmanager
    def moved(self, seconds: int) -> Iterator[None]:
        self._set(seconds)
        try:
            yield
        finally:
            self._set(0)

    def _set(self, seconds: int) -> None:
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{seconds:+}\n")
        draft.replace(self._file)


class Daemon:
    def __init__(self, log: Path, environment: dict[str, str]) -> None:
        self._log, self._environment = log, environment
        self.process = self._start()

    def restart(self) -> None:
        """Only the daemon is killed. It is for its workers to notice."""
        self.close()
        self.process = self._start()

    def kill_workers(self) -> bool:
        killed = False
        with suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children():
                if "--multiprocessing-fork" in child.cmdline():
                    child.kill()
                    killed = True
        return killed

    def last_words(self) -> str:
        return self._log.read_text().rstrip().rpartition("\n")[2][:200]

    def is_healthy(self) -> bool:
        address = self._log.read_text().rpartition("Listening on ")[2].partition('"')[0]
        with requests.Session() as session, suppress(requests.RequestException):
            session.trust_env = False
            return all(
                session.get(address + path, timeout=30).ok for path in ("/healthz", "/readyz")
            )
        return False

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        for leftover in Path("/dev/shm").glob(f"*faketime_*_{self.process.pid}"):
            leftover.unlink()

    def _start(self) -> subprocess.Popen[bytes]:
        command = [RECONCILER, "daemon", "--listen", "127.0.0.1:0", "--workers", "2"]
        with self._log.open("a") as log:
            return subprocess.Popen(
                command, cwd=self._log.parent, env=self._environment, stdout=log, stderr=log
            )


def _output(*command: object, **options) -> str:
    ended = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if ended.returncode:
        raise RuntimeError(f"{command} failed: {ended.stderr}")
    return ended.stdout
