import os

import pytest

from tests.api.sites import ADMIN_TOKEN, declare_catalog
from tests.daemons import Daemon
from tests.project import Project
from tests.sinks import Smtp


@pytest.fixture(scope="session")
def live(tmp_path_factory):
    """One real daemon for all tests, each of which brings tables of its own."""
    project = Project(tmp_path_factory.mktemp("live"))
    declare_catalog(project)
    with (
        project.api,
        Smtp() as mail,
        Daemon(project, RECONCILER_TOKEN=ADMIN_TOKEN, RECONCILER_SMTP_URL=mail.url) as daemon,
    ):
        daemon.project, daemon.mail = project, mail
        yield daemon


@pytest.fixture
def connect(live, monkeypatch):
    """Makes clients of the Databricks SDK that know of nothing but our daemon."""
    from databricks.sdk import WorkspaceClient
    from databricks.sdk.config import Config

    for name in [name for name in os.environ if name.startswith("DATABRICKS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DATABRICKS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("DATABRICKS_AUTH_TYPE", "pat")  # so that it never looks for other keys
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda token: WorkspaceClient(
        config=Config(host=live.url, token=token, retry_timeout_seconds=120)
    )


@pytest.fixture
def w(connect):
    return connect(ADMIN_TOKEN)
