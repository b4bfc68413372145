"""DataWorks partition expressions, such as `dt=$[yyyymmdd-1]/hh=$[hh24]`.

`$[...]` is computed from the scheduled time and `${...}` from the day before it. The whole
instant is shifted first and formatted afterwards.
"""

import calendar
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from fractions import Fraction
from typing import Annotated

from reconciler.model.conditions import written_as_text

MAX_LENGTH = 1000
MAX_YEARS = 100
EACH_PARTITION = "ALL"
NO_PARTITION = "NOTAPARTITIONTABLE"

# From coarse to fine.
_FIELDS = {"yyyy": "%Y", "yy": "%y", "mm": "%m", "dd": "%d", "hh24": "%H", "mi": "%M", "ss": "%S"}
_CLOCK_FIELDS = ("hh24", "mi", "ss")
_FORMAT_TOKEN = re.compile("|".join(_FIELDS) + r"|[-0-9_/:. ]|t(?=hh24)")
_PLACEHOLDER = re.compile(r"\$\[([^\]]*)\]|\$\{([^}]*)\}")
_OFFSET = re.compile(r"(.*?) ?([-+]) ?(\d+(?: ?[*/] ?\d+)*)", re.ASCII)
_ADD_MONTHS = re.compile(r"add_months ?\( ?(.+?) ?, ?([-+]?\d+(?: ?\* ?\d+)?) ?\)", re.ASCII)
_LEVEL = re.compile(
    r"""\s*(?P<column>`[^`]+`|[\w.]+)\s*=\s*
    (?: '(?P<single>[^']*)' | "(?P<double>[^"]*)"
      | (?P<bare>(?:\$\[[^\]]*\]|\$\{[^}]*\}|[^/,='"$\s])+) )
    (?:\s*[/,]|\s+and\s|\s*\Z)""",
    re.VERBOSE | re.IGNORECASE,
)
_EXAMPLE = "Write it like dt=$[yyyymmdd-1], or dt=$[yyyymmdd-1/24]/hh=$[hh24-1/24]."


@dataclass(frozen=True)
class Placeholder:
    tokens: tuple[str, ...]
    months: int
    days: Fraction
    from_business_date: bool

    @classmethod
    def parse(cls, body: str, from_business_date: bool) -> "Placeholder":
        form, months, days = " ".join(body.lower().split()), 0, Fraction(0)
        if match := _OFFSET.fullmatch(form):
            form, days = match[1], _product(match[2] + match[3])
        if match := _ADD_MONTHS.fullmatch(form):
            form, months = match[1], int(_product(match[2]))
        tokens = tuple(_FORMAT_TOKEN.findall(form))
        if "".join(tokens) != form or not _FIELDS.keys() & tokens:
            raise ValueError(
                f"'{body}' is not a date format. It may hold yyyy, mm (month), dd, hh24, "
                "mi (minute) and ss, then an offset in days such as -1 or -1/24."
            )
        if from_business_date:
            if days.denominator != 1 or set(tokens) & set(_CLOCK_FIELDS):
                raise ValueError(f"${{...}} goes no finer than a day. Write $[{body}].")
            # Here an offset counts the format's finest unit: ${yyyymm-1} is the month before.
            if "dd" not in tokens:
                months, days = months + int(days) * (1 if "mm" in tokens else 12), Fraction(0)
        if abs(months) > 12 * MAX_YEARS or abs(days) > 366 * MAX_YEARS:
            raise ValueError(f"The offset in '{body}' is more than {MAX_YEARS} years.")
        return cls(tokens, months, days, from_business_date)

    def instant(self, local: datetime) -> datetime:
        if self.from_business_date:
            local -= timedelta(days=1)
        if self.months:
            local = add_months(local, self.months)
        if self.days.denominator == 1:
            return local + timedelta(days=int(self.days))
        # Hours are elapsed time: the hour before 03:05 is 01:05 on the night that skips 02:00.
        elapsed = timedelta(seconds=round(self.days * 86_400))
        return (local.astimezone(UTC) + elapsed).astimezone(local.tzinfo)

    def render(self, local: datetime) -> str:
        pattern = "".join(_FIELDS.get(token, token.upper()) for token in self.tokens)
        return self.instant(local).strftime(pattern)


@dataclass(frozen=True)
class Level:
    column: str
    parts: tuple[str | Placeholder, ...]

    def render(self, local: datetime) -> str:
        return "".join(part if isinstance(part, str) else part.render(local) for part in self.parts)


@dataclass(frozen=True)
class PartitionExpression:
    text: str
    levels: tuple[Level, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "PartitionExpression":
        text = text.strip()
        if len(text) > MAX_LENGTH:
            raise ValueError(f"A partition expression has at most {MAX_LENGTH} characters.")
        if text.upper() in (EACH_PARTITION, NO_PARTITION):
            return cls(text.upper())
        levels: list[Level] = []
        position = 0
        while position < len(text) or not levels:
            match = _LEVEL.match(text, position)
            if not match:
                raise ValueError(f"'{text[position:]}' is not column=value. {_EXAMPLE}")
            value = match["single"] or match["double"] or match["bare"] or ""
            if match["column"].lower() in (level.column.lower() for level in levels):
                raise ValueError(f"'{match['column']}' is named twice. A partition has one value.")
            levels.append(Level(match["column"], _parts(value)))
            position = match.end()
        return cls(text, tuple(levels))

    @property
    def each_partition(self) -> bool:
        return self.text == EACH_PARTITION

    @property
    def placeholders(self) -> list[Placeholder]:
        return [part for level in self.levels for part in level.parts if not isinstance(part, str)]

    @property
    def finest_field(self) -> str | None:
        """`dd` for daily partitions, `hh24` for hourly ones; None if it names a fixed one."""
        used = {token for placeholder in self.placeholders for token in placeholder.tokens}
        return next((field for field in reversed(_FIELDS) if field in used), None)

    def resolve(self, at: datetime, zone: tzinfo) -> dict[str, str]:
        local = at.astimezone(zone)
        return {level.column: level.render(local) for level in self.levels}

    def label(self, at: datetime, zone: tzinfo) -> str:
        return "/".join(f"{column}={value}" for column, value in self.resolve(at, zone).items())

    def midnight_trap(self) -> str | None:
        """A warning if the date and the hour are shifted apart, which goes wrong at midnight."""
        if len({placeholder.days % 1 for placeholder in self.placeholders}) < 2:
            return None
        just_after_midnight = datetime(2025, 3, 1, 0, 0, tzinfo=UTC)
        return (
            f"The levels of '{self}' have different offsets, so at 00:00 on 1 March 2025 it means "
            f"{self.label(just_after_midnight, UTC)}. Give every level the same offset."
        )

    def __str__(self) -> str:
        return self.text


def add_months(moment: datetime, months: int) -> datetime:
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    last_day = calendar.monthrange(year, month + 1)[1]
    return moment.replace(year=year, month=month + 1, day=min(moment.day, last_day))


def _parts(value: str) -> tuple[str | Placeholder, ...]:
    parts: list[str | Placeholder] = []
    position = 0
    for match in _PLACEHOLDER.finditer(value):
        from_business_date = match[1] is None
        body = match[2] if from_business_date else match[1]
        parts += [value[position : match.start()], Placeholder.parse(body, from_business_date)]
        position = match.end()
    parts.append(value[position:])
    if any(isinstance(part, str) and re.search(r"\$[\[{]", part) for part in parts):
        raise ValueError(f"A bracket in '{value}' is not closed. {_EXAMPLE}")
    return tuple(part for part in parts if part != "")


def _product(text: str) -> Fraction:
    first, *rest = re.split(r"([*/])", text.replace(" ", ""))
    amount = Fraction(int(first))
    for sign, number in zip(rest[::2], map(int, rest[1::2]), strict=True):
        if sign == "/" and number == 0:
            raise ValueError(f"The offset '{text}' divides by zero.")
        amount = amount * number if sign == "*" else amount / number
    return amount


PartitionField = Annotated[
    PartitionExpression,
    *written_as_text(PartitionExpression, PartitionExpression.parse, "dt=$[yyyymmdd-1]", "ALL"),
]
