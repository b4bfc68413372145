"""Fixtures that run a test on SQLite and, if RECONCILER_TEST_POSTGRES holds a URL, on PostgreSQL.

`.ci/postgres` starts a server and prints such a URL.
"""

import os
from contextlib import contextmanager
from uuid import uuid4

import pytest


@contextmanager
def fresh_postgres():
    """The URL of a new, empty database, which is dropped afterwards."""
    server = os.environ.get("RECONCILER_TEST_POSTGRES")
    if not server:
        pytest.skip("RECONCILER_TEST_POSTGRES is not set")
    import psycopg
    from sqlalchemy import make_url

    name = f"test_{uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield make_url(server).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def postgres_url():
    with fresh_postgres() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def state_url(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return f"sqlite:///{tmp_path}/state.db"


@pytest.fixture
def database(state_url):
    from reconciler.store.database import Database

    opened = Database(state_url)
    yield opened
    opened.close()


@pytest.fixture
def project_on_each_state(project, state_url, monkeypatch):
    """`project`, on both databases. PostgreSQL requires an `output_schema_name`, so set one."""
    monkeypatch.setenv("RECONCILER_STATE", state_url)
    yield project
    project.api.close()
