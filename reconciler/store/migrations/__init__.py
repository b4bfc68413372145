"""Alembic revisions of the state, and what runs them."""
