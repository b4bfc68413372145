"""A wall clock that a test can move, for its own process and for those that it starts."""

import time
from datetime import UTC, datetime
from pathlib import Path

import time_machine

from reconciler.model.durations import parse_duration


class Clock:
    """It goes on ticking between moves. `time.monotonic` is left alone, as by a real jump."""

    def __init__(self, folder):
        self._file, self._offset = folder / "clock-offset", 0.0
        self._file.write_text("0")
        self._travel = time_machine.travel(time.time())
        self.environment = {
            "PYTHONPATH": str(Path(__file__).parent),
            "TEST_CLOCK_FILE": str(self._file),
        }

    def __enter__(self):
        self._traveller = self._travel.start()
        self.now()  # it starts to tick when it is first read
        return self

    def __exit__(self, *_error):
        self._travel.stop()

    def now(self):
        return datetime.now(UTC)

    def set(self, instant):
        self._shift(datetime.fromisoformat(str(instant)) - self.now())

    def advance(self, duration):
        self._shift(parse_duration(duration))

    def set_back(self, duration):
        self._shift(-parse_duration(duration))

    def _shift(self, by):
        self._traveller.shift(by)
        self._offset += by.total_seconds()
        draft = self._file.with_suffix(".new")
        draft.write_text(repr(self._offset))
        draft.replace(self._file)
