"""Time zones by IANA name, and by the Java ids that Databricks schedules use."""

import re
from datetime import timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

from reconciler.model.errors import did_you_mean

# java.time.ZoneId.SHORT_IDS. Java fixes the offsets of the last three; IANA inverts their sign.
JAVA_IDS = {
    "ACT": "Australia/Darwin",
    "AET": "Australia/Sydney",
    "AGT": "America/Argentina/Buenos_Aires",
    "ART": "Africa/Cairo",
    "AST": "America/Anchorage",
    "BET": "America/Sao_Paulo",
    "BST": "Asia/Dhaka",
    "CAT": "Africa/Harare",
    "CNT": "America/St_Johns",
    "CST": "America/Chicago",
    "CTT": "Asia/Shanghai",
    "EAT": "Africa/Addis_Ababa",
    "ECT": "Europe/Paris",
    "IET": "America/Indiana/Indianapolis",
    "IST": "Asia/Kolkata",
    "JST": "Asia/Tokyo",
    "MIT": "Pacific/Apia",
    "NET": "Asia/Yerevan",
    "NST": "Pacific/Auckland",
    "PLT": "Asia/Karachi",
    "PNT": "America/Phoenix",
    "PRT": "America/Puerto_Rico",
    "PST": "America/Los_Angeles",
    "SST": "Pacific/Guadalcanal",
    "VST": "Asia/Ho_Chi_Minh",
    "EST": "Etc/GMT+5",
    "MST": "Etc/GMT+7",
    "HST": "Etc/GMT+10",
}

_OFFSET = re.compile(r"GMT([+-])([01]?[0-9]|2[0-3])(?::?([0-5][0-9]))?")


@lru_cache(maxsize=1024)
def zone(name: str) -> tzinfo:
    """Also takes Java's `GMT+5:30`. Raises ValueError where Java would silently use GMT."""
    if match := _OFFSET.fullmatch(name):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    return ZoneInfo(iana_name(name))


@lru_cache(maxsize=1024)
def iana_name(name: str) -> str:
    """The name by which Python, Arrow and DuckDB all know a zone."""
    if name.upper() in ("UTC", "Z"):
        return "UTC"
    if name.upper() in JAVA_IDS:
        return JAVA_IDS[name.upper()]
    known = _iana_names()
    if found := known.get(name.lower().replace(" ", "_")):
        return found
    cities = (full for key, full in known.items() if key.endswith(f"/{name.lower()}"))
    hint = did_you_mean(next(cities, name), known.values())
    raise ValueError(f"'{name}' is not the name of a time zone, such as Europe/Berlin.{hint}")


@cache
def _iana_names() -> dict[str, str]:
    # The same list on every machine, and far quicker than a walk over the system's zone files.
    from importlib.resources import files

    names = files("tzdata").joinpath("zones").read_text(encoding="ascii").split()
    return {name.lower(): name for name in names}
