"""Python runs this at start-up in each process that is given a `Clock`'s environment."""

import os
import threading
import time
from pathlib import Path

import time_machine


def _follow(file, offset, traveller):
    while True:
        time.sleep(0.02)
        if (latest := float(file.read_text())) != offset:
            traveller.shift(latest - offset)
            offset = latest


def _start(file):
    offset = float(file.read_text())
    traveller = time_machine.travel(time.time() + offset).start()
    time.time()  # it starts to tick when it is first read
    threading.Thread(target=_follow, args=(file, offset, traveller), daemon=True).start()


_start(Path(os.environ["TEST_CLOCK_FILE"]))
