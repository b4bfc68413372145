"""The overview, the alerts and the audit log."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import event
from sqlalchemy.engine import Engine

from reconciler.app import spec_errors
from reconciler.app.pages import overview
from reconciler.store import ledger
from tests.api.sites import Site
from tests.dashboard.shop import link, text

HAS_IDS = {"metric": "null_count", "column": "id"}


def listed(client, query="", **search):
    page = client.get("/" + query, params=search or None).text
    return re.findall(r'class="badge \w+">([\w ]+)</span></td>\s*<th.*?\s*<a [^>]*>(\w+)', page)


def names(client, query="", **search):
    return [name for _, name in listed(client, query, **search)]


def fill(project, **monitors):
    for name, fields in monitors.items():
        project.write(name, {"id": [1, None if name.startswith("bad") else 2]})
        project.declare(name, **{"output_schema_name": str(project.root / "out"), **fields})
    project.api.apply()


def test_the_worst_come_first_and_only_checked_monitors_are_healthy(project_on_each_state):
    project = project_on_each_state
    fresh = {"metric": "freshness", "expect": "< 1 day"}
    fill(
        project,
        good={"rules": [HAS_IDS, fresh]},
        bad={"rules": [HAS_IDS]},
        bad_a_bit={"rules": [HAS_IDS | {"thresholds": {"orange": "> 0"}}]},
        profiled={"snapshot": {}},
        new={"snapshot": {}, "schedule": {"quartz_cron_expression": "0 0 0 1 1 ? 2098"}},
        resting={"snapshot": {}, "paused": True},
        absent={"snapshot": {}, "table_name": str(project.lake / "nowhere")},
    )
    project.api.refresh("good", "bad", "bad_a_bit", "profiled", "absent")
    site = Site(project)
    assert listed(site.admin) == [
        ("Failing", "absent"),
        ("Failing", "bad"),
        ("Warning", "bad_a_bit"),
        ("Not run yet", "new"),
        ("Paused", "resting"),
        ("No rules", "profiled"),
        ("Healthy", "good"),
    ]
    page = site.admin.get("/").text
    assert "7 All 2 Failing 1 Warning 1 Healthy" in text(page)
    assert "null_count of id is 1" in text(page)
    assert 'title="1 Jan 2098, 00:00 UTC"' in page
    assert names(site.admin, health="failing", text="BAD") == ["bad"]
    assert "null_count_id" in text(site.admin.get("/monitors/bad").text, "troubles")


def test_last_data_is_what_a_rule_measured_or_when_a_run_first_saw_it(site):
    project, then = site.project, datetime.now(UTC) - timedelta(days=5, hours=1)
    project.write("timed", {"at": [then]})
    project.monitor("timed", rules=[{"metric": "freshness", "column": "at", "expect": "< 1 day"}])
    project.refresh("timed")
    assert "Last data 5 days ago" in text(site.admin.get("/monitors/timed").text)

    fill(project, plain={"rules": [HAS_IDS]})
    project.refresh("plain")
    project.write("plain", {"id": [3]})
    first_to_see = project.refresh("plain")
    project.refresh("plain")
    seen = re.search(r'seen</span> <time datetime="(.*?)"', site.admin.get("/").text)[1]
    assert datetime.fromisoformat(seen) == first_to_see.started_at


def test_a_held_commit_keeps_a_monitor_failing_until_it_is_acknowledged(site):
    project = site.project
    fill(project, held={"rules": [HAS_IDS | {"scope": "new_rows", "resolve_after": "0"}]})
    project.refresh("held")
    for ids in ([None, 3], [4]):
        project.write("held", {"id": ids})
        project.refresh("held")
    assert listed(site.admin) == [("Failing", "held")]
    assert "reconciler ack held" in text(site.admin.get("/monitors/held").text, "troubles")
    project.api.ack("held", "known")
    assert listed(site.admin) == [("Healthy", "held")]


def test_search_pages_and_the_number_of_queries(site, monkeypatch):
    def queries():
        sent = []

        def note(*arguments):
            sent.append(arguments[2])

        event.listen(Engine, "before_cursor_execute", note)
        site.admin.get("/")
        event.remove(Engine, "before_cursor_execute", note)
        return len(sent)

    assert "reconciler init TABLE" in text(site.admin.get("/").text)
    site.project.monitor("m0", snapshot={}, owner="even")
    for_one = queries()
    for number in range(1, 7):
        site.project.declare(f"m{number}", snapshot={}, owner=("even", "odd")[number % 2])
    site.api.apply()
    assert queries() == for_one

    monkeypatch.setattr(overview, "PAGE_SIZE", 3)
    assert names(site.admin, owner="even") == ["m0", "m2", "m4"]
    assert names(site.admin, link(site.admin.get("/?owner=even").text, "Next")) == ["m6"]
    assert names(site.admin, page=99) == ["m6"]
    assert "No monitor matches" in text(site.admin.get("/?text=zzz").text)


def test_a_limited_token_learns_nothing_of_other_monitors(site):
    mine, secret = ({"rules": [HAS_IDS], "owner": owner} for owner in ("us", "hush_team"))
    fill(site.project, bad_mine=mine, bad_hush=secret)
    site.api.refresh(all=True)
    site.api.silence("bad_hush", "1 hour", "quiet")
    spec_errors.report(site.api, ["hush.yaml:3: no such field"])
    with site.api.database.transaction() as session:
        ledger.write(session, replace(ledger.read(session), git_commit="hush567890abcdef"))
    limited = site.holder_of("ours", "operator", owners=["us"])
    for path in ("/", "/alerts", "/alerts?resolved=true", "/audit"):
        assert "hush" in site.admin.get(path).text
        page = limited.get(path).text
        assert "bad_mine" in page
        assert "hush" not in page
    whole = text(site.admin.get("/").text)
    assert "from commit hush567890 " in whole
    assert "hush.yaml:3: no such field" in whole


def test_specs_that_differ_from_their_commit_are_said_to(site):
    with site.api.database.transaction() as session:
        ledger.write(session, replace(ledger.read(session), git_commit=f"{'a' * 40}-dirty"))
    assert "from commit aaaaaaaaaa-dirty" in text(site.admin.get("/").text)


def test_a_viewer_is_offered_no_button(site):
    fill(site.project, bad={"rules": [HAS_IDS]})
    site.project.refresh("bad")
    viewer = site.holder_of("looker")
    for path in ("/monitors/bad", "/alerts"):
        assert site.admin.get(path).text.count('method="post"') == 2
        assert re.findall(r'method="post" action="(.*?)"', viewer.get(path).text) == ["/logout"]


def test_the_audit_log_is_filtered_and_paged(site, monkeypatch):
    monkeypatch.setattr("reconciler.server.dashboard.audit.PAGE_SIZE", 2)
    fill(site.project, first={"snapshot": {}})
    for reason in ("one", "two", "three"):
        site.admin.post("/monitors/first/silence", data={"duration": "1h", "reason": reason})
    newest = site.admin.get("/audit", params={"kind": "silence"}).text
    older = site.admin.get("/audit" + link(newest, "Older")).text
    assert re.findall(r"everything: (\w+)", newest) == ["three", "two"]
    assert re.findall(r"everything: (\w+)", older) == ["one"]
    assert "Monitor created" not in text(older)
