from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from reconciler.metrics.windows import micros
from reconciler.report import formats
from reconciler.report.measurements import Window


def test_numbers():
    given = [0, 0.000012345678, 12.3456, 999.99, 1234567.8, -1500, 1e300]
    shown = ["0", "1.235e-05", "12.35", "1,000", "1,234,568", "-1,500", "1e+300"]
    assert list(map(formats.number, given)) == shown


def test_a_share_is_never_rounded_to_none_or_all():
    shown = ["0%", "<0.1%", "12.3%", ">99.9%", "100%"]
    assert list(map(formats.percent, [0, 1e-6, 12.34, 99.9999, 100])) == shown


@pytest.mark.parametrize(
    ("minutes", "shown"),
    [(-1, "just now"), (-90, "90 minutes ago"), (-4400, "3 days ago"), (180, "in 3 hours")],
)
def test_times_near_now(minutes, shown):
    now = datetime(2026, 1, 1, tzinfo=UTC)
    assert formats.relative(now + timedelta(minutes=minutes), now) == shown


@pytest.mark.parametrize(
    ("start", "end", "shown"),
    [
        ("2026-03-29", "2026-03-30", "29 Mar 2026"),  # 23 hours
        ("2026-03-23", "2026-03-30", "23 Mar 2026 to 29 Mar 2026"),
        ("2026-03-29T03:00", "2026-03-29T04:00", "29 Mar 2026, 03:00 CEST"),
    ],
)
def test_windows(start, end, shown):
    zone = ZoneInfo("Europe/Berlin")
    edges = (micros(datetime.fromisoformat(edge).replace(tzinfo=zone)) for edge in (start, end))
    assert formats.window(Window(*edges), zone) == shown
