"""Narrow reads for pages, each in one query however many monitors or verdicts it covers."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from reconciler.model.rule_judgements import Status
from reconciler.model.runs import Reason, RunState
from reconciler.store.monitors import MonitorRow
from reconciler.store.rule_results import RuleResultRow as Result
from reconciler.store.runs import RunRow


class StoredVerdict(NamedTuple):
    at: datetime
    group: str
    status: str
    document: str


def last_runs(
    session: Session, monitor_ids: Collection[int], states: Collection[RunState]
) -> dict[int, RunRow]:
    """Each monitor's newest refresh in one of the states."""
    run = aliased(RunRow)
    newest = (
        select(run.id)
        .where(run.monitor_id == MonitorRow.id, run.reason != Reason.CHECK)
        .where(col(run.state).in_(states))
        .order_by(col(run.id).desc())
        .limit(1)
    )
    ids = select(newest.scalar_subquery()).where(col(MonitorRow.id).in_(monitor_ids))
    rows = session.exec(select(RunRow).where(col(RunRow.id).in_(ids)))
    return {row.monitor_id: row for row in rows}


def versions_first_seen(session: Session, monitor_ids: Collection[int]) -> dict[int, datetime]:
    """When a run first read the table version that each monitor has read last."""
    run, has_read = aliased(RunRow), col(RunRow.table_version).is_not(None)
    mine = run.monitor_id == MonitorRow.id
    newest = select(RunRow.table_version).where(RunRow.monitor_id == MonitorRow.id, has_read)
    version = newest.order_by(col(RunRow.id).desc()).limit(1).correlate(MonitorRow)
    # Newest first and stopping at the last change, so that a long history is not read.
    changed = select(RunRow.id).where(
        RunRow.monitor_id == MonitorRow.id, RunRow.table_version != version.scalar_subquery()
    )
    change = changed.order_by(col(RunRow.id).desc()).limit(1).correlate(MonitorRow)
    first = select(run.started_at).where(
        mine,
        col(run.table_version).is_not(None),
        run.id > sa.func.coalesce(change.scalar_subquery(), 0),
    )
    query = select(MonitorRow.id, first.order_by(col(run.id)).limit(1).scalar_subquery())
    rows = session.exec(query.where(col(MonitorRow.id).in_(monitor_ids)))
    return {monitor_id: at for monitor_id, at in rows if monitor_id and at}


def last_values(
    session: Session, rules: Collection[tuple[int, str]]
) -> dict[int, tuple[datetime, str]]:
    """For one rule of each monitor: when it was last judged, and its exact value then."""
    other = aliased(Result)
    newest = select(other.id).where(other.monitor_id == MonitorRow.id)
    named = sa.case(dict(rules), value=MonitorRow.id) if rules else sa.null()
    newest = newest.where(other.rule == named).order_by(col(other.at).desc()).limit(1)
    ids = select(newest.scalar_subquery()).where(col(MonitorRow.id).in_(dict(rules)))
    query = select(Result.monitor_id, Result.at, Result.value).where(col(Result.id).in_(ids))
    return {monitor_id: (at, value) for monitor_id, at, value in session.exec(query) if value}


def holds(session: Session) -> dict[int, list[str]]:
    """The rules of each monitor that block `check` until somebody acknowledges them."""
    query = select(Result.monitor_id, Result.rule).where(
        col(Result.monitor_id).in_(select(MonitorRow.id)), col(Result.holds) == sa.true()
    )
    found: dict[int, list[str]] = {}
    for monitor_id, rule in session.exec(query.distinct()):
        found.setdefault(monitor_id, []).append(rule)
    return found


def recent_statuses(
    session: Session, monitor_id: int, rule: str, times: int
) -> dict[datetime, set[Status]]:
    """What a rule's groups came to at the last `times` places in its series, oldest first."""
    ours = (Result.monitor_id == monitor_id, Result.rule == rule)
    last = select(Result.at).where(*ours).distinct().order_by(col(Result.at).desc()).limit(times)
    query = select(Result.at, Result.status).where(*ours, col(Result.at).in_(last)).distinct()
    found: dict[datetime, set[Status]] = {}
    for at, status in session.exec(query.order_by(col(Result.at))):
        found.setdefault(at, set()).add(Status(status))
    return found


def verdicts(
    session: Session,
    monitor_id: int,
    rule: str,
    limit: int,
    *,
    since: datetime | None = None,
    group: str | None = None,
    passes: bool = True,
) -> list[StoredVerdict]:
    """The newest `limit`, oldest first, of one group or of all."""
    columns = (Result.at, Result.group_name, Result.status, Result.document)
    query = sa.select(*map(col, columns)).where(
        col(Result.monitor_id) == monitor_id, col(Result.rule) == rule
    )
    if since is not None:
        query = query.where(col(Result.at) >= since)
    if group is not None:
        query = query.where(col(Result.group_name) == group)
    if not passes:
        query = query.where(col(Result.status) != Status.PASS)
    rows = session.connection().execute(query.order_by(col(Result.at).desc()).limit(limit))
    return list(map(StoredVerdict._make, rows.all()))[::-1]
