"""Conditions on a number, such as `> 0`, `<= 5%` or `not between 1 hour and 2 hours`.

Limits are exact fractions, so `0.1` is one tenth and 2^53 + 1 is not 2^53.
"""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from reconciler.model.durations import format_duration, parse_duration

MAX_LENGTH = 300
MAX_DIGITS = 120

_COMPARISONS: dict[str, Callable[[Fraction, Fraction], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SPELLINGS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
_COMPARISON = re.compile(r"(==|<>|[<>!]=|[<>=≠≤≥])?(.*)")
_RANGE = re.compile(r"(not )?between (.+) and (.+)", re.IGNORECASE)
_NUMBER = re.compile(r"([-+]?(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?) ?(.*)", re.ASCII)
_BYTES = {"b": 1, "byte": 1, "bytes": 1} | {
    f"{prefix}{suffix}": base**power
    for power, prefix in enumerate("kmgtp", start=1)
    for suffix, base in (("b", 1000), ("ib", 1024))
}
_EXAMPLES = "Write it like '> 0', '<= 5%', '< 2 hours' or 'between 1 and 9'."
_KINDS_OF_LIMIT = "A limit is a number in digits (25000), 5%, a size (10 MB) or a duration."


class Unit(Enum):
    NONE = "a plain number"
    PERCENT = "a percentage"
    SECONDS = "a duration"
    BYTES = "a size"


@dataclass(frozen=True)
class Limit:
    amount: Fraction
    unit: Unit
    text: str
    #: Whether the plain number was written as so many rows.
    in_rows: bool = False

    @classmethod
    def parse(cls, text: str) -> "Limit":
        text = text.strip()
        match = _NUMBER.fullmatch(text)
        if not match:
            raise ValueError(f"'{text}' is not a number. {_EXAMPLES}")
        if match[2].startswith(","):
            raise ValueError(
                f"The comma in '{text}' could mark thousands or decimals. Write 1000 or 1.5."
            )
        number, suffix = Fraction(Decimal(match[1])), match[2].lower()
        digits = exact_text(number)
        if len(digits) > MAX_DIGITS:
            raise ValueError(f"'{text}' has more than {MAX_DIGITS} digits when it is written out.")
        if not suffix:
            return cls(number, Unit.NONE, digits)
        if suffix in ("row", "rows"):
            return cls(number, Unit.NONE, f"{digits} {suffix}", in_rows=True)
        if suffix == "%":
            return cls(number, Unit.PERCENT, f"{digits}%")
        if suffix in _BYTES:
            label = suffix.upper().replace("I", "i") if _BYTES[suffix] > 1 else "B"
            return cls(number * _BYTES[suffix], Unit.BYTES, f"{digits} {label}")
        try:
            span = parse_duration(text)
        except ValueError as error:
            raise ValueError(f"{error} {_KINDS_OF_LIMIT}") from None
        seconds = Fraction(span // timedelta(microseconds=1), 1_000_000)
        return cls(seconds, Unit.SECONDS, format_duration(span))

    def value(self, percent: Fraction) -> Fraction:
        return self.amount * percent if self.unit is Unit.PERCENT else self.amount

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Condition:
    operator: str
    limits: tuple[Limit, ...]

    @classmethod
    def parse(cls, text: str) -> "Condition":
        text = " ".join(text.split())
        if len(text) > MAX_LENGTH:
            raise ValueError(f"A condition has at most {MAX_LENGTH} characters.")
        if match := _RANGE.fullmatch(text):
            low, high = Limit.parse(match[2]), Limit.parse(match[3])
            if low.unit is not high.unit and low.amount and high.amount:
                raise ValueError(f"Give both ends of '{text}' the same unit.")
            if low.amount > high.amount:
                raise ValueError(f"The lower end comes first: 'between {high} and {low}'.")
            return cls("not between" if match[1] else "between", (low, high))
        match = _COMPARISON.fullmatch(text)
        assert match
        return cls(_SPELLINGS.get(match[1], match[1] or "="), (Limit.parse(match[2]),))

    def holds(self, value: Fraction, percent: Fraction = Fraction(1)) -> bool:
        """`percent` is what a limit of 1% amounts to in the value's own unit."""
        limits = [limit.value(percent) for limit in self.limits]
        if self.operator in _COMPARISONS:
            return _COMPARISONS[self.operator](value, limits[0])
        return (limits[0] <= value <= limits[1]) == (self.operator == "between")

    def __str__(self) -> str:
        return f"{self.operator} {' and '.join(map(str, self.limits))}"


def exact_text(value: Fraction) -> str:
    """Decimal digits if they end, else the fraction itself. `Fraction` reads both back."""
    if value.denominator == 1:
        return str(value)
    places = value.denominator.bit_length()
    scaled = value * 10**places
    if scaled.denominator != 1:
        return str(value)
    digits = str(abs(scaled.numerator)).rjust(places + 1, "0")
    sign = "-" if value < 0 else ""
    return f"{sign}{digits[:-places]}.{digits[-places:]}".rstrip("0")


def written_as_text(kind: type, parse: Callable[[str], object], *examples: str) -> tuple[Any, ...]:
    """The annotations of a spec field that is parsed from text and dumped as text."""

    def validate(given: object) -> object:
        if isinstance(given, kind):
            return given
        if isinstance(given, bool) or not isinstance(given, str | int | float | Decimal):
            raise ValueError(f'Write this as quoted text, such as "{examples[0]}".')
        return parse(str(given))

    schema = {"type": ["string", "number"], "examples": list(examples)}
    return PlainValidator(validate), PlainSerializer(str), WithJsonSchema(schema)


ConditionField = Annotated[
    Condition, *written_as_text(Condition, Condition.parse, "> 0", "<= 5%", "between 1 and 9")
]
LimitField = Annotated[Limit, *written_as_text(Limit, Limit.parse, "10%")]
