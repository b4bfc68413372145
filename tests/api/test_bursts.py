"""A burst of costly requests waits or is refused, and leaves the daemon free for the rest."""

import asyncio
import threading
from collections import Counter

import httpx2
import pytest

from reconciler import Reconciler
from reconciler.model.errors import ConflictError
from reconciler.server import queues
from reconciler.store import locks, monitors
from tests.api.sites import ADMIN_TOKEN, Site
from tests.daemons import PATIENCE_SECONDS

RULES = [{"metric": "row_count", "expect": "> 0"}]
EXTRA = 3


def client_of(site):
    return httpx2.AsyncClient(
        transport=httpx2.ASGITransport(site.app),
        base_url="http://daemon",
        headers={"Authorization": f"Bearer {ADMIN_TOKEN}"},
    )


async def burst(client, method, path, places):
    """Sends more than there are places for, and returns all once the surplus has been refused."""
    sent = [asyncio.create_task(client.request(method, path)) for _ in range(places + EXTRA)]
    answered = asyncio.as_completed(sent, timeout=PATIENCE_SECONDS)
    for _ in range(EXTRA):
        refused = await next(answered)
        assert refused.status_code == 429, refused.text
        assert refused.json()["error_code"] == "REQUEST_LIMIT_EXCEEDED"
        assert f"busy with {places} " in refused.json()["message"]
        assert refused.headers["Retry-After"].isdecimal()
    return sent


async def statuses(sent):
    return Counter(answer.status_code for answer in await asyncio.gather(*sent))


def test_checks_that_wait_for_one_monitor_keep_no_other_waiting(project, monkeypatch):
    monkeypatch.setattr(queues, "MOST_CHECKS_OF_A_MONITOR", 6)
    site = Site(project)
    for name in ("busy", "idle"):
        site.monitor(name, rules=RULES)
    with site.api.database.read() as session:
        refreshing = locks.try_monitor(site.api.database, monitors.get(session, "busy").id)

    async def scenario(client):
        with refreshing:
            sent = await burst(client, "POST", "/api/v1/monitors/busy/check", 6)
            other = client.post("/api/v1/monitors/idle/check")
            assert (await asyncio.wait_for(other, PATIENCE_SECONDS)).status_code == 200
        assert await statuses(sent) == {200: 6, 429: EXTRA}
        assert (await client.post("/api/v1/monitors/busy/check")).status_code == 200

    with site.api:
        asyncio.run(scenario(client_of(site)))


@pytest.mark.parametrize(
    ("request_line", "slow_step"),
    [
        ("GET /monitors/orders", "reconciler.server.dashboard.monitors.monitor_view"),
        ("GET /monitors/orders/report", "reconciler.app.reports.html"),
        ("GET /api/v1/monitors/orders/metrics", "reconciler.app.metric_rows.read"),
        ("GET /api/v1/plan", "reconciler.app.plans.plan"),
        ("DELETE /api/v1/monitors/orders", "reconciler.app.managed.delete"),
        (
            "DELETE /api/2.1/unity-catalog/tables/main.sales.orders/monitor",
            "reconciler.app.managed.delete",
        ),
    ],
)
def test_a_burst_runs_four_at_a_time_and_others_are_answered(
    project, monkeypatch, request_line, slow_step
):
    for limit in ("MOST_READS", "MOST_CHANGES"):
        monkeypatch.setattr(queues, limit, 8)
    site = Site(project)
    site.monitor("orders", rules=RULES)
    started, may_end = [], threading.Event()

    def stuck(*_arguments, **_options):
        started.append(None)
        may_end.wait(PATIENCE_SECONDS)
        raise ConflictError("It was stuck.")

    monkeypatch.setattr(slow_step, stuck)

    async def scenario(client):
        try:
            sent = await burst(client, *request_line.split(), 8)
            assert (await client.get("/api/v1/monitors/orders")).status_code == 200
            assert len(started) <= 4
        finally:
            may_end.set()
        assert await statuses(sent) == {409: 8, 429: EXTRA}

    with site.api:
        asyncio.run(scenario(client_of(site)))


def test_the_probes_get_through_when_no_place_is_left(project, monkeypatch):
    monkeypatch.setattr(queues, "MOST_REQUESTS", 5)
    site, may_end = Site(project), threading.Event()
    monkeypatch.setattr(Reconciler, "silences", lambda *_: may_end.wait(PATIENCE_SECONDS) and [])

    async def scenario(client):
        try:
            sent = await burst(client, "GET", "/api/v1/silences", 5)
            assert (await client.get("/healthz")).status_code == 200
        finally:
            may_end.set()
        assert await statuses(sent) == {200: 5, 429: EXTRA}

    with site.api:
        asyncio.run(scenario(client_of(site)))


def test_a_check_whose_caller_has_left_is_not_run(site):
    site.monitor("orders", rules=RULES)
    messages = [{"type": "http.disconnect"}, {"type": "http.request"}]
    scope = {
        "type": "http",
        "method": "POST",
        "path": "/api/v1/monitors/orders/check",
        "query_string": b"",
        "headers": [(b"authorization", f"Bearer {ADMIN_TOKEN}".encode())],
    }

    async def receive():
        return messages.pop()

    async def send(_message):
        pass

    asyncio.run(site.app(scope, receive, send))
    assert (messages, site.api.audit(kind="check")) == ([], [])
