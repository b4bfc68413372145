"""Operands that say which rows are bad: true for those, and null where a null leaves it open."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from reconciler.engine.rules.frames import Column, Frame, Operand, comparable
from reconciler.metrics import buffers

_LEAP_YEAR = r"(?:\d\d(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00)"
_DATE = (
    r"(?:\d{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)"
    rf"|(?:0[13578]|1[02])-31)|{_LEAP_YEAR}-02-29)"
)
_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
_LABEL = r"[\pL\pN](?:[\pL\pN-]*[\pL\pN])?"
_ATOM = r"[\pL\pN!#$%&'*+/=?^_`{|}~-]+"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"

FORMATS = {
    "email": rf"{_ATOM}(?:\.{_ATOM})*@{_LABEL}(?:\.{_LABEL})+",
    "url": (
        rf"[A-Za-z][A-Za-z0-9+.-]*://(?:[^\s/@]+@)?(?:{_LABEL}(?:[._]{_LABEL})*|\[[[:xdigit:]:.]+\])"
        r"(?::\d{1,5})?(?:[/?#]\S*)?"
    ),
    "uuid": r"[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}",
    "date": _DATE,
    "timestamp": rf"{_DATE}[T ]{_CLOCK}(?:Z|[+-]\d\d(?::?\d\d)?)?",
    "ipv4": rf"{_OCTET}(?:\.{_OCTET}){{3}}",
    "phone": r"\+?(?:[ .()-]{0,2}\d){7,15}",
    "integer": r"[+-]?\d+",
    "number": r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?",
}


def anchored(pattern: str) -> str:
    return rf"\A(?:{pattern})\z"


def each_value_once(array: pa.Array, function: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """A repetitive column is tested on its dictionary, and not on every row."""
    if pa.types.is_dictionary(array.type) and len(array.dictionary) < len(array):
        return function(array.dictionary).take(array.indices)
    return function(buffers.decoded(array))


@dataclass(frozen=True)
class Missing:
    """Rows in which any of the columns is null or, with `entirely`, all of them."""

    key: tuple[Column, ...]
    entirely: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column.path[0] for column in self.key)

    def evaluate(self, frame: Frame) -> pa.Array:
        nulls = (frame.values(column).is_null() for column in self.key)
        return reduce(pc.and_ if self.entirely else pc.or_, nulls)


@dataclass(frozen=True)
class Invalid:
    """Limits and values are of the column's own type, so that nothing is rounded to compare."""

    column: Column
    low: pa.Scalar | None = None
    high: pa.Scalar | None = None
    allowed: tuple[pa.Scalar, ...] | None = None
    patterns: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return self.column.columns

    def evaluate(self, frame: Frame) -> pa.Array:
        return each_value_once(frame.values(self.column), self._test)

    def _test(self, values: pa.Array) -> pa.Array:
        valid = []
        if self.low is not None:
            valid.append(pc.greater_equal(values, self.low))
        if self.high is not None:
            valid.append(pc.less_equal(values, self.high))
        if self.allowed is not None:
            listed = pc.is_in(comparable(values), comparable(pa.array(self.allowed, values.type)))
            valid.append(pc.if_else(values.is_valid(), listed, None))
        valid += [pc.match_substring_regex(values.cast(pa.string()), p) for p in self.patterns]
        return pc.invert(reduce(pc.and_, valid))


@dataclass(frozen=True)
class Unmet:
    predicate: Operand

    @property
    def columns(self) -> tuple[str, ...]:
        return self.predicate.columns

    def evaluate(self, frame: Frame) -> pa.Array:
        return pc.invert(frame.values(self.predicate))


@dataclass(frozen=True)
class NullsFail:
    test: Operand

    @property
    def columns(self) -> tuple[str, ...]:
        return self.test.columns

    def evaluate(self, frame: Frame) -> pa.Array:
        return frame.values(self.test).fill_null(True)
