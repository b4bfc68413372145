"""Noticing that the specs may have changed. Events only wake the loop; a rescan finds the truth."""

import logging
import os
import threading
import time
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

log = logging.getLogger(__name__)

QUIET_SECONDS = 0.1
MAX_DEBOUNCE_SECONDS = 1.0

# Not opens and closes, which our own scans cause.
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
]


class Watcher(events.FileSystemEventHandler):
    def __init__(self, specs: Path, home: Path) -> None:
        self._specs, self._home = specs, home
        self._changed = threading.Event()
        self._observer: BaseObserver | None = None
        self._watched: tuple[Path, int] | None = None
        self._ignored: tuple[str, ...] = ()

    def wait(self, seconds: float) -> bool:
        """Whether something has changed. It returns once a burst of changes has died down."""
        self._follow_the_directory()
        if not self._changed.wait(seconds):
            return False
        deadline = time.monotonic() + MAX_DEBOUNCE_SECONDS
        while self._changed.is_set() and time.monotonic() < deadline:
            self._changed.clear()
            time.sleep(QUIET_SECONDS)
        return True

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if not os.fsdecode(event.dest_path or event.src_path).startswith(self._ignored):
            self._changed.set()

    def _follow_the_directory(self) -> None:
        """A watch silently stops if its directory is swapped, renamed or made anew."""
        try:
            root = Path(os.path.realpath(self._specs, strict=True))
            identity = (root, root.stat().st_ino)
        except OSError:
            identity = None
        emitters = self._observer.emitters if self._observer else ()
        if identity == self._watched and all(emitter.is_alive() for emitter in emitters):
            return
        if self._observer:
            self._observer.stop()
        self._observer, self._watched = None, identity
        if identity:
            self._watch(root)
        self._changed.set()

    def _watch(self, root: Path) -> None:
        noisy = {root / ".git", self._home.resolve()} - {root, *root.parents}
        self._ignored = tuple(f"{folder}{os.sep}" for folder in noisy)
        observer = Observer()
        try:
            observer.schedule(self, str(root), recursive=True, event_filter=_CHANGES)
            observer.start()
        except OSError as error:
            log.warning("Cannot watch %s (%s). Timed rescans will find changes.", root, error)
        else:
            self._observer = observer
