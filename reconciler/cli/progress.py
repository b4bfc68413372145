"""A progress bar on standard error, for terminals only."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from reconciler.cli import output

_WIDTH = 30
_REDRAW_SECONDS = 0.1
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None] | None]:
    """A listener that draws the bar, which is wiped on leaving."""
    if not sys.stderr.isatty():
        yield None
        return
    drawn_at = 0.0

    def draw(name: str, done: int, total: int) -> None:
        nonlocal drawn_at
        if time.monotonic() - drawn_at < _REDRAW_SECONDS or total <= 0:
            return
        drawn_at, share = time.monotonic(), min(done / total, 1)
        line = f"[{'#' * int(share * _WIDTH):-<{_WIDTH}}] {share:4.0%} {output.printable(name)}"
        click.echo(_CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1], nl=False, err=True)

    try:
        yield draw
    finally:
        click.echo(_CLEAR_LINE, nl=False, err=True)
