"""Alembic runs this file. The runner has already opened the connection and its transaction."""

from alembic import context

from reconciler.store.migrations.runner import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
