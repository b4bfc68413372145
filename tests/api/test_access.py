"""Tokens, logins, and what the guard refuses."""

import stat
from datetime import timedelta

import pytest
from fastapi.testclient import TestClient

from reconciler.app import identity, tokens
from reconciler.server.application import create_app
from reconciler.server.errors import MAX_BODY_BYTES
from reconciler.server.guard import COOKIE
from reconciler.server.health import Health
from tests.api.sites import ADMIN_TOKEN, Site, refusal
from tests.cli.running import invoke

ME = "/api/v1/me"


def logged_in(site, token):
    browser = site.client()
    assert browser.post("/login", data={"token": token}).status_code == 303
    return browser


def test_a_token_works_until_it_is_revoked(project_on_each_state):
    project, site = project_on_each_state, Site(project_on_each_state)
    made = invoke(project, "tokens", "create", "ci", "--role", "operator", "--monitor", "sales_*")
    secret = made.out.strip()
    program, browser = site.client(secret), logged_in(site, secret)
    granted = {"name": "ci", "role": "operator", "monitors": ["sales_*"], "owners": []}
    assert program.get(ME).json() == browser.get(ME).json() == granted
    assert "sales_*" in invoke(project, "tokens", "list").out
    assert "already exists" in invoke(project, "tokens", "create", "ci").err
    assert "Did you mean 'ci'" in invoke(project, "tokens", "revoke", "cii").err

    assert invoke(project, "tokens", "revoke", "ci").code == 0
    site.api.create_token("ci")
    assert program.get(ME).status_code == browser.get(ME).status_code == 401
    actions = [entry.action for entry in site.api.audit(kind="token")]
    assert actions == ["created", "revoked", "created"]


def test_neither_a_token_nor_a_cookie_is_stored(site):
    secret = site.api.create_token("ci").token
    cookie = logged_in(site, secret).cookies[COOKIE]
    stored = b"".join(
        file.read_bytes() for file in site.project.home.glob("state.db*") if file.is_file()
    )
    assert tokens.digest(secret).encode() in stored
    assert secret.encode() not in stored
    assert cookie.encode() not in stored
    assert site.client(cookie).get(ME).status_code == 401


def test_only_the_first_start_writes_an_admin_token(site, caplog, monkeypatch):
    file = site.project.home / "admin-token"
    monkeypatch.setenv("RECONCILER_TOKEN", "from-a-file\n")
    assert tokens.for_daemon(site.api) == "from-a-file"
    assert not file.exists()

    monkeypatch.delenv("RECONCILER_TOKEN")
    with caplog.at_level("INFO"):
        assert tokens.for_daemon(site.api) is None
    secret = file.read_text().strip()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert str(file) in caplog.text
    assert secret not in caplog.text
    assert site.client(secret).get(ME).json()["role"] == "admin"

    site.api.revoke_token("admin")
    tokens.for_daemon(site.api)
    assert site.api.tokens() == []


def test_the_cookie_is_out_of_scripts_reach_and_ends_with_a_logout(site):
    browser = site.client()
    assert browser.post("/login", data={"token": "wrong"}).status_code == 401
    answer = browser.post("/login", data={"token": f" {ADMIN_TOKEN}\n", "next": "/alerts?a=1"})
    assert answer.headers["location"] == "/alerts?a=1"
    assert {"httponly", "samesite=lax"} <= {*answer.headers["set-cookie"].lower().split("; ")}

    copy = {"Cookie": f"{COOKIE}={browser.cookies[COOKIE]}"}
    assert site.client().get(ME, headers=copy).status_code == 200
    rotated = TestClient(create_app(site.api, Health(), "another-token"))
    assert rotated.get(ME, headers=copy).status_code == 401
    browser.post("/logout")
    assert site.client().get(ME, headers=copy).status_code == 401

    over_tls = {"Origin": "https://testserver"}
    answer = browser.post("/login", data={"token": ADMIN_TOKEN}, headers=over_tls)
    assert "; secure" in answer.headers["set-cookie"].lower()


def test_a_login_expires(site, monkeypatch):
    monkeypatch.setattr(identity, "LOGIN_LASTS", timedelta(0))
    assert logged_in(site, ADMIN_TOKEN).get(ME).status_code == 401


def test_a_login_leads_to_no_other_site(site):
    for target in ("//example.com", "/\\example.com", "https://example.com", "/\t/example.com"):
        answer = site.client().post("/login", data={"token": ADMIN_TOKEN, "next": target})
        assert answer.headers["location"] == "/"


def test_a_cookie_changes_things_only_from_our_own_pages(site):
    site.monitor("orders", snapshot={})
    browser = logged_in(site, ADMIN_TOKEN)
    for headers, status in [
        ({}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://testserver:81"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://["}, 403),
        ({"Origin": "http://testserver"}, 202),
        ({"Sec-Fetch-Site": "same-origin"}, 202),
    ]:
        answer = browser.post("/api/v1/monitors/orders/refreshes", headers=headers)
        assert answer.status_code == status, headers
    assert len(site.api.refreshes("orders")) == 2
    elsewhere = {"Sec-Fetch-Site": "cross-site"}
    assert browser.post("/login", data={"token": ADMIN_TOKEN}, headers=elsewhere).status_code == 403


@pytest.mark.parametrize("path", ["/api/v1/monitors", "/login"])
def test_a_large_body_is_refused_whether_or_not_it_declares_its_length(site, path):
    body = b" " * (MAX_BODY_BYTES + 1)
    kind = "application/json" if "api" in path else "application/x-www-form-urlencoded"
    for content in (body, iter([body])):
        answer = site.admin.post(path, content=content, headers={"Content-Type": kind})
        assert refusal(answer) == (413, "A request's body has at most 1,048,576 bytes.")


def test_a_fault_shows_no_detail(site):
    site.app.get("/faulty")(lambda: {}["a secret"])
    answer = site.admin.get("/faulty")
    assert (answer.status_code, answer.json()["error_code"]) == (500, "INTERNAL_ERROR")
    assert "a secret" not in answer.text
    assert answer.headers["cache-control"] == "no-store"
