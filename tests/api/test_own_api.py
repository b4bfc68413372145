"""Our own API gives what the Python API gives."""

import json
import math

from pydantic_core import to_jsonable_python
from sqlmodel import insert, select

from reconciler.app import spec_errors
from reconciler.store.rule_results import RuleResultRow
from tests.api.sites import Site, every_page, new_table, refusal, rows
from tests.cli.running import invoke

V1 = "/api/v1"
DAILY = {"timestamp_col": "at", "granularities": ["1 day", "1 week"]}
NO_NULLS = {"metric": "null_count", "column": "id"}


def joined(pages):
    return [item for page in pages for item in page]


def test_every_change_is_audited_with_the_tokens_name(project_on_each_state):
    site = Site(project_on_each_state)
    ci, url = site.holder_of("ci", "admin"), f"{V1}/monitors/orders"
    spec = {
        "table_name": new_table(site.project, "orders"),
        "output_schema_name": "main.monitoring",
        "starting_version": 0,
        "rules": [NO_NULLS | {"scope": "new_rows"}],
    }
    created = ci.post(f"{V1}/monitors", json={"name": "orders", "spec": spec})
    assert (created.status_code, created.json()["managed_by"]) == (201, "api")
    assert ci.post(f"{V1}/monitors", json={"name": "orders", "spec": spec}).status_code == 409
    spec = ci.get(url).json()["spec"] | {"owner": "sales"}
    assert ci.put(url, json={"spec": spec}).json()["owner"] == "sales"

    queued = ci.post(f"{url}/refreshes").json()["refresh_id"]
    assert ci.post(f"{V1}/refreshes/{queued}/cancel").json()["state"] == "CANCELED"
    assert ci.post(f"{V1}/refreshes/{queued}/cancel").status_code == 409
    silence = ci.post(f"{url}/silences", json={"duration": "1 hour", "reason": "reload"}).json()
    assert ci.get(f"{V1}/silences").json()["items"] == [silence]
    assert ci.delete(f"{V1}/silences/{silence['silence_id']}").status_code == 200
    assert ci.post(f"{url}/check").json()["blocked"]
    assert len(ci.post(f"{url}/ack", json={"reason": "a test row"}).json()["released"]) == 1
    assert not ci.post(f"{url}/check").json()["blocked"]
    assert ci.delete(url).status_code == 204

    entries = ci.get(f"{V1}/audit", params={"actor": "token ci"}).json()["items"]
    assert {f"{entry['kind']} {entry['action']}" for entry in entries} >= {
        *("monitor create", "monitor update", "monitor delete", "refresh queued"),
        *("refresh canceled", "silence created", "silence ended", "check started", "gate ack"),
    }


def test_an_operator_cannot_change_monitors_or_discard_history(site):
    site.monitor("orders", snapshot={})
    operator, url = site.holder_of("ci", "operator"), f"{V1}/monitors/orders"
    assert operator.post(f"{url}/refreshes", json={"full": True}).status_code == 202
    assert operator.post(f"{url}/refreshes", json={"discard_history": True}).status_code == 403
    assert operator.delete(url).status_code == 403
    assert refusal(site.admin.delete(url)) == (
        409,
        "Monitor 'orders' is managed by the spec file orders.json. Change it there.",
    )


def test_pages_add_up_to_the_whole_list(site):
    rules = [NO_NULLS | {"name": f"rule_{n}"} for n in range(5)]
    for name in "abc":
        site.monitor(name, rules=rules)
    site.project.refresh("a")
    for _ in range(3):
        site.api.refresh("a", wait=False)
        site.api.silence("b", "1 hour", "reload")

    for path, whole in {
        "monitors": site.api.list(),
        "monitors/a/refreshes": site.api.refreshes("a"),
        "monitors/a/rule-results": site.api.rule_results("a"),
        "alerts": site.api.alerts(),
        "silences": site.api.silences(),
        "audit": site.api.audit(limit=1000),
    }.items():
        pages = every_page(site.admin, f"{V1}/{path}", page_size=2)
        assert len(pages) == math.ceil(len(whole) / 2) > 1, path
        assert joined(pages) == to_jsonable_python(whole), path


def test_pages_of_metrics_add_up_to_what_the_command_prints(site):
    site.project.write("sales/orders", rows() | {"amount": [math.nan, math.inf] * 6})
    worst = {"name": "worst", "type": "aggregate", "input_columns": "amount"}
    worst |= {"definition": "max(amount)", "output_data_type": "double"}
    site.monitor(
        "orders",
        time_series=DAILY,
        baseline_table_name=new_table(site.project, "base"),
        slicing_exprs="region",
        custom_metrics=worst,
        columns={"include": ["amount", "region"]},
    )
    site.project.refresh("orders")
    for query, options in [
        ({}, []),
        ({"drift": True}, ["--drift"]),
        ({"slice": "region=EU", "last": 3}, ["--slice", "region=EU", "--last", 3]),
    ]:
        pages = every_page(site.admin, f"{V1}/monitors/orders/metrics", page_size=7, **query)
        assert len(pages) > 1
        assert joined(pages) == invoke(site.project, "metrics", "orders", "--json", *options).json
    assert '"worst":"NaN"' in site.admin.get(f"{V1}/monitors/orders/metrics").text
    beyond = site.admin.get(f"{V1}/monitors/orders/metrics", params={"page_token": 10**6})
    assert beyond.json() == {"items": [], "next_page_token": None}


def test_the_pending_plan_and_the_spec_errors(site):
    site.project.declare("orders", snapshot={})
    (change,) = site.admin.get(f"{V1}/plan").json()["changes"]
    assert (change["action"], change["name"]) == ("create", "orders")

    site.project.declare("orders", snapshott={})
    spec_errors.report(site.api, ["orders.json:1: broken"])
    (problem,) = site.admin.get(f"{V1}/plan").json()["problems"]
    assert (problem["file"], problem["severity"]) == ("orders.json", "error")
    assert site.admin.get(f"{V1}/spec-errors").json()["items"] == ["orders.json:1: broken"]


def test_openapi_describes_the_api_and_no_page_loads_from_elsewhere(site):
    document = site.holder_of("reader").get("/openapi.json").json()
    check = document["paths"][V1 + "/monitors/{name}/check"]["post"]
    assert check["security"]
    assert check["responses"].keys() == {"200", "4XX"}
    assert "time_series" in json.dumps(document["components"]["schemas"])
    assert site.admin.get("/docs").status_code == site.admin.get("/redoc").status_code == 404


def test_bad_input_is_refused_with_its_cause(project_on_each_state):
    site = Site(project_on_each_state)
    site.monitor("orders", rules=[NO_NULLS], output_schema_name="main.monitoring")
    spec = {"table_name": new_table(site.project, "new"), "snapshot": {}}
    spec["output_schema_name"] = "main.monitoring"
    for path, body, cause in [
        ("audit?page_token=x", None, "page_token"),
        (f"audit?page_token={10**30}", None, "page_token"),
        ("audit?page_size=-1", None, "page_size"),
        ("audit?since=0001-01-01T00:00%2B14:00", None, "since"),
        ("audit?name=%00", None, "NUL"),
        ("monitors/ordres", None, "Did you mean 'orders'"),
        (f"refreshes/{10**30}", None, "no refresh"),
        ("monitors/orders/metrics", None, "only rules"),
        ("monitors/orders/check", '{"rule": "x"}', "rule"),
        ("monitors/orders/check", '{"rules": ["\\ud800"]}', "rules[0]"),
        ("monitors/orders/check", '{"samples": -1}', "samples"),
        ("monitors/orders/silences", '{"duration": "soon", "reason": "x"}', "soon"),
        ("monitors", "{", "not valid JSON"),
        ("monitors", "[" * 100_000, "body"),
        ("monitors", json.dumps({"name": "new", "spec": spec | {"owner": "\ud800"}}), "owner"),
        ("monitors", json.dumps({"name": "new", "spec": spec | {"ownr": "x"}}), "spec.ownr"),
    ]:
        answer = site.admin.request(
            "POST" if body else "GET",
            f"{V1}/{path}",
            content=body,
            headers={"Content-Type": "application/json"},
        )
        status, message = refusal(answer)
        assert (status in (400, 404), cause in message) == (True, True), (path, message)


def test_a_rules_history_is_paged_to_its_oldest_verdict(site):
    table = new_table(site.project, "long")
    site.project.monitor("long", table_name=table, rules=[NO_NULLS])
    site.project.refresh("long")
    with site.api.database.transaction() as session:
        only = session.exec(select(RuleResultRow)).one()
        copies = (only.model_dump(exclude={"id"}) | {"slot": str(n)} for n in range(1100))
        session.connection().execute(insert(RuleResultRow), list(copies))
    url = f"{V1}/monitors/long/rule-results"
    pages = every_page(site.admin, url, rule="null_count_id", page_size=1000)
    assert list(map(len, pages)) == [1000, 101]


def test_a_page_token_beyond_every_id_is_no_fault(project_on_each_state):
    site = Site(project_on_each_state)
    table = new_table(site.project, "a")
    site.project.monitor("a", table_name=table, output_schema_name="main.out", rules=[NO_NULLS])
    for path in ("alerts", "audit", "monitors/a/refreshes", "monitors/a/rule-results"):
        assert site.admin.get(f"{V1}/{path}", params={"page_token": 10**17}).status_code == 200
