"""Every route and command, on a small and a large installation: `python -m benchmarks.routes`."""

import argparse
import shlex
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import requests
from deltalake import write_deltalake
from fastapi.routing import iter_route_contexts

from benchmarks import installations
from benchmarks.processes import RECONCILER, measure
from reconciler import Reconciler
from reconciler.app.catalog_tables import id_of
from reconciler.cli.main import COMMANDS
from reconciler.server.application import create_app
from reconciler.server.health import Health
from reconciler.store import locks, monitors
from tests.daemons import Daemon
from tests.project import Project
from tests.sinks import Webhook

TOKEN = "benchmark"
#: Its lock is held throughout, so that its refreshes wait and can be canceled.
IDLE = "table_1"
NEW = "main.sales.new"

V1 = "/api/v1"
OLDER = "/api/2.1/unity-catalog/tables/{table}/monitor"
NEWER = "/api/data-quality/v1/monitors"
OBJECT = NEWER + "/{object_type}/{object_id}"
NOT_IMPLEMENTED = {f"{verb} {OBJECT}/refreshes/{{refresh_id}}" for verb in ("PATCH", "DELETE")}

Timings = dict[str, list[float]]


def changes(reconciler: Reconciler) -> Iterator[tuple[str, dict, dict]]:
    """Each route that is no GET, its path parameters and its body. They undo one another."""

    def about(name: str, table: str) -> dict:
        return {"name": name, "table": table, "object_id": id_of(table)}

    new, idle = about("new", NEW), about(IDLE, f"main.sales.{IDLE}")
    spec = {"table_name": NEW, "snapshot": {}, "paused": True}
    settings = {"output_schema_name": "main.monitoring", "snapshot": {}}
    config = {"output_schema_id": id_of("main.monitoring"), "snapshot": {}}
    monitor = {"object_type": "table", "object_id": id_of(NEW), "data_profiling_config": config}
    silence = {"duration": "1 hour", "reason": "a benchmark"}

    yield "GET /api/2.1/unity-catalog/tables/{table}", new, {}
    yield f"POST {V1}/monitors", {}, {"json": {"name": "new", "spec": spec}}
    yield f"PUT {V1}/monitors/{{name}}", new, {"json": {"spec": spec | {"owner": "sales"}}}
    yield f"DELETE {V1}/monitors/{{name}}", new, {}
    yield f"POST {OLDER}", new, {"json": settings}
    yield f"PUT {OLDER}", new, {"json": settings | {"slicing_exprs": ["region"]}}
    yield f"DELETE {OLDER}", new, {}
    yield f"POST {NEWER}", {}, {"json": monitor}
    yield f"PATCH {OBJECT}", new, {"json": monitor, "params": {"update_mask": "*"}}
    yield f"DELETE {OBJECT}", new, {}
    for start, cancel in [
        (V1 + "/monitors/{name}/refreshes", V1 + "/refreshes/{refresh_id}/cancel"),
        (OLDER + "/refreshes", OLDER + "/refreshes/{refresh_id}/cancel"),
        (OBJECT + "/refreshes", OBJECT + "/refreshes/{refresh_id}/cancel"),
        ("/monitors/{name}/refresh", "/refreshes/{refresh_id}/cancel"),
    ]:
        yield f"POST {start}", idle, {}
        yield f"POST {cancel}", idle | {"refresh_id": _newest_refresh(reconciler, IDLE)}, {}
    for start, body, end in [
        (V1 + "/monitors/{name}/silences", "json", f"DELETE {V1}/silences/{{silence_id}}"),
        ("/monitors/{name}/silence", "data", "POST /silences/{silence_id}/end"),
    ]:
        yield f"POST {start}", {}, {body: silence}
        yield end, {"silence_id": reconciler.silences()[0].silence_id}, {}
    yield f"POST {V1}/monitors/{{name}}/check", {}, {}
    yield f"POST {V1}/monitors/{{name}}/ack", {}, {"json": {"reason": "a benchmark"}}
    yield "POST /api/2.1/quality-monitoring/tables/{table}/monitor/dashboard", {}, {}
    yield "POST /login", {}, {"data": {"token": TOKEN}}
    yield "POST /logout", {}, {}


def commands(reconciler: Reconciler, url: str) -> Iterator[tuple[str, str]]:
    """Each command line, and what is added to it that differs from run to run."""
    for line in (
        *("--help", "validate", "schema", "plan", "apply --auto-approve", "export orders"),
        *("init main.sales.new --dry-run", "suggest main.sales.orders", "refresh orders"),
        *("check orders", "list", "show orders", "metrics orders", "metrics orders --drift"),
        *("metrics orders --column amount", "refreshes list orders", "audit", "alerts"),
        *("report orders --out orders.html", "ack orders --reason benchmark"),
        *("tokens create ci", "tokens list", "tokens revoke ci", "channels test hook"),
        *("silence orders --for 1h --reason benchmark", "silence --list"),
        f"refresh {IDLE} --no-wait",
    ):
        yield line, ""
    yield "refreshes get", str(_newest_refresh(reconciler, IDLE))
    yield "refreshes cancel", str(_newest_refresh(reconciler, IDLE))
    yield "silence --end", str(reconciler.silences()[0].silence_id)
    yield "check orders --server", url


def time_routes(reconciler: Reconciler, url: str, timings: Timings) -> None:
    routes = [
        f"{method} {route.path}"
        for route in iter_route_contexts(create_app(reconciler, Health()).routes)
        for method in route.methods - {"HEAD"}
    ]
    usual = {
        "name": "orders",
        "table": "main.sales.orders",
        "schema": "main.monitoring",
        "object_type": "table",
        "object_id": id_of("main.sales.orders"),
        "refresh_id": _newest_refresh(reconciler, "orders"),
        "file": "dashboard.css",
    }
    with requests.Session() as session:
        session.trust_env = False
        session.headers["Authorization"] = f"Bearer {TOKEN}"
        reads = [(route, {}, {}) for route in routes if route.startswith("GET ")]
        for requests_ in (reads, changes(reconciler)):
            for route, parameters, options in requests_:
                method, path = route.format(**usual | parameters).split()
                started = time.perf_counter()
                answer = session.request(method, url + path, allow_redirects=False, **options)
                timings[route].append(time.perf_counter() - started)
                if not answer.ok:
                    raise SystemExit(f"Failed: {route}: {answer.text[:500]}")
    if missed := {*routes} - timings.keys() - NOT_IMPLEMENTED:
        raise SystemExit(f"Add these to `changes`: {', '.join(missed)}")


def time_commands(reconciler: Reconciler, url: str, timings: Timings) -> None:
    untimed = {name for group in COMMANDS.values() for name in group} - {"daemon", "demo"}
    environment = {"RECONCILER_TOKEN": TOKEN, "no_proxy": "127.0.0.1"}
    for line, more in commands(reconciler, url):
        arguments = shlex.split(f"{line} {more}")
        cost = measure(RECONCILER, *arguments, cwd=reconciler.specs.parent, **environment)
        timings[f"reconciler {line}"].append(cost.seconds)
        untimed.discard(arguments[0])
    if untimed:
        raise SystemExit(f"Add these to `commands`: {', '.join(untimed)}")


def time_everything(root: Path, runs: int, *size: int) -> dict[str, float]:
    """The median seconds of each."""
    timings: Timings = defaultdict(list)
    reconciler = installations.build(root, *size, paused=True)
    write_deltalake(root / "lake/sales/new", installations.orders(hours=1))
    with reconciler.database.read() as session:
        lock = locks.of_monitor(monitors.get(session, IDLE).id)
    with reconciler, Webhook() as hook, locks.hold(reconciler.database, lock):
        (root / "specs/channels.yaml").write_text(f"channels: {{hook: {{url: '{hook.url}'}}}}")
        project, started = Project(root), time.perf_counter()
        project.home = reconciler.home
        with Daemon(project, RECONCILER_TOKEN=TOKEN) as daemon:
            timings["reconciler daemon, until ready"].append(time.perf_counter() - started)
            for _ in range(runs):
                time_routes(reconciler, daemon.url, timings)
                time_commands(reconciler, daemon.url, timings)
    return {name: statistics.median(seconds) for name, seconds in timings.items()}


def _newest_refresh(reconciler: Reconciler, name: str) -> int:
    return reconciler.refreshes(name, 1)[0].refresh_id


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, default=1000)
    parser.add_argument("--hours", type=int, default=365 * 24)
    parser.add_argument("--history", type=int, default=100_000, help="runs and audit entries")
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    medians = []
    for size in [(3, 48, 20), (given.monitors, given.hours, given.history)]:
        with tempfile.TemporaryDirectory() as scratch:
            medians.append(time_everything(Path(scratch), given.runs, *size))
    small, large = medians
    print("| Route or command | Small, ms | Large, ms |\n|---|--:|--:|")
    for name in sorted(large, key=large.__getitem__, reverse=True):
        print(f"| `{name}` | {small[name] * 1000:,.0f} | {large[name] * 1000:,.0f} |")


if __name__ == "__main__":
    main()
