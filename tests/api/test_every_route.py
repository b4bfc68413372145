"""Each route that the application has, found by asking it, tried with each kind of token."""

import pytest
from fastapi.routing import iter_route_contexts

from reconciler.app.catalog_tables import id_of
from reconciler.server.access import Viewer
from tests.api.sites import Site
from tests.project import Project

PUBLIC = {
    "/healthz",
    "/readyz",
    "/login",
    "/logout",
    "/assets/{file}",
    "/.well-known/databricks-config",
}
#: They tell of the installation as a whole.
UNLIMITED = {"/api/v1/plan", "/api/v1/spec-errors"}
#: Their parameter is not, and does not belong to, a monitor.
OF_NO_MONITOR = {"/api/2.1/unity-catalog/schemas/{schema}"}
#: Bodies that would be accepted, so that only the token can be the reason for a refusal.
BODIES = {
    "/api/v1/monitors": {
        "name": "new",
        "spec": {"table_name": "main.sales.payroll", "snapshot": {}},
    },
    "/api/data-quality/v1/monitors": {
        "object_type": "table",
        "object_id": id_of("main.sales.payroll"),
    },
}
SETTINGS = {"output_schema_name": "main.monitoring", "snapshot": {}}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two monitors, each with metrics, an alert, a silence and a waiting refresh."""
    site = Site(Project(tmp_path_factory.mktemp("walk")))
    site.parameters = {}
    for name in ("orders", "payroll"):
        rules = [{"metric": "null_count", "column": "id"}]
        site.monitor(name, snapshot={}, owner=f"{name}-team", rules=rules)
        site.project.refresh(name)
        site.parameters[name] = {
            "name": name,
            "table": f"main.sales.{name}",
            "schema": "main.monitoring",
            "object_type": "table",
            "object_id": id_of(f"main.sales.{name}"),
            "refresh_id": site.api.refresh(name, wait=False)[0].refresh_id,
            "silence_id": site.api.silence(name, "1 hour", f"{name} is being reloaded").silence_id,
            "file": "icon.svg",
        }
    with site.api:
        yield site


def walk(site, client, monitor, **options):
    """Each guarded route's answer. None of them may change anything."""
    before, answers = site.api.audit(), {}
    for route in iter_route_contexts(site.app.routes):
        if route.path in PUBLIC:
            continue
        for method in route.methods - {"HEAD"}:
            body = None if method == "GET" else BODIES.get(route.path, SETTINGS)
            url = route.path_format.format(**site.parameters[monitor])
            query = {"update_mask": "*"} if method == "PATCH" else {}
            answer = client.request(method, url, json=body, params=query, **options)
            answers[method, route.path] = answer
    assert {("GET", "/"), ("POST", "/api/v1/monitors/{name}/check")} <= answers.keys()
    assert site.api.audit() == before
    return answers


def other_than(answers, expected):
    return {
        (method, path): (answer.status_code, answer.text[:200])
        for (method, path), answer in answers.items()
        if answer.status_code not in expected(method, path)
    }


@pytest.mark.parametrize("token", [None, "rct_wrong"])
def test_without_a_valid_token_nothing_answers(site, token):
    answers = walk(site, site.client(token), "orders")
    assert not other_than(answers, lambda *_: [401])


def test_a_browser_without_a_token_is_sent_to_the_login(site):
    answers = walk(site, site.client(), "orders", headers={"Accept": "text/html"})
    assert not other_than(answers, lambda _, path: [401 if path.startswith("/api/") else 303])


def test_the_public_routes_name_no_monitor(site):
    for path in PUBLIC - {"/logout"}:
        answer = site.client().get(path.format(file="icon.svg"))
        assert answer.status_code in (200, 503), path  # no daemon has made it ready
        assert "orders" not in answer.text


def test_a_viewer_reads_everything_and_changes_nothing(site):
    answers = walk(site, site.holder_of("viewer"), "payroll")
    assert not other_than(answers, lambda method, _: [200 if method == "GET" else 403])
    for path in ("/", "/alerts", "/audit", "/api/v1/monitors", "/api/v1/alerts", "/api/v1/audit"):
        assert "payroll" in answers["GET", path].text


@pytest.mark.parametrize("limits", [{"monitors": "ord*"}, {"owners": "orders-team"}])
def test_a_limited_token_neither_sees_nor_touches_another_monitor(site, limits):
    def expected(method, path):
        if "{object_id}" in path or (path == "/api/data-quality/v1/monitors" and method != "GET"):
            return [404, 501] if method in ("PATCH", "DELETE") else [404]
        is_specific = "{" in path and path not in OF_NO_MONITOR
        if "{silence_id}" in path:
            return [404]
        return [403 if is_specific or method != "GET" or path in UNLIMITED else 200]

    (kind,) = limits
    answers = walk(site, site.holder_of(f"admin-by-{kind}", "admin", **limits), "payroll")
    assert not other_than(answers, expected)
    for (_, path), answer in answers.items():
        is_echo = "{name}" in path or "{table}" in path
        assert is_echo or "payroll" not in answer.text, path

    answers = walk(site, site.holder_of(f"viewer-by-{kind}", **limits), "orders")
    assert not other_than(
        answers, lambda method, path: [200 if method == "GET" and path not in UNLIMITED else 403]
    )
    assert not [path for (_, path), answer in answers.items() if "payroll" in answer.text]


def test_a_route_that_states_no_need_is_for_unlimited_admins(project):
    site = Site(project)
    site.app.get("/forgotten")(lambda: "secret")

    @site.app.get("/remembered")
    def remembered(access: Viewer):
        return access.caller.name

    operator = site.holder_of("operator", "operator")
    clients = [operator, site.holder_of("limited", "admin", monitors="a"), site.admin]
    assert [client.get("/forgotten").status_code for client in clients] == [403, 403, 200]
    assert operator.get("/remembered").json() == "operator"
