"""Monitors, catalogs and channels, the record of the last apply, and the audit log."""

from uuid import uuid4

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "monitors",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.String, nullable=False, unique=True),
        sa.Column("document", sa.String, nullable=False),
        sa.Column("monitor_version", sa.Integer, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("managed_by", sa.String, nullable=False),
        sa.Column("source_file", sa.String),
        sa.Column("fed_by", sa.JSON, nullable=False),
        sa.Column("folder", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "resources",
        sa.Column("kind", sa.String, primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("document", sa.String, nullable=False),
        sa.Column("fed_by", sa.JSON, nullable=False),
    )
    ledger = op.create_table(
        "ledger",
        sa.Column("lineage", sa.String, primary_key=True),
        sa.Column("serial", sa.Integer, nullable=False),
        sa.Column("target", sa.String),
        sa.Column("specs_directory", sa.String),
        sa.Column("git_commit", sa.String),
        sa.Column("applied_by", sa.String),
        sa.Column("applied_at", sa.DateTime(timezone=True)),
        sa.Column("lock_holder", sa.String),
    )
    op.bulk_insert(ledger, [{"lineage": str(uuid4()), "serial": 0}])
    op.create_table(
        "audit",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False, index=True),
        sa.Column("actor", sa.String, nullable=False),
        sa.Column("action", sa.String, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False, index=True),
        sa.Column("summary", sa.String, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("git_commit", sa.String),
    )
