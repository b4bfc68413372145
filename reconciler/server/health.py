"""/healthz, /readyz and /metrics. They hold counts, and no names of monitors."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TypeVar

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from reconciler.app import spec_errors
from reconciler.app.workspace import Workspace
from reconciler.planning.stored import MonitorStatus
from reconciler.server.access import FilteringViewer
from reconciler.store import incidents, ledger, monitors, outbox, runs
from reconciler.store.database import StateError

Label = TypeVar("Label", bound=str)


class Health:
    """What a process knows about itself. Its loops write here, and the routes read."""

    def __init__(self) -> None:
        self.ready = False
        self.registry = CollectorRegistry()
        self._deadlines: dict[str, float] = {}

    def beat(self, loop: str, patience: float) -> None:
        """The loop is stuck unless it beats again within `patience` seconds."""
        self._deadlines[loop] = time.monotonic() + patience

    def stuck(self) -> list[str]:
        now = time.monotonic()
        return sorted(loop for loop, due in self._deadlines.copy().items() if now > due)


def router(workspace: Workspace, health: Health) -> APIRouter:
    routes = APIRouter(tags=["health"])
    health.registry.register(_StateCollector(workspace))

    @routes.get("/healthz")
    async def alive() -> JSONResponse:
        """Fails if a loop is stuck. A state that is down does not count: no restart cures that."""
        if stuck := health.stuck():
            return JSONResponse({"status": "stuck", "loops": stuck}, 503)
        return JSONResponse({"status": "ok"})

    @routes.get("/readyz")
    def ready() -> JSONResponse:
        """Fails before the specs have been looked at, while stopping, and without the state."""
        if not health.ready:
            return JSONResponse({"status": "starting or stopping"}, 503)
        try:
            with workspace.database.read() as session:
                ledger.read(session)
        except StateError:
            return JSONResponse({"status": "the state cannot be reached"}, 503)
        return JSONResponse({"status": "ok"})

    @routes.get("/metrics")
    def metrics(_access: FilteringViewer) -> Response:
        """Figures for Prometheus."""
        return Response(generate_latest(health.registry), media_type=CONTENT_TYPE_LATEST)

    return routes


class _StateCollector(Collector):
    """Figures of the whole state, which every daemon that shares it reports alike."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            gauges = self._read()
        except StateError:
            gauges = []
        yield GaugeMetricFamily("reconciler_state_up", "1 if the state answers.", bool(gauges))
        yield from gauges

    def _read(self) -> list[GaugeMetricFamily]:
        with self._workspace.database.read() as session:
            statuses = Counter(dict.fromkeys(MonitorStatus, 0))
            statuses.update(monitor.status for monitor in monitors.all_monitors(session))
            unfinished, alerts = runs.count_unfinished(session), incidents.count_open(session)
            unsent, errors = outbox.count(session), len(spec_errors.current(session))
        return [
            _by("status", "reconciler_monitors", "Stored monitors.", statuses),
            _by("state", "reconciler_runs", "Runs that have not finished.", unfinished),
            _by("severity", "reconciler_alerts", "Open incidents.", alerts),
            GaugeMetricFamily("reconciler_outbox_messages", "Messages not yet sent.", unsent),
            GaugeMetricFamily("reconciler_spec_errors", "Errors in the specs.", errors),
        ]


def _by(label: str, name: str, about: str, counts: Mapping[Label, int]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(name, about, labels=[label])
    for value, count in counts.items():
        gauge.add_metric([str(value)], count)
    return gauge
