"""Guesses at a table's key, from a sample. Only a look at every row can confirm one.

Enough columns together are unique by chance, and stop being so with the next load. A key counts
only where chance would have made many of the sample's rows collide.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.lake.snapshot import Snapshot
from reconciler.metrics import hashing
from reconciler.metrics.segments import Array

SAMPLE_ROWS = 100_000
SAMPLE_FILES = 100
MAX_COLUMNS, MAX_COLUMNS_COMBINED, MAX_KEY_LENGTH = 64, 16, 3
COLLISIONS_BY_CHANCE = 10


def likely_keys(
    snapshot: Snapshot, columns: Sequence[str], identifiers: Collection[str]
) -> Iterator[tuple[str, ...]]:
    """The likeliest first. `identifiers` are the columns whose names say that they may be keys."""
    chosen = sorted(columns, key=lambda name: name not in identifiers)[:MAX_COLUMNS]
    hashes, spans = _sample(snapshot, chosen)
    rows = len(next(iter(hashes.values()), ()))
    distinct = {name: _distinct(values) for name, values in hashes.items()}

    def is_no_accident(combinations: float) -> bool:
        return rows <= combinations <= rows * rows / 2 / COLLISIONS_BY_CHANCE

    for name, count in distinct.items():
        if count == rows and (name in identifiers or is_no_accident(spans.get(name, math.inf))):
            yield (name,)
    parts = [name for name, count in distinct.items() if 1 < count < rows][:MAX_COLUMNS_COMBINED]
    for length in range(2, MAX_KEY_LENGTH + 1):
        room = {
            key: math.prod(map(distinct.__getitem__, key)) for key in combinations(parts, length)
        }
        for key in sorted(room, key=room.__getitem__):
            combined = (hashes[name] for name in key)
            if is_no_accident(room[key]) and _distinct(reduce(hashing.combine, combined)) == rows:
                yield key


def _sample(
    snapshot: Snapshot, columns: Sequence[str]
) -> tuple[dict[str, Array], dict[str, float]]:
    """Each column's hashes, and how many whole numbers lie between an integer column's ends.

    Of neighbouring rows, since those are the ones that collide if any do.
    """
    hashes: dict[str, list[Array]] = {name: [] for name in columns}
    ends: dict[str, list[int]] = {}
    largest = np.argsort(-snapshot.sizes, kind="stable")[:SAMPLE_FILES]
    missing = SAMPLE_ROWS
    for whole in snapshot.reader().read(snapshot.files(largest), columns) if columns else ():
        batch = whole.slice(0, missing)
        for name in columns:
            hashes[name].append(hashing.hash_values(batch[name]))
            if pa.types.is_integer(batch[name].type) and not batch[name].null_count:
                ends.setdefault(name, []).extend(pc.min_max(batch[name]).as_py().values())
        if not (missing := missing - batch.num_rows):
            break
    joined = {name: np.concatenate(parts) for name, parts in hashes.items() if parts}
    return joined, {name: max(found) - min(found) + 1 for name, found in ends.items()}


def _distinct(hashes: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))
