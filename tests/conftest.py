import os

import pytest
from hypothesis import HealthCheck, settings

from tests.project import Project

pytest_plugins = ["tests.databases", "tests.sinks"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_inherited_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith("RECONCILER_") and not name.startswith("RECONCILER_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def site(project):
    from tests.api.sites import Site  # it loads the whole server

    with project.api:
        yield Site(project)
