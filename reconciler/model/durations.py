"""Lengths of time as people write them: `90 seconds`, `1.5 hours`, `1h30m`, `7d`."""

import re
from datetime import timedelta
from functools import lru_cache
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

from reconciler.model.errors import did_you_mean

MAX_DURATION = timedelta(days=36_500)

_SPELLINGS = {
    "second": ("s", "sec", "secs"),
    "minute": ("m", "min", "mins"),
    "hour": ("h", "hr", "hrs"),
    "day": ("d",),
    "week": ("w", "wk", "wks"),
    "month": ("mo",),
    "year": ("y", "yr", "yrs"),
}
_UNITS = {word: unit for unit, short in _SPELLINGS.items() for word in (unit, f"{unit}s", *short)}
_SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}
_TERM = r"([0-9]{1,12}(?:\.[0-9]{1,9})?)\s*([A-Za-z]+)"
_TERMS = re.compile(rf"{_TERM}(?:(?:\s*,\s*|\s+(?i:and)\s+|\s*){_TERM})*")


def unit_of(word: str) -> str:
    """The unit, from `second` to `year`, that a word or an abbreviation stands for."""
    if word == "M":
        raise ValueError("'M' could mean minutes or months. Write the word out.")
    if word.lower() not in _UNITS:
        raise ValueError(f"'{word}' is not a unit of time.{did_you_mean(word, _UNITS)}")
    return _UNITS[word.lower()]


@lru_cache(maxsize=1024)
def parse_duration(text: str) -> timedelta:
    """Raises ValueError with a message for the user."""
    text = text.strip()
    if text == "0":
        return timedelta(0)
    if not _TERMS.fullmatch(text):
        raise ValueError(
            f"'{text}' is not a duration. Write a number and a unit, such as '30 minutes' or '7d'."
        )
    seconds = 0.0
    for number, word in re.findall(_TERM, text):
        unit = unit_of(word)
        if unit not in _SECONDS:
            days = float(number) * (30 if unit == "month" else 365)
            raise ValueError(f"A {unit} has no fixed length. Write days, such as '{days:g} days'.")
        seconds += float(number) * _SECONDS[unit]
    if seconds > MAX_DURATION.total_seconds():
        raise ValueError(f"'{text}' is longer than the limit of {MAX_DURATION.days:,} days.")
    return timedelta(seconds=seconds)


@lru_cache(maxsize=256)
def format_duration(duration: timedelta) -> str:
    """The exact length, such as `1 hour 30 minutes`. `parse_duration` reads it back."""
    minutes, seconds = divmod(duration.seconds, 60)
    hours, minutes = divmod(minutes, 60)
    amounts = {
        "day": str(duration.days),
        "hour": str(hours),
        "minute": str(minutes),
        "second": f"{seconds}.{duration.microseconds:06}".rstrip("0").rstrip("."),
    }
    terms = [f"{n} {unit}{'s' * (n != '1')}" for unit, n in amounts.items() if n != "0"]
    return " ".join(terms) or "0 seconds"


def to_duration(value: object) -> timedelta:
    return value if isinstance(value, timedelta) else parse_duration(str(value))


Duration = Annotated[
    timedelta,
    PlainValidator(to_duration, json_schema_input_type=str),
    PlainSerializer(format_duration, when_used="json"),
]
