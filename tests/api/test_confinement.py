"""A spec that comes over HTTP reaches into declared catalogs, and nowhere else."""

import pytest

from tests.api.sites import Site, new_table, refusal
from tests.project import Project

TABLE = "main.sales.orders"
ELSEWHERE = [
    "/data/orders",
    "../lake/sales/orders",
    "orders",
    "~/orders",
    "file:///data/orders",
    "main.sales.`..`",
    "main.`..`.orders",
    "main.`..`",
    "main.sales/x.orders",
    "main.%2e%2e.orders",
    "main.%2e%2e",
    "main.sales.orders\0",
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(Project(tmp_path_factory.mktemp("confined")))
    new_table(site.project, "orders")
    with site.api:
        yield site


def create(client, name="orders", **fields):
    spec = {"table_name": TABLE, "snapshot": {}, **fields}
    return client.post("/api/v1/monitors", json={"name": name, "spec": spec})


def referring_to(table):
    return {"rules": [{"metric": "missing_references", "column": "id", "references": table}]}


@pytest.mark.parametrize("place", ELSEWHERE)
def test_no_field_takes_a_path(site, place):
    fields = ("table_name", "baseline_table_name", "output_schema_name")
    for spec in [*({field: place} for field in fields), referring_to(place)]:
        status, message = refusal(create(site.admin, **spec))
        assert (status, "takes no paths" in message) == (400, True), message


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"table_name": "other.sales.orders"}, "no catalog 'other'"),
        (referring_to("other.sales.orders"), "no catalog 'other'"),
        ({"assets_dir": "a/../../b"}, "cannot contain '..'"),
        ({"output_prefix": "../x"}, "cannot be a name"),
        ({"name": "../x"}, "cannot be a name"),
        ({"owner": "${env:HOME}"}, "only in spec files"),
        ({"slicing_exprs": ["region = '${env:HOME}'"]}, "only in spec files"),
        ({"notifications": {"on_alert": {"body": "${env:HOME}"}}}, "only in spec files"),
        ({"notifications": {"on_success": {"callbacks": ["hooks:call"]}}}, "need a spec file"),
        ({"notifications": {"on_alert": {"channels": ["json://127.0.0.1"]}}}, "no channel"),
    ],
)
def test_nothing_else_leads_outside(site, fields, message):
    status, said = refusal(create(site.admin, **fields))
    assert (status, message in said) == (400, True), said


def test_an_update_is_confined_too(site):
    table = new_table(site.project, "updated")
    assert create(site.admin, "updated", table_name=table).status_code == 201
    spec = {"table_name": str(site.project.lake / "sales/updated"), "snapshot": {}}
    assert site.admin.put("/api/v1/monitors/updated", json={"spec": spec}).status_code == 400

    url = f"/api/2.1/unity-catalog/tables/{table}/monitor"
    settings = {"output_schema_name": "main.out", "snapshot": {}}
    for more in (
        {"output_schema_name": str(site.project.root)},
        {"notifications": {"on_failure": {"callbacks": ["hooks:call"]}}},
        {"slicing_exprs": ["region = '${env:HOME}'"]},
    ):
        assert site.admin.put(url, json=settings | more).status_code == 400
    assert site.admin.put(url, json=settings).status_code == 200


def test_a_limited_admin_names_only_tables_that_its_patterns_match(site):
    team = site.holder_of("team", "admin", monitors=["team_*", "main.sales.team_*"])
    own = {"table_name": new_table(site.project, "team_leads")}
    for name, fields in [
        ("other", own),
        ("team_a", {"table_name": TABLE}),
        ("team_a", own | {"baseline_table_name": TABLE}),
        ("team_a", own | referring_to(TABLE)),
        ("team_a", own | {"output_schema_name": "main.monitoring"}),
    ]:
        assert create(team, name, **fields).status_code == 403
    assert create(team, "team_a", **own).status_code == 201


def test_an_owners_admin_keeps_its_monitors_tables_and_cannot_give_it_away(site):
    spec = {"table_name": new_table(site.project, "owned"), "snapshot": {}, "owner": "sales"}
    create(site.admin, "owned", **spec)
    sales = site.holder_of("sales", "admin", owners="sales")
    changes = [{"paused": True}, {"table_name": TABLE}, {"owner": "finance"}]
    answers = [sales.put("/api/v1/monitors/owned", json={"spec": spec | it}) for it in changes]
    assert [answer.status_code for answer in answers] == [200, 403, 403]
