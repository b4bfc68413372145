"""The verdicts of rules, and what each run of them leaves for the next."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def _monitor() -> sa.ForeignKey:
    return sa.ForeignKey("monitors.id", ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "rule_memory",
        sa.Column("monitor_id", sa.Integer, _monitor(), primary_key=True),
        sa.Column("document", sa.String, nullable=False),
    )
    op.create_table(
        "rule_results",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("monitor_id", sa.Integer, _monitor(), nullable=False),
        sa.Column("rule", sa.String, nullable=False),
        sa.Column("series", sa.String, nullable=False),
        sa.Column("slot", sa.String, nullable=False),
        sa.Column("group_name", sa.String, nullable=False),
        sa.Column("bucket", sa.String, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("judged_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("value", sa.String),
        sa.Column("is_baseline", sa.Boolean, nullable=False),
        sa.Column("holds", sa.Boolean, nullable=False),
        sa.Column("released", sa.Boolean, nullable=False),
        sa.Column("document", sa.String, nullable=False),
        sa.Index("ix_rule_results_slot", "monitor_id", "rule", "slot"),
        sa.Index("ix_rule_results_at", "monitor_id", "rule", "at"),
        sa.Index("ix_rule_results_holds", "monitor_id", "holds"),
        sqlite_autoincrement=True,
    )
