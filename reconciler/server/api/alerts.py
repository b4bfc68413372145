"""Alerts and silences."""

from fastapi import APIRouter

from reconciler.model.alerts import Alert, Silence
from reconciler.server.access import FilteringOperator, FilteringViewer, Operator
from reconciler.server.api.bodies import Body
from reconciler.server.paging import Page, Paging

routes = APIRouter(tags=["alerts"])


class NewSilence(Body):
    duration: str
    reason: str
    rule: str | None = None


@routes.get("/alerts")
def list_alerts(
    access: FilteringViewer, paging: Paging, monitor: str | None = None, resolved: bool = False
) -> Page[Alert]:
    """The open ones, newest first. `resolved` adds the rest."""
    found = access.alerts(monitor, resolved=resolved, before=paging.number, limit=paging.limit)
    return paging.page(found, lambda alert: alert.alert_id)


@routes.get("/silences")
def list_silences(
    access: FilteringViewer, paging: Paging, monitor: str | None = None
) -> Page[Silence]:
    """Those in force."""
    return paging.of_all(access.silences(monitor))


@routes.post("/monitors/{name}/silences", status_code=201)
def create_silence(access: Operator, name: str, body: NewSilence) -> Silence:
    """Mute a monitor, or one `rule`, for a `duration` such as "2 hours". The gate still blocks."""
    return access.reconciler.silence(name, body.duration, body.reason, body.rule)


@routes.delete("/silences/{silence_id}")
def end_silence(access: FilteringOperator, silence_id: int) -> Silence:
    return access.reconciler.end_silence(access.silence(silence_id).silence_id)
