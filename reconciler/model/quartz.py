"""Quartz cron expressions: `second minute hour day-of-month month day-of-week [year]`."""

import re
from calendar import monthrange
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache

DayRule = Callable[[date], bool]

_SATURDAY, _SUNDAY = 7, 1
_ITEM = re.compile(r"(?:\*|(\w{1,4})(?:-(\w{1,4}))?)?(?:/([0-9]{1,4}))?", re.ASCII)


@dataclass(frozen=True)
class _Field:
    label: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    def value(self, word: str) -> int:
        if word in self.names:
            return self.low + self.names.index(word)
        if re.fullmatch("[0-9]{1,4}", word) and self.low <= int(word) <= self.high:
            return int(word)
        names = f" or {self.names[0]} to {self.names[-1]}" if self.names else ""
        raise ValueError(f"The {self.label} is {self.low} to {self.high}{names}, not '{word}'.")

    def expand(self, text: str) -> list[int]:
        return sorted({value for item in text.split(",") for value in self._expand_item(item)})

    def _expand_item(self, item: str) -> list[int]:
        match = _ITEM.fullmatch(item)
        if not item or not match:
            raise ValueError(f"'{item}' is not a value, range or step for the {self.label}.")
        start, end, step = match.groups()
        if step and not 1 <= int(step) <= self.high:
            raise ValueError(f"A step of the {self.label} is 1 to {self.high}, not {step}.")
        if step and start in self.names:
            # Quartz accepts this and ignores the step.
            raise ValueError(f"A step needs numbers, not names as in '{item}'.")
        first = self.value(start) if start else self.low
        last = self.value(end) if end else (self.high if step or not start else first)
        cycle = self.high - self.low + 1
        if last < first:
            if self is _YEAR:
                raise ValueError(f"The years '{item}' run backwards.")
            last += cycle
        return [self.low + (n - self.low) % cycle for n in range(first, last + 1, int(step or 1))]


_SECOND = _Field("second", 0, 59)
_MINUTE = _Field("minute", 0, 59)
_HOUR = _Field("hour", 0, 23)
_DAY = _Field("day of the month", 1, 31)
_MONTH = _Field("month", 1, 12, tuple("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()))  # noqa: SIM905
_WEEKDAY = _Field("day of the week", 1, 7, ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"))
_YEAR = _Field("year", 1970, 2199)


@dataclass(frozen=True)
class Cron:
    seconds: list[int]
    minutes: list[int]
    hours: list[int]
    day_rule: DayRule
    months: list[int]
    years: list[int]

    def next_after(self, instant: datetime, zone: tzinfo) -> datetime | None:
        """The first firing later than the instant, in UTC. None if there are no more.

        As in Quartz, a local time that the clocks skip does not fire, and one that they repeat
        fires at its second occurrence.
        """
        start = instant.astimezone(zone).replace(tzinfo=None)
        for day in self.days_from(start.date()):
            for clock in self._times_after(start.time() if day == start.date() else None):
                local = datetime.combine(day, clock)
                firing = local.replace(tzinfo=zone, fold=1).astimezone(UTC)
                if firing.astimezone(zone).replace(tzinfo=None) == local:
                    return firing
        return None

    def days_from(self, first: date) -> Iterator[date]:
        months = ((year, month) for year in self.years for month in self.months)
        for year, month in months:
            if (year, month) >= (first.year, first.month):
                days = (date(year, month, n + 1) for n in range(monthrange(year, month)[1]))
                yield from (day for day in days if day >= first and self.day_rule(day))

    def _times_after(self, start: time | None) -> Iterator[time]:
        after = (start.hour, start.minute, start.second) if start else (-1, 0, 0)
        for hour in self.hours:
            for minute in self.minutes:
                if (hour, minute) >= after[:2]:
                    yield from (
                        time(hour, minute, s) for s in self.seconds if (hour, minute, s) > after
                    )


@lru_cache(maxsize=1024)
def parse_cron(expression: str) -> Cron:
    """Raises ValueError with a message for the user."""
    fields = expression.upper().split()
    if len(fields) == 5:
        raise ValueError(f"This has five fields, like Unix cron. {_advice_for_unix(*fields)}")
    if len(fields) not in (6, 7):
        raise ValueError(
            "A Quartz expression is 'second minute hour day-of-month month day-of-week [year]', "
            "such as '0 0 12 * * ?'."
        )
    second, minute, hour, day, month, weekday, year = [*fields, "*"][:7]
    if (day == "?") == (weekday == "?"):
        raise ValueError(
            "Exactly one of day-of-month and day-of-week must be '?', "
            "as in '0 0 12 * * ?' or '0 0 12 ? * MON'."
        )
    cron = Cron(
        _SECOND.expand(second),
        _MINUTE.expand(minute),
        _HOUR.expand(hour),
        _weekday_rule(weekday) if day == "?" else _month_day_rule(day),
        _MONTH.expand(month),
        _YEAR.expand(year),
    )
    if not any(cron.days_from(date.min)):
        raise ValueError("No date matches this expression, so it would never fire.")
    return cron


def _month_day_rule(text: str) -> DayRule:
    if match := re.fullmatch(r"L(?:-([0-9]|[012][0-9]|30))?(W)?", text):
        offset, on_weekday = int(match[1] or 0), bool(match[2])
        return lambda day: _is_day(day, _last_day(day) - offset, on_weekday)
    if match := re.fullmatch(r"([0-9]+)W", text):
        number = _DAY.value(match[1])
        return lambda day: _is_day(day, number, on_weekday=True)
    if "L" in text or "W" in text:
        raise ValueError(f"'{text}' is not one of L, L-2, LW or 15W, which cannot be in a list.")
    numbers = _DAY.expand(text)
    return lambda day: day.day in numbers


def _weekday_rule(text: str) -> DayRule:
    if match := re.fullmatch(r"(\w+)L", text):
        weekday = _WEEKDAY.value(match[1])
        return lambda day: _weekday(day) == weekday and day.day + 7 > _last_day(day)
    if match := re.fullmatch(r"(\w+)#([1-5])", text):
        weekday, nth = _WEEKDAY.value(match[1]), int(match[2])
        return lambda day: _weekday(day) == weekday and (day.day + 6) // 7 == nth
    if "#" in text:
        raise ValueError(f"'{text}' is not one weekday and its number from 1 to 5, as in FRI#3.")
    weekdays = [_SATURDAY] if text == "L" else _WEEKDAY.expand(text)
    return lambda day: _weekday(day) in weekdays


def _is_day(day: date, number: int, on_weekday: bool) -> bool:
    """Whether this is that day of its month or, if asked, the nearest weekday within the month."""
    if not 1 <= number <= _last_day(day):
        return False
    target = day.replace(day=number)
    if on_weekday and _weekday(target) == _SATURDAY:
        target += timedelta(days=2 if number == 1 else -1)
    elif on_weekday and _weekday(target) == _SUNDAY:
        target += timedelta(days=-2 if number == _last_day(day) else 1)
    return day == target


def _weekday(day: date) -> int:
    return day.isoweekday() % 7 + 1


def _last_day(day: date) -> int:
    return monthrange(day.year, day.month)[1]


def _advice_for_unix(minute: str, hour: str, day: str, month: str, weekday: str) -> str:
    def quartz(day: str, weekday: str) -> str:
        return f"'0 {minute} {hour} {day} {month} {weekday}'"

    if weekday in ("*", "?"):
        return f"In Quartz it is {quartz(day, '?')}."
    # Unix counts weekdays from 0 and Quartz from 1, so numbers are given as names.
    weekday = re.sub(r"\b0-7\b", "0-6", weekday)
    number: Callable[[int], str] = (
        (lambda n: str(n % 7 + 1)) if "/" in weekday else (lambda n: _WEEKDAY.names[n % 7])
    )
    weekday = re.sub(r"(?<![/#0-9])[0-7](?![0-9])", lambda match: number(int(match[0])), weekday)
    if day in ("*", "?"):
        return f"In Quartz it is {quartz('?', weekday)}."
    return f"Quartz takes only one kind of day: {quartz(day, '?')} or {quartz('?', weekday)}."
