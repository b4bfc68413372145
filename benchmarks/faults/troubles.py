"""Each trouble lasts for as long as its block does."""

import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from random import Random

from benchmarks.faults.stage import Stage

Trouble = Callable[[Stage, Random], AbstractContextManager[None]]


def postgres_down(stage: Stage, random: Random) -> AbstractContextManager[None]:
    return stage.postgres.stopped(random.choice(["fast", "immediate"]))


@contextmanager
def s3_stopped(stage: Stage, _random: Random) -> Iterator[None]:
    stage.s3_process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        stage.s3_process.send_signal(signal.SIGCONT)


@contextmanager
def s3_refusing(stage: Stage, _random: Random) -> Iterator[None]:
    stage.bucket.fail_next(10_000)
    yield
    stage.bucket.fail_next(0)


@contextmanager
def channel_hanging(stage: Stage, _random: Random) -> Iterator[None]:
    stage.channel.hang()
    yield
    stage.channel.recover()


@contextmanager
def channel_failing(stage: Stage, _random: Random) -> Iterator[None]:
    stage.channel.failing = True
    yield
    stage.channel.recover()


def disk_full(stage: Stage, _random: Random) -> AbstractContextManager[None]:
    return stage.disk.full()


def clock_ahead(stage: Stage, random: Random) -> AbstractContextManager[None]:
    return stage.clock.moved(random.choice([90, 7200, 86_400 * 3]))


def clock_behind(stage: Stage, random: Random) -> AbstractContextManager[None]:
    return stage.clock.moved(-random.choice([90, 7200, 86_400 * 3]))


@contextmanager
def data_file_corrupt(stage: Stage, random: Random) -> Iterator[None]:
    """One that has just been appended, and is later put back from a backup."""
    writer = stage.writers[random.choice(["on_disk", "snapshots"])]
    with writer.turn:
        before = set(writer.table.file_uris())
        writer.append()
        (file,) = map(Path, set(writer.table.file_uris()) - before)
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) // 2])
        yield
        file.write_bytes(whole)


@contextmanager
def summary_corrupt(stage: Stage, random: Random) -> Iterator[None]:
    """This one is never put right."""
    files = sorted(stage.disk.folder.glob("_*_summaries/*"))
    for file in random.sample(files, min(len(files), 3)):
        with suppress(FileNotFoundError), file.open("r+b") as stream:
            stream.seek(random.randrange(file.stat().st_size + 1))
            stream.write(b"rot")
    yield


def possible(stage: Stage) -> list[Trouble]:
    troubles: list[Trouble] = [postgres_down, s3_stopped, s3_refusing, channel_hanging]
    troubles += [channel_failing, data_file_corrupt, summary_corrupt]
    if stage.disk.is_small:
        troubles.append(disk_full)
    else:
        print("Left out: a full disk, as this user may not mount a tmpfs.")
    if stage.clock.environment:
        troubles += [clock_ahead, clock_behind]
    else:
        print("Left out: a moved clock, as faketime is not installed.")
    return troubles
