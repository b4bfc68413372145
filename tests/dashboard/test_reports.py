"""`reconciler report`, and the report that `assets_dir` keeps."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from reconciler.cli.main import run
from tests.dashboard.shop import figures, link, text, trace


@pytest.fixture
def command(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: run([*words, "--home", str(shop.project.home)])


def test_a_report_has_the_charts_of_the_page_and_no_link(shop, command, capsys):
    assert (
        command("report", "orders", "--out", "new/eu.html", "--slice", "region=EU", "--json") == 0
    )
    report = Path(json.loads(capsys.readouterr().out)["path"]).read_text(encoding="utf-8")
    body = report.rpartition("<body>")[2]
    assert figures(body) == figures(shop.admin.get("/monitors/orders?slice=region=EU").text)
    assert not re.findall(r' (?:href|src|action)="[^#]', body)


def test_the_page_offers_its_report_as_a_download(shop):
    page = shop.admin.get("/monitors/orders?slice=region=US").text
    answer = shop.admin.get(link(page, "Download"))
    assert answer.headers["content-disposition"].endswith("orders.html")
    assert figures(answer.text.rpartition("<body>")[2]) == figures(page)


def test_the_documented_commands_work(command):
    page = (Path(__file__).parents[2] / "docs" / "dashboard.md").read_text()
    lines = re.findall(r"^reconciler (report .*)", page, re.MULTILINE)
    assert {command(*shlex.split(line)) for line in lines} == {0}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["ordres", "--out", "x.html"], "Did you mean 'orders'"),
        (["orders", "--out", "x.html", "--slice", "region=Mars"], "region=Mars"),
        (["orders", "--out", "x.html", "--rule", "usual_amont"], "Did you mean 'usual_amount'"),
        (["orders", "--out", "x.html", "--against", "baseline"], "no baseline_table_name"),
        (["orders", "--out", "file/x.html"], "Cannot write the report to file/x.html"),
    ],
)
def test_a_report_that_cannot_be_made_as_asked_is_an_error(command, capsys, words, complaint):
    Path("file").touch()
    assert command("report", *words) == 1
    assert complaint in capsys.readouterr().err
    assert not Path("x.html").exists()


def test_assets_dir_follows_each_refresh(project):
    project.write("people", {"id": [1, 2]})
    project.monitor("people", snapshot={}, assets_dir="/Workspace/Shared/people")
    file = project.home / "assets/Workspace/Shared/people/people.html"
    project.refresh("people")
    project.write("people", {"id": [3]})
    project.refresh("people")
    body = file.read_text(encoding="utf-8").rpartition("<body>")[2]
    assert trace(figures(body)["volume"], "rows")["y"] == [2, 3]
    assert text(body, "runs").count("Succeeded") == 2

    file.unlink()
    project.monitor("people", snapshot={}, assets_dir="people", skip_builtin_dashboard=True)
    project.refresh("people")
    assert not list(project.home.glob("assets/**/*.html"))


def test_a_report_that_cannot_be_written_does_not_fail_the_refresh(project, caplog):
    project.write("people", {"id": [1]})
    project.monitor("people", snapshot={}, assets_dir="people")
    (project.home / "assets").touch()
    project.refresh("people")
    assert "The report of people" in caplog.text


def test_assets_dir_shows_a_blocked_check_and_a_failed_refresh(project):
    project.write("people", {"id": [1]})
    project.monitor("people", rules=[{"metric": "null_count", "column": "id"}], assets_dir="out")
    project.refresh("people")

    def report():
        content = (project.home / "assets/out/people.html").read_text(encoding="utf-8")
        return content.rpartition("<body>")[2]

    project.write("people", {"id": [2, None]})
    assert project.api.check("people").blocked
    assert "null_count of id is 1" in report()
    shutil.rmtree(project.lake / "people")
    project.api.refresh("people")
    assert "Failed" in text(report(), "runs")
