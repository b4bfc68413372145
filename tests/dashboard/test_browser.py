"""A real daemon in a real browser. The `page` fixture fails a test on any console error."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.daemons import Daemon, hanging
from tests.dashboard.shop import BROKEN, ORDERS, SCORES, day, orders
from tests.project import Project

TOKEN = "dummy-admin-token"
# Chart labels are cut at 28 characters. Plotly would make a link of the second.
COLUMN, VALUE, MODEL = "<img/src/onerror=alert`1`>", '<a href="/x">&amp;</a>', "<b>%{y}</b>"
SCRIPT = "</script><script>alert(2)</script><!--"


def hostile_table(project):
    rows = orders()
    rows[COLUMN] = np.where(rows.pop("region") == "EU", VALUE, SCRIPT)
    rows["model"] = np.where(rows["model"] == "v1", MODEL, "v2")
    for name in ("predicted", "actual"):
        rows[name] = np.where(rows[name] == "yes", SCRIPT, "no")
    rows["<u>"] = rows[COLUMN]
    project.write("hostile", rows)
    rule = {"name": SCRIPT, "metric": "row_count", "group_by": ["model"], "expect": "= 0"}
    fields = {"owner": SCRIPT, "slicing_exprs": ["`<u>`"], "rules": [rule]}
    project.declare("hostile", **SCORES | fields, paused=True)


@pytest.fixture(scope="module")
def daemon(browser, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("browser"))
    project.write("orders", orders())
    project.declare("orders", **ORDERS, paused=True)
    project.write("slow", {"id": [1]})
    project.declare("slow", snapshot={}, paused=True)
    hostile_table(project)
    with project.api:
        project.api.apply()
        project.refresh("orders")
        project.refresh("hostile")
        with Daemon(project, RECONCILER_TOKEN=TOKEN) as running:
            running.project = project
            yield running


def log_in(page, daemon, path):
    page.goto(daemon.url + path)
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    page.wait_for_url(daemon.url + path)


def settled(page, address):
    expect(page).to_have_url(re.compile(address))
    expect(page.locator("main[aria-busy]")).to_have_count(0)


def rows_drawn(page):
    return page.evaluate("document.getElementById('volume-chart').data[0].y")


def test_finding_a_monitor_and_changing_its_selectors(page, daemon):
    log_in(page, daemon, "/")
    page.get_by_label("Search").press_sequentially("sales")
    expect(page.locator("#monitors tbody tr")).to_have_count(1)
    expect(page.get_by_label("Search")).to_be_focused()
    page.get_by_role("link", name="orders", exact=True).click()
    page.wait_for_url("**/monitors/orders")
    whole = rows_drawn(page)

    page.locator("#slice").focus()
    page.keyboard.press("ArrowDown")
    settled(page, "slice=region%3DEU")
    expect(page.locator("#slice")).to_be_focused()
    rows = orders()
    assert rows_drawn(page) == np.bincount(rows["day"][rows["region"] == "EU"]).tolist()

    page.locator("#granularity").select_option("1 hour")
    settled(page, "granularity=1\\+hour")
    hourly = rows_drawn(page)
    assert len(hourly) > len(whole)
    assert sum(hourly) == (rows["region"] == "EU").sum()
    page.reload()
    assert rows_drawn(page) == hourly

    page.go_back()
    page.go_back()
    expect(page.locator("#slice")).to_have_value("")
    assert rows_drawn(page) == whole

    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_click_on_the_heat_map_opens_that_column_and_window(page, daemon):
    log_in(page, daemon, "/monitors/orders?column=region")
    chart = page.locator("#drift-chart")
    chart.scroll_into_view_if_needed()
    x, y = chart.evaluate(
        """(chart, day) => {
            const {xaxis, yaxis} = chart._fullLayout, box = chart.getBoundingClientRect();
            const row = chart.layout.meta.columns.indexOf("amount");
            return [box.x + xaxis._offset + xaxis.d2p(day), box.y + yaxis._offset + yaxis.d2p(row)];
        }""",
        f"{day(BROKEN):%Y-%m-%d}",
    )
    page.mouse.move(x, y)
    expect(chart.locator(".hovertext")).to_contain_text("amount")
    page.mouse.click(x, y)
    expect(page.locator("#window")).to_contain_text(f"of {day(BROKEN).day} {day(BROKEN):%b}")
    expect(page.locator("#column")).to_have_value("amount")


def test_starting_and_cancelling_a_refresh(page, daemon):
    log_in(page, daemon, "/monitors/slow")
    newest = page.locator("[data-run]").first
    with hanging(daemon.project, "slow"):
        page.get_by_role("button", name="Refresh now").click()
        expect(newest).to_contain_text("Running")
        page.get_by_role("button", name="Cancel refresh").click()
        expect(newest).to_contain_text("canceled by token")
    page.get_by_role("button", name="Refresh now").click()
    expect(newest).to_contain_text("Succeeded")
    expect(page.locator("#volume-chart .point")).to_have_count(1)
    assert [run.state for run in daemon.project.api.refreshes("slow")] == ["SUCCESS", "CANCELED"]


def test_silencing_an_alert(page, daemon):
    log_in(page, daemon, "/alerts?monitor=hostile")
    page.locator("summary").first.click()
    page.get_by_label("Reason").first.fill(SCRIPT)
    page.keyboard.press("Enter")
    expect(page.locator("#silences")).to_contain_text(SCRIPT)
    (silence,) = daemon.project.api.silences()
    assert (silence.monitor, silence.rule) == ("hostile", SCRIPT)
    page.get_by_role("button", name="End now").click()
    expect(page.locator("#silences")).to_have_count(0)
    assert daemon.project.api.silences() == []


def expect_only_text(page):
    expect(page.locator("main :is(img, b, u, script, svg a)")).to_have_count(0)
    expect(page.locator("main")).to_contain_text(SCRIPT)


def expect_text_in_charts(page):
    expect(page.locator("#drift-chart .yaxislayer-above")).to_contain_text(COLUMN)
    expect(page.locator("#distribution-chart .yaxislayer-above")).to_contain_text(VALUE)
    expect(page.locator("#rule-chart .legend")).to_contain_text(MODEL)
    for section, shown in {"columns": COLUMN, "parts": VALUE, "confusion": SCRIPT}.items():
        expect(page.locator(f"#{section}")).to_contain_text(shown)
    expect_only_text(page)


def test_markup_in_names_and_values_shows_as_text_even_on_a_phone(page, daemon):
    def fits():
        return page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.set_viewport_size({"width": 380, "height": 700})
    log_in(page, daemon, "/")
    for path in ("/", "/alerts", "/audit", "/monitors/hostile"):
        page.goto(daemon.url + path)
        expect_only_text(page)
        assert fits(), path
    page.locator("#column").select_option(COLUMN)
    settled(page, "column=%3Cimg")
    expect_text_in_charts(page)
    page.locator("#rule-chart .nsewdrag").hover(force=True)
    expect(page.locator("#rule-chart .hoverlayer")).to_contain_text(MODEL)

    page.locator("#slice").select_option(label=f"`<u>`: {SCRIPT}")
    settled(page, "slice=")
    page.locator("#model").select_option(MODEL)
    settled(page, "model=%3Cb")
    rows = orders()
    assert sum(rows_drawn(page)) == ((rows["region"] == "US") & (rows["model"] == "v1")).sum()
    expect_only_text(page)


def test_a_report_opens_from_a_file_and_asks_for_nothing_else(page, daemon, tmp_path):
    file = daemon.project.api.report("hostile", tmp_path / "report.html", column=COLUMN)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    expect_text_in_charts(page)
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [file.as_uri()]
