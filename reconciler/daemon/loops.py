"""A step that is repeated on a thread of its own until the daemon stops."""

import logging
import threading
from collections.abc import Callable

from reconciler.server.health import Health

log = logging.getLogger(__name__)

MAX_PAUSE_AFTER_ERROR = 10.0


class Loop(threading.Thread):
    """Every step looks at the world afresh, so one that fails is simply taken again."""

    def __init__(
        self,
        name: str,
        step: Callable[[], None],
        health: Health,
        *,
        pause: float,
        patience: float = 180,
    ) -> None:
        """`pause` lies between steps. A step that outlasts `patience` makes /healthz fail."""
        super().__init__(name=name, daemon=True)
        self._step, self._health, self._pause, self._patience = step, health, pause, patience
        self._stopping = threading.Event()

    def run(self) -> None:
        failures = 0
        while not self._stopping.is_set():
            self._health.beat(self.name, self._pause + self._patience)
            try:
                self._step()
            except Exception:
                log.exception("The %s loop failed, and will try again", self.name)
                self._stopping.wait(min(2**failures, MAX_PAUSE_AFTER_ERROR))
                failures = min(failures + 1, 10)
            else:
                failures = 0
                self._stopping.wait(self._pause)

    def stop(self) -> None:
        self._stopping.set()
