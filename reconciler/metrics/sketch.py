"""What all summaries share: each holds many cells as arrays, and its cells merge.

A sketch is a frozen dataclass whose fields are arrays or other sketches. Selecting, joining and
storing cells follow from the fields alone, so a new sketch writes only how it is made from rows and
how it merges.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self, cast, get_args, get_type_hints

import numpy as np
import pyarrow as pa

from reconciler.metrics import segments
from reconciler.metrics.segments import Array


@dataclass(frozen=True)
class Sketch:
    """Every field has one entry for each cell, or is None."""

    def merged(self, groups: Array) -> Self:
        """One cell for each segment of cells. Unless overridden, arrays add up."""
        return self._map(
            lambda part: (
                part.merged(groups) if isinstance(part, Sketch) else segments.total(part, groups)
            )
        )

    def take(self, cells: Array) -> Self:
        return self._map(lambda part: part.take(cells))

    def cut(self, span: slice) -> Self:
        """Consecutive cells, without a copy."""
        return self._map(lambda part: part.cut(span) if isinstance(part, Sketch) else part[span])

    @classmethod
    def concat(cls, sketches: Sequence[Self]) -> Self:
        first = sketches[0]
        joined = {name: _join([vars(each)[name] for each in sketches]) for name in first._parts()}
        return replace(first, **joined)

    def cell_bytes(self) -> Array | int:
        """Roughly the memory that each cell takes."""
        parts = self._parts().values()
        return sum(part.cell_bytes() if isinstance(part, Sketch) else 8 for part in parts)

    def arrays(self, prefix: str) -> Iterator[tuple[str, Any]]:
        for name, part in vars(self).items():
            if isinstance(part, Sketch):
                yield from part.arrays(f"{prefix}.{name}")
            elif part is not None:
                yield f"{prefix}.{name}", part

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any], prefix: str) -> Self | None:
        """The reverse of `arrays`; None if nothing was stored under the prefix."""
        parts = {
            name: nested.from_arrays(arrays, f"{prefix}.{name}")
            if nested
            else arrays.get(f"{prefix}.{name}")
            for name, nested in _nested_sketches(cast(type, cls)).items()
        }
        return cls(**parts) if any(part is not None for part in parts.values()) else None

    def _parts(self) -> dict[str, Any]:
        fields = vars(self).items()
        return {name: part for name, part in fields if part is not None and name != "offsets"}

    def _map(self, change: Callable[[Any], Any], **also: Array) -> Self:
        changed = {name: change(part) for name, part in self._parts().items()}
        return type(self)(**(vars(self) | changed | also))


@dataclass(frozen=True)
class Ragged(Sketch):
    """A cell is a segment of items, and every other field has one entry for each item."""

    offsets: Array

    @property
    def sizes(self) -> Array:
        return segments.sizes(self.offsets)

    def take(self, cells: Array) -> Self:
        starts, sizes = self.offsets[cells], self.sizes[cells]
        gather = segments.gatherer(starts, sizes)
        return self._map(
            lambda part: (
                gather(part)
                if isinstance(part, np.ndarray)
                else part.take(segments.expand(starts, sizes))
            ),
            offsets=segments.from_sizes(sizes),
        )

    def cut(self, span: slice) -> Self:
        offsets = self.offsets[span.start : span.stop + 1]
        items = super().cut(slice(int(offsets[0]), int(offsets[-1])))
        return replace(items, offsets=offsets - offsets[0])

    @classmethod
    def concat(cls, sketches: Sequence[Self]) -> Self:
        offsets = segments.from_sizes(np.concatenate([each.sizes for each in sketches]))
        return replace(super().concat(sketches), offsets=offsets)

    def where(self, kept: Array) -> Self:
        """Only the items for which `kept` is true."""
        positions = np.flatnonzero(kept)
        return self.pick(positions, np.searchsorted(positions, self.offsets))

    def pick(self, items: Array, offsets: Array) -> Self:
        return self._map(lambda part: part.take(items), offsets=offsets)

    def merged_on(self, key: str, groups: Array) -> Self:
        """Merge items with equal keys, and order by key. Numbers add up and texts are alike."""
        keys, offsets = getattr(self, key), self.offsets[groups]
        order = segments.order(keys, offsets)
        ordered = keys.take(order)
        first = segments.run_starts(ordered, offsets)
        if first.all():
            return self._map(lambda p: ordered if p is keys else p.take(order), offsets=offsets)
        runs, offsets = segments.runs(first, offsets)
        firsts = order.take(runs[:-1])

        def merge(part: Any) -> Any:
            if isinstance(part, Sketch):
                return part.take(order).merged(runs)
            if part is keys or isinstance(part, pa.Array):
                return part.take(firsts)
            return segments.total(part.take(order), runs)

        return self._map(merge, offsets=offsets)

    def cell_bytes(self) -> Array | int:
        weights = np.full(len(self.sizes), 8)
        for part in self._parts().values():
            if isinstance(part, Sketch):
                weights += segments.total(np.asarray(part.cell_bytes()), self.offsets)
            elif len(part):
                weights += self.sizes * (part.nbytes // len(part))
        return weights


def _join(parts: list[Any]) -> Any:
    if isinstance(parts[0], Sketch):
        return type(parts[0]).concat(parts)
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else pa.concat_arrays(parts)


@cache
def _nested_sketches(sketch: type) -> dict[str, type[Sketch] | None]:
    def nested(hint: Any) -> type[Sketch] | None:
        options = (option for option in (hint, *get_args(hint)) if type(option) is type)
        return next((option for option in options if issubclass(option, Sketch)), None)

    return {name: nested(hint) for name, hint in get_type_hints(sketch).items()}
