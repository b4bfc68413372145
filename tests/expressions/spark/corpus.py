"""The rows and the SQL that are put to both Spark and us, and how answers are kept."""

import math
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

HERE = Path(__file__).parent
ANSWERS = HERE / "answers.jsonl"
KINDS = {"aggregates": "aggregate", "selects": "select", "unsupported": "unsupported"}
NAN, INF = math.nan, math.inf

# Clocks in New York went forward on 2024-03-10 at 07:00 UTC and back on 2024-11-03 at 06:00 UTC.
ZONE = "America/New_York"


def _parsed(kind, parse, *texts):
    return pa.array([text and parse(text) for text in texts], kind)


def _times(kind, *texts):
    return _parsed(kind, datetime.fromisoformat, *texts)


ROWS = pa.table(
    {
        "i": pa.array([7, -7, 0, 2147483647, -2147483648, 25, 1, None], pa.int32()),
        "j": pa.array([2, 2, -3, 1, -1, 0, None, 0], pa.int32()),
        "tiny": pa.array([127, -128, 0, 1, 15, -15, 5, None], pa.int8()),
        "big": [2**53 + 1, -(2**63), 0, 2**63 - 1, 1700000000, -1, 42, None],
        "x": [2.675, -2.5, -0.0, NAN, INF, 1e20, 1e-9, None],
        "y": [0.5, 2.0, -1.0, 0.0, 100.25, -0.3, 1.005, None],
        "f": pa.array([0.1, -2.5, 0, NAN, 16777216, 3e38, 1.005, None], pa.float32()),
        "price": _parsed(
            pa.decimal128(10, 2),
            Decimal,
            *("19.99", "-2.50", "0.00", "99999999.99", "0.05", "100.00", "-0.01", None),
        ),
        "wei": _parsed(
            pa.decimal128(38, 18),
            Decimal,
            *(
                "1.000000000000000001",
                "-2.5",
                "0",
                "123456789.123456789",
                "0.3",
                "7",
                "1e-18",
                None,
            ),
        ),
        "flag": [True, False, True, False, None, True, False, None],
        "s": [
            "Hello World",
            "",
            "  pad\t ",
            "a,b,,c",
            "Straße İΣ ΟΔΟΣ ﬁ",
            "e\u0301😀x",
            "50%_a\\b\n",
            None,
        ],
        "digits": ["12", " -7 ", "1.5", "1e2", "+0", "abc", "", None],
        "stamp": [
            *("2024-03-10 02:30:00", "2024-11-03 01:30:00", "2024-02-29T23:59:59.123456789Z"),
            *("2024-1-5", "2023-02-29", "2024-06-01 12:00:00+05:30", "yesterday", None),
        ],
        "doc": [
            *('{"a": 1, "b": {"c": "x"}}', '{"a": "it\\u0027s", "l": [1, 2]}', '{"a": null}'),
            *('{"a": 1.50, "b": {"c": true}}', "{oops", "[1]", '{"a": 1e2, "l": []}', None),
        ],
        "raw": [b"abc", b"", b"\x00\xff", b"abc", b"z", b"12", b" ", None],
        "d": _parsed(
            pa.date32(),
            date.fromisoformat,
            *("2024-01-31", "2024-02-29", "2024-03-10", "2024-11-03", "1969-12-31", "2021-01-03"),
            *("9998-12-31", None),
        ),
        "ts": _times(
            pa.timestamp("us", "UTC"),
            *("2024-01-31 03:04:05.678900Z", "2024-03-09 07:30Z", "2024-03-10 07:00Z"),
            *("2024-11-03 05:30Z", "2024-11-03 06:30Z", "1969-12-31 23:59:59.5Z"),
            *("2024-02-29 17:00Z", None),
        ),
        "ntz": _times(
            pa.timestamp("us"),
            *("2024-02-29 22:04:05.678900", "2024-03-10 02:30", "2024-03-11 00:00"),
            *("2024-11-03 01:30", "2024-11-04 01:30", "1970-01-01", "2024-01-31 12:00", None),
        ),
        "tags": [["a", "b"], [], ["a", None, "a"], ["c"], [None], ["", "z"], ["b"], None],
        "nums": [[1, 2, 3], [], [5, None, 5], [-1], [None], [9, 8], [0], None],
        "attrs": pa.array(
            [{"k": 1}, {}, {"k": None}, {"K": 2, "z": 3}, {"z": 0}, {"k": 5}, {"": 1}, None],
            pa.map_(pa.string(), pa.int64()),
        ),
        "Address": [
            *({"City": city, "zip": zip} for zip, city in enumerate("abcdef")),
            {"City": None, "zip": None},
            None,
        ],
        "odd `name`": [1, 2, 3, 4, 5, 6, 7, None],
        "g": [1, 1, 1, 2, 2, 3, 4, 5],
    }
)


def cases():
    """(kind, zone, SQL) for each line of the .sql files. Times are tried in UTC as well."""
    for file in sorted(HERE.glob("*.sql")):
        kind = KINDS.get(file.stem, "row")
        for line in file.read_text(encoding="utf-8").splitlines():
            if line and not line.startswith("--"):
                for zone in (ZONE, "UTC") if file.stem == "times" else (ZONE,):
                    yield kind, zone, line


def plain(value):
    """A value as JSON can hold it."""
    match value:
        case float() if not math.isfinite(value):
            return str(value)
        case Decimal():
            return f"{value:f}"
        case datetime():
            return value.replace(tzinfo=None).isoformat(" ")
        case date():
            return value.isoformat()
        case bytes() | bytearray():
            return value.hex()
        case dict():
            return [plain(part) for part in value.values()]
        case list() | tuple():
            return [plain(part) for part in value]
    return value
