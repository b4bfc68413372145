"""Each rule's present verdict on every subject: baselines, held commits and charts' series.

Superseded verdicts are not kept here. The `_rule_results` Delta table has all of them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from fractions import Fraction
from typing import Any

import sqlalchemy as sa
from sqlmodel import Field, Session, SQLModel, col, select

from reconciler.model.rule_judgements import Status
from reconciler.model.rule_memory import UNBOUND, Earlier, Entry
from reconciler.model.rule_results import RuleResult
from reconciler.store import monitors

KEPT_IN_FULL = timedelta(days=2)
KEPT = timedelta(days=410)
_SLOTS_IN_A_STATEMENT = 500


class RuleResultRow(SQLModel, table=True):
    __tablename__ = "rule_results"
    __table_args__ = (
        sa.Index("ix_rule_results_slot", "monitor_id", "rule", "slot"),
        sa.Index("ix_rule_results_at", "monitor_id", "rule", "at"),
        sa.Index("ix_rule_results_holds", "monitor_id", "holds"),
        {"sqlite_autoincrement": True},
    )

    id: int = Field(
        default=None,
        sa_column=sa.Column(sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    )
    monitor_id: int = Field(foreign_key="monitors.id", ondelete="CASCADE")
    rule: str
    series: str
    slot: str
    group_name: str
    #: Old passes are thinned to one in each bucket.
    bucket: str
    at: datetime
    judged_at: datetime
    status: str
    value: str | None
    is_baseline: bool
    holds: bool
    released: bool
    document: str

    @property
    def result(self) -> RuleResult:
        result = RuleResult.model_validate_json(self.document)
        is_lifted = result.needs_ack and not self.holds
        return result.model_copy(update={"blocks": False, "needs_ack": False} if is_lifted else {})


Row = RuleResultRow


def save(session: Session, monitor_id: int, entries: Iterable[Entry]) -> None:
    """Neither a pending result nor a repeat of one that was acknowledged replaces a verdict."""
    by_rule: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        by_rule[entry.result.rule][entry.slot].append(entry)
    connection, rows = session.connection(), []
    for rule, by_slot in by_rule.items():
        slots = list(by_slot)
        for start in range(0, len(slots), _SLOTS_IN_A_STATEMENT):
            some = slots[start : start + _SLOTS_IN_A_STATEMENT]
            stored = select(Row.id, Row.slot, Row.released).where(
                *_of(monitor_id, rule), col(Row.slot).in_(some)
            )
            replaced = set()
            for _, slot, released in session.exec(stored).all():
                if slot in by_slot and (released or _is_pending(by_slot[slot])):
                    del by_slot[slot]
                replaced.add(slot)
            if replaced := replaced & by_slot.keys():
                gone = sa.delete(Row).where(*_of(monitor_id, rule), col(Row.slot).in_(replaced))
                connection.execute(gone)
        rows += [_fields(monitor_id, entry) for some in by_slot.values() for entry in some]
    if rows:
        connection.execute(sa.insert(Row), rows)


def earlier(
    session: Session, monitor_id: int, rule: str, series: str, since: datetime, at_least: int
) -> list[Earlier]:
    """The values from `since` on, and the `at_least` last times before that. Oldest first."""
    ours = (*_of(monitor_id, rule), col(Row.series) == series)
    older = select(Row.at).where(*ours, Row.at < since).distinct().order_by(col(Row.at).desc())
    first = min(session.exec(older.limit(at_least)), default=since)
    subject = col(Row.slot), col(Row.group_name), col(Row.at)
    verdict = col(Row.value), col(Row.status), col(Row.is_baseline)
    query = sa.select(*subject, *verdict).where(*ours, col(Row.at) >= first)
    found = session.connection().execute(query.order_by(col(Row.at), col(Row.id)))
    return [
        Earlier(slot, group, at, Fraction(value) if value else None, Status(status), is_baseline)
        for slot, group, at, value, status, is_baseline in found
    ]


def latest(session: Session, monitor_id: int, rules: Iterable[str]) -> list[RuleResult]:
    """For each rule that has been judged, its verdicts on its newest subject, one a group."""
    results = []
    for rule in rules:
        newest = select(Row.slot).where(*_of(monitor_id, rule)).order_by(*_NEWEST_FIRST).limit(1)
        rows = select(Row).where(*_of(monitor_id, rule), Row.slot == newest.scalar_subquery())
        results += [row.result for row in session.exec(rows.order_by(col(Row.id)))]
    return results


def history(
    session: Session, monitor_id: int, rule: str, offset: int = 0, limit: int | None = None
) -> list[RuleResult]:
    """A rule's verdicts, oldest first. A rule that was removed is known while it has any."""
    query = select(Row).where(*_of(monitor_id, rule)).order_by(col(Row.at), col(Row.id))
    is_unjudged = session.exec(query.limit(1)).first() is None
    if is_unjudged and (monitor := monitors.by_id(session, monitor_id)):
        monitors.check_has_rule(monitor, rule)
    return [row.result for row in session.exec(query.offset(offset).limit(limit))]


def held(session: Session, monitor_id: int) -> list[RuleResultRow]:
    """The verdicts that wait for an acknowledgement, oldest first."""
    query = select(Row).where(Row.monitor_id == monitor_id, col(Row.holds).is_(True))
    return list(session.exec(query.order_by(col(Row.id))))


def release(rows: Iterable[RuleResultRow]) -> None:
    for row in rows:
        row.holds, row.released = False, True


def is_released(session: Session, monitor_id: int, rule: str, slot: str) -> bool:
    query = select(Row.id).where(*_of(monitor_id, rule), Row.slot == slot, col(Row.released))
    return session.exec(query).first() is not None


def lift_holds(session: Session, monitor_id: int, rule: str) -> None:
    """For a rule whose new verdict takes the place of those that it held."""
    holding = (*_of(monitor_id, rule), col(Row.holds).is_(True))
    session.connection().execute(sa.update(Row).where(*holding).values(holds=False))


def forget_errors(session: Session, monitor_id: int, rules: Collection[str]) -> None:
    """For rules that fit their table again."""
    mended = (col(Row.monitor_id) == monitor_id, col(Row.rule).in_(rules))
    session.connection().execute(sa.delete(Row).where(*mended, col(Row.slot) == UNBOUND))


def prune(session: Session, monitor_id: int, now: datetime) -> None:
    ours = col(Row.monitor_id) == monitor_id
    last_of_bucket = (
        sa.select(sa.func.max(Row.id)).where(ours).group_by(Row.rule, Row.group_name, Row.bucket)
    )
    is_surplus = sa.and_(
        col(Row.judged_at) < now - KEPT_IN_FULL,
        col(Row.status) == Status.PASS,
        col(Row.id).not_in(last_of_bucket),
    )
    is_old = sa.and_(col(Row.judged_at) < now - KEPT, col(Row.holds).is_(False))
    session.connection().execute(sa.delete(Row).where(ours, is_surplus | is_old))


_NEWEST_FIRST = (col(Row.at).desc(), col(Row.id).desc())


def _of(monitor_id: int, rule: str) -> tuple[sa.ColumnElement[bool], ...]:
    return col(Row.monitor_id) == monitor_id, col(Row.rule) == rule


def _is_pending(entries: Sequence[Entry]) -> bool:
    return entries[0].result.status is Status.PENDING and entries[0].result.scope != "window"


def _fields(monitor_id: int, entry: Entry) -> dict[str, Any]:
    result = entry.result
    is_periodic = result.partition or result.window_start
    # Baselines are looked up by the hour. For a chart of the rest, one a day is enough.
    period = "%F %H" if result.baseline is not None else "%F"
    return {
        "monitor_id": monitor_id,
        "rule": result.rule,
        "series": entry.series,
        "slot": entry.slot,
        "group_name": result.group or "",
        "bucket": entry.slot if is_periodic else result.at.strftime(period),
        "at": result.at,
        "judged_at": result.judged_at,
        "status": result.status.value,
        "value": result.exact_value,
        "is_baseline": entry.is_baseline,
        "holds": result.needs_ack,
        "released": False,
        "document": result.model_dump_json(exclude={"samples"}, exclude_none=True),
    }
