"""A monitor's page says what is wrong, since when and where, with the right numbers."""

import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score, confusion_matrix

from tests.dashboard.shop import BROKEN, DAYS, GAP, day, figures, link, orders, text, trace

ROWS = orders()


def get(site, name="orders", **selection):
    answer = site.admin.get(f"/monitors/{name}", params=selection)
    assert answer.status_code == 200, answer.text
    return answer.text


def stamp(number):
    return f"{day(number):%Y-%m-%dT%H:%M}"


def amounts(number, where=True):
    return ROWS["amount"][(ROWS["day"] == number) & where]


@pytest.fixture
def judged(site):
    """Orders up to yesterday, so that the newest finished window is a bad one at any hour."""
    rules = [
        {"name": "usual", "metric": "avg", "column": "amount", "scope": "window", "expect": "< 80"}
        | {"slice": "region"}
    ]
    start = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    days = [start - timedelta(days=back) for back in (4, 3, 2, 1)]
    rows = {"at": days * 2, "region": ["EU"] * 4 + [None] * 4, "amount": [1.0] * 6 + [900.0] * 2}
    site.project.write("sales", rows)
    series = {"timestamp_col": "at", "granularities": ["1 day"], "judge_after": "0"}
    site.project.monitor("sales", time_series=series, slicing_exprs=["region"], rules=rules)
    site.project.refresh("sales")
    return days


def test_it_says_what_is_wrong_since_when_and_where(site, judged):
    page = get(site, "sales")
    troubles = text(page, "troubles")
    assert "usual avg of amount is 900" in troubles
    assert f"Since {judged[2].day} {judged[2]:%b %Y}, 00:00 UTC" in troubles

    there = site.admin.get("/monitors/sales" + link(page, "Show in the charts")).text
    chart = figures(there)["metric"]
    assert trace(chart, "avg")["y"] == [1, 1, 900, 900]
    assert trace(chart, "red verdict")["x"] == [f"{at:%Y-%m-%dT%H:%M}" for at in judged[2:]]
    assert "red verdict" not in str(figures(get(site, "sales", slice="region=EU"))["metric"])


def test_volume_shows_a_day_without_rows(shop):
    rows = trace(figures(get(shop))["volume"], "rows")
    assert rows["x"] == [stamp(number) for number in range(DAYS)]
    assert rows["y"] == np.bincount(ROWS["day"]).tolist()
    assert rows["y"][GAP] == 0


def test_a_metric_has_its_thresholds_and_breaches(shop):
    chart = figures(get(shop, column="amount", metric="avg"))["metric"]
    expected = [None if n == GAP else pytest.approx(amounts(n).mean()) for n in range(DAYS)]
    assert trace(chart, "avg")["y"] == expected
    assert trace(chart, "orange &gt; 80")["y"] == [80, 80]
    assert trace(chart, "red &gt; 200")["y"] == [200, 200]
    assert trace(chart, "red verdict")["x"] == [stamp(BROKEN), stamp(BROKEN + 1)]


@pytest.mark.parametrize(
    "other", [{"granularity": "1 hour"}, {"slice": "region=US"}, {"column": "day"}], ids=str
)
def test_a_rule_is_drawn_only_on_the_series_that_it_judges(shop, other):
    chart = figures(get(shop, **{"column": "amount", "metric": "avg", **other}))["metric"]
    assert [each["name"] for each in chart["data"]] == ["avg"]


def test_selectors_apply_to_every_chart(shop):
    chosen = (ROWS["region"] == "EU") & (ROWS["model"] == "v2")
    selection = {"slice": "region = 'EU'=true", "model": "v2", "column": "amount", "metric": "max"}
    page = get(shop, "scores", **selection, window=stamp(BROKEN))
    charts, today = figures(page), chosen & (ROWS["day"] == BROKEN)
    now, before = amounts(BROKEN, chosen), amounts(BROKEN - 1, chosen)

    assert trace(charts["volume"], "rows")["y"] == np.bincount(ROWS["day"][chosen]).tolist()
    assert trace(charts["metric"], "max")["y"][BROKEN] == now.max()
    truth, guess = ROWS["actual"][today], ROWS["predicted"][today]
    accuracy = trace(charts["quality"], "accuracy_score")["y"][BROKEN]
    assert accuracy == pytest.approx(accuracy_score(truth, guess))
    cells = [word for word in text(page, "confusion").split() if word.isdigit()]
    assert list(map(int, cells)) == confusion_matrix(truth, guess).ravel().tolist()

    row = charts["drift"]["layout"]["meta"]["columns"].index("amount")
    distances = charts["drift"]["data"][0]["z"][row]
    earlier = stats.ks_2samp(before, amounts(BROKEN - 2, chosen)).statistic
    assert distances[BROKEN - 1 : BROKEN + 1] == [pytest.approx(earlier, abs=1e-3), 1]

    for name, values in (("this window", now), ("previous window", before)):
        steps = trace(charts["distribution"], name)
        shares = np.histogram(values, steps["x"])[0] / len(values)
        assert steps["y"][:-1] == pytest.approx(shares, abs=0.003)


def test_the_baseline_is_compared_with(shop):
    page = get(shop, "scores", against="baseline", column="region")
    shares = trace(figures(page)["distribution"], "baseline")["x"]
    assert sorted(shares) == pytest.approx(
        sorted((ROWS["region"] == r).mean() for r in ("EU", "US"))
    )
    assert "Left out, as they differ in nearly every window: amount" in text(page)


def test_fairness_is_the_gap_to_the_other_rows(shop):
    last, eu = ROWS["day"] == DAYS - 1, ROWS["region"] == "EU"
    yes = ROWS["predicted"] == "yes"
    gap = yes[last & eu].mean() - yes[last & ~eu].mean()
    assert f"region = 'EU': true yes {gap:+.3f}" in text(get(shop, "scores"), "fairness")


def test_the_slice_that_moved_most_comes_first(shop):
    page = get(shop, column="amount", window=stamp(BROKEN))
    assert text(page, "parts").split("Drift ")[1].startswith("region: EU")


def test_timestamps_show_as_times(shop):
    page = get(shop, column="at", metric="max")
    assert f"{day(DAYS - 1):%Y-%m-%d} 15:00" in text(page, "columns")
    assert figures(page)["metric"]["data"][0]["y"][0] == f"{day(0):%Y-%m-%d}T15:00:00"


@pytest.mark.parametrize(
    ("selection", "notice"),
    [
        ({"granularity": "3 weeks"}, "no windows of 3 weeks"),
        ({"slice": "region=Mars"}, "in the slice region=Mars"),
        ({"model": "v9"}, "from the model v9"),
        ({"column": "price"}, "has no column price"),
        ({"column": "region", "metric": "avg"}, "region has no avg"),
        ({"window": "noon"}, "noon is not a time"),
        ({"window": "0001-01-01"}, "no rows at 0001-01-01"),
        ({"window": stamp(GAP)}, "has no rows at"),
        ({"period": "2d"}, "2d is not a period"),
        ({"against": "basline"}, "previous or baseline, not basline"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_stale_link_still_opens_and_says_what_is_gone(shop, selection, notice):
    page = get(shop, **selection)
    assert notice in text(page)
    assert "volume" in figures(page)


def test_a_selection_may_be_typed_as_for_the_metrics_command(shop):
    typed = get(shop, granularity="1H", slice="Region = EU")
    assert figures(typed) == figures(get(shop, granularity="1 hour", slice="region=EU"))
    assert figures(typed) != figures(get(shop))
    assert "notice orange" not in typed


def test_windows_are_on_the_monitors_clock(site):
    site.project.write("tokyo", {"at": [datetime(2024, 3, 1, 16, tzinfo=UTC)], "n": [1]})
    series = {"timestamp_col": "at", "granularities": ["1 day"], "lookback": "all"}
    site.project.monitor("tokyo", time_series=series, timezone="Asia/Tokyo")
    site.project.refresh("tokyo")
    page = get(site, "tokyo")
    assert figures(page)["volume"]["data"][0]["x"] == ["2024-03-02T00:00"]
    assert "Window of 2 Mar 2024" in text(page)


def test_one_bad_hour_among_many_stays_on_the_heat_map(site):
    hours, bad = np.repeat(np.arange(400), 2), 301
    instants = [day(0) - timedelta(days=20, hours=-hour) for hour in hours.tolist()]
    site.project.write("long", {"at": instants, "n": np.where(hours == bad, 9.0, 1.0)})
    series = {"timestamp_col": "at", "granularities": ["1 hour"], "lookback": "all"}
    site.project.monitor("long", time_series=series)
    site.project.refresh("long")
    chart = figures(get(site, "long", period="all"))["drift"]
    (cells,), (windows,) = chart["data"][0]["z"], chart["layout"]["meta"]["windows"]
    assert len(cells) < 200
    assert windows[cells.index(1)] == instants[2 * bad].timestamp() * 1000


def test_every_metric_of_awkward_columns_can_be_charted(site):
    rows = {
        "huge": [1e308, -1e308, float("inf"), float("nan")] + [float(n) for n in range(16)],
        "same": [7] * 20,
        "nothing": pa.nulls(20, pa.string()),
        "flag": [True, False] * 10,
        "ancient": [datetime(1, 1, 1).date(), datetime(9999, 12, 31).date()] * 10,
        "list": [[1], []] * 10,
    }
    site.project.write("odd", rows)
    site.project.monitor("odd", snapshot={})
    site.project.refresh("odd")
    site.project.refresh("odd")
    for column in rows:
        for metric in ("max", "stddev"):
            assert f"Distribution of {column}" in get(site, "odd", column=column, metric=metric)


def test_each_state_without_charts_says_what_to_do(site):
    project = site.project
    project.monitor("late", snapshot={})
    assert "To start one, run reconciler refresh late" in text(get(site, "late"))
    assert "reconciler suggest" in text(get(site, "late"), "rules")

    (failed,) = project.api.refresh("late")
    assert f"The last refresh failed {failed.message}" in text(get(site, "late"), "troubles")

    project.write("late", {"n": [1]})
    project.refresh("late")
    assert 'id="troubles"' not in get(site, "late")
    assert "Nothing to compare yet" in text(get(site, "late"))

    profile = project.api.show("late").profile_metrics_table_name
    shutil.rmtree(profile)
    shutil.copytree(project.lake / "late", profile)
    page = text(get(site, "late"))
    assert "The metric tables cannot be read" in page
    assert "Succeeded" in page
