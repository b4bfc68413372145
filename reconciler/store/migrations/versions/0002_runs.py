"""Runs and their triggers, incidents, silences and the outbox."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_INSTANT = sa.DateTime(timezone=True)
_BIG_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _monitor() -> sa.ForeignKey:
    return sa.ForeignKey("monitors.id", ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("id", _BIG_ID, primary_key=True),
        sa.Column("monitor_id", sa.Integer, _monitor(), nullable=False),
        sa.Column("monitor_version", sa.Integer, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("reason", sa.String, nullable=False),
        sa.Column("full", sa.Boolean, nullable=False),
        sa.Column("discard_history", sa.Boolean, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("attended", sa.Boolean, nullable=False),
        sa.Column("committed", sa.Boolean, nullable=False),
        sa.Column("scheduled_at", _INSTANT, nullable=False),
        sa.Column("queued_at", _INSTANT, nullable=False),
        sa.Column("not_before", _INSTANT, nullable=False),
        sa.Column("started_at", _INSTANT),
        sa.Column("ended_at", _INSTANT),
        sa.Column("table_version", sa.BigInteger),
        sa.Column("rows_read", sa.BigInteger, nullable=False),
        sa.Column("files_read", sa.Integer, nullable=False),
        sa.Column("message", sa.String, nullable=False),
        sa.Index("ix_runs_history", "monitor_id", "id"),
        sa.Index("ix_runs_queue", "state", "monitor_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "triggers",
        sa.Column("monitor_id", sa.Integer, _monitor(), primary_key=True),
        sa.Column("spec_seen_at", _INSTANT),
        sa.Column("monitor_version", sa.Integer),
        sa.Column("rules_digest", sa.String),
        sa.Column("schedule", sa.String),
        sa.Column("next_firing", _INSTANT, index=True),
        sa.Column("heads", sa.String),
        sa.Column("due_at", _INSTANT, index=True),
        sa.Column("clock", _INSTANT, nullable=False, index=True),
    )
    op.create_table(
        "incidents",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("monitor_id", sa.Integer, _monitor(), nullable=False),
        sa.Column("rule", sa.String),
        sa.Column("partition", sa.String, nullable=False),
        sa.Column("severity", sa.String, nullable=False),
        sa.Column("explanation", sa.String, nullable=False),
        sa.Column("reproduce", sa.String, nullable=False),
        sa.Column("notify", sa.JSON, nullable=False),
        sa.Column("opened_at", _INSTANT, nullable=False),
        sa.Column("breached_for", _INSTANT, nullable=False),
        sa.Column("resolves_at", _INSTANT),
        sa.Column("left_behind_at", _INSTANT),
        sa.Column("review_at", _INSTANT, index=True),
        sa.Column("resolved_at", _INSTANT),
        sa.Column("resolution", sa.String, nullable=False),
        sa.Index("ix_incidents_open", "monitor_id", "resolved_at"),
        sqlite_autoincrement=True,
    )
    incident = sa.ForeignKey("incidents.id", ondelete="CASCADE")
    op.create_table(
        "notices",
        sa.Column("incident_id", sa.Integer, incident, primary_key=True),
        sa.Column("destination", sa.String, primary_key=True),
        sa.Column("thread", sa.String, nullable=False),
        sa.Column("severity", sa.String, nullable=False),
        sa.Column("told_at", _INSTANT, nullable=False),
    )
    op.create_table(
        "silences",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("monitor_id", sa.Integer, _monitor(), nullable=False, index=True),
        sa.Column("rule", sa.String),
        sa.Column("reason", sa.String, nullable=False),
        sa.Column("created_by", sa.String, nullable=False),
        sa.Column("created_at", _INSTANT, nullable=False),
        sa.Column("expires_at", _INSTANT, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "outbox",
        sa.Column("id", _BIG_ID, primary_key=True),
        sa.Column("monitor_id", sa.Integer, index=True),
        sa.Column("destination", sa.String, nullable=False),
        sa.Column("thread", sa.String, nullable=False, index=True),
        sa.Column("message", sa.JSON, nullable=False),
        sa.Column("queued_at", _INSTANT, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("not_before", _INSTANT, nullable=False),
        sqlite_autoincrement=True,
    )
