"""The gate, and what rules have found."""

from datetime import datetime

from fastapi import APIRouter

from reconciler.model.rule_results import Check, RuleResult
from reconciler.server.access import Operator, Viewer
from reconciler.server.api.bodies import Body, Values
from reconciler.server.paging import Page, Paging
from reconciler.server.queues import CHECK_TURN

routes = APIRouter(prefix="/monitors/{name}", tags=["rules"])


class CheckRequest(Body):
    at: datetime | None = None
    rules: tuple[str, ...] = ()
    samples: int = 0
    dry_run: bool = False


class Acknowledgement(Body):
    reason: str
    rules: tuple[str, ...] = ()
    version: int | None = None


@routes.post("/check", response_model=Check, dependencies=[CHECK_TURN])
def check(access: Operator, name: str, body: CheckRequest | None = None) -> Values:
    """Judge the table now, and answer when that is done. A check that blocks is still a 200.

    An `at` without a zone is on the monitor's clock. A `dry_run` uses the daemon's spec files.
    """
    body = body or CheckRequest()
    if body.dry_run and access.caller.limited:
        raise access.caller.beyond_limits("the spec files, which a dry run reads")
    return Values(access.reconciler.check(name, **dict(body)))


@routes.post("/ack")
def ack(access: Operator, name: str, body: Acknowledgement) -> dict[str, list[RuleResult]]:
    """Release what blocks the gate. The answer lists that under `released`."""
    released = access.reconciler.ack(name, body.reason, rules=body.rules, version=body.version)
    return {"released": released}


@routes.get("/rule-results", response_model=Page[RuleResult])
def list_rule_results(access: Viewer, paging: Paging, name: str, rule: str | None = None) -> Values:
    """Each rule's latest verdicts or, for one `rule`, all that are kept, oldest first."""

    def fetch(offset: int, limit: int) -> list[RuleResult]:
        return access.reconciler.rule_results(name, rule, offset=offset, limit=limit)

    return Values(paging.by_position(fetch))
