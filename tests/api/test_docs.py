"""The pages on the APIs say what the product does."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.api.sites import ADMIN_TOKEN, new_table
from tests.docs.pages import DOCS, blocks
from tests.loader.specs import valid
from tests.project import COMMAND


def examples(page, language):
    return [text for its_language, text in blocks(DOCS / page) if its_language == language]


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_commands_on_the_api_page_work(live, tmp_path):
    new_table(live.project, "invoices")
    path = os.pathsep.join([str(Path(COMMAND).parent), os.environ["PATH"]])
    settings = {"URL": live.url, "RECONCILER_TOKEN": ADMIN_TOKEN, "no_proxy": "127.0.0.1"}
    ran = subprocess.run(
        ["bash", "-ec", "".join(examples("api.md", "sh"))],
        cwd=tmp_path,
        env=live.project.environment(PATH=path, **settings),
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "main.sales.invoices" in (tmp_path / "invoices.yaml").read_text()


def test_the_api_page_lists_every_route(site):
    page = (DOCS / "api.md").read_text()
    calls = [
        f"`{method.upper()} {path.removeprefix('/api/v1')}`"
        for path, methods in site.app.openapi()["paths"].items()
        for method in methods
        if path.startswith("/api/v1")
    ]
    assert calls
    assert [call for call in calls if call not in page] == []


def test_the_bundle_loads(tmp_path):
    assert list(valid(tmp_path, "".join(examples("databricks.md", "yaml"))).monitors) == [
        "shipments"
    ]


@pytest.mark.usefixtures("connect")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_script_needs_only_a_host_and_a_token(live, monkeypatch, capsys):
    new_table(live.project, "shipments")
    monkeypatch.setenv("DATABRICKS_HOST", live.url)
    monkeypatch.setenv("DATABRICKS_TOKEN", ADMIN_TOKEN)
    exec(*examples("databricks.md", "python"), {})
    assert Path(capsys.readouterr().out.strip(), "_delta_log").is_dir()
