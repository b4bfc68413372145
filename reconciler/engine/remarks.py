"""What a refresh has to say about rows that did not count, and history that it left alone."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from reconciler.engine.manifest import Manifest
from reconciler.metrics.windows import moment
from reconciler.model.monitor import MonitorSpec


def remarks(spec: MonitorSpec, old: Manifest, new: Manifest, rows: Counter[str]) -> Iterator[str]:
    if not spec.windowed:
        return
    nothing_counts = not len(new.source.index)
    if count := rows["too_old"]:
        yield f"{_some(count, 'row')} from before {_time(new.horizon)} fell outside the look-back."
    if nothing_counts and (new.source.ledger["earliest"] < new.horizon).any():
        yield "No row is recent enough: set a longer lookback, or 'lookback: all'."
    if count := rows["untimed"]:
        yield f"{_some(count, 'row')} had no usable timestamp in '{spec.windowed.timestamp_col}'."
        if nothing_counts and not rows["too_old"]:
            yield "That is all of them: set timestamp_col to another column."
    if count := len(np.setdiff1d(new.source.trimmed, old.source.trimmed)):
        yield (
            f"Kept the metrics of {_some(count, 'window')} whose oldest rows have left the table "
            "(--discard-history drops them)."
        )
    if new.floors and old.predecessor:
        yield (
            f"Metrics from before {_time(min(new.floors.values()))} cannot be computed again and "
            "stay as they are (--discard-history drops them)."
        )


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _time(instant: int) -> str:
    return f"{moment(instant):%Y-%m-%d %H:%M} UTC"
