"""The first pages that a user reads say what the product does."""

import re
import shlex
from pathlib import Path

import pytest

from reconciler.cli.main import run
from reconciler.model.monitor import MonitorSpec
from reconciler.model.profiles import InferenceLog
from tests.loader.specs import valid

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)


def test_getting_started_can_be_followed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for language, text in blocks("getting-started.md"):
        if language == "python":
            exec(text, {})
        elif language == "yaml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
        else:
            for line in text.splitlines():
                expected = 2 if line.endswith("# exits with 2") else 0
                assert run(shlex.split(line, comments=True)[1:]) == expected, capsys.readouterr()
    printed = capsys.readouterr().out
    assert "1 to update, 0 to replace" in printed
    assert "-35" in printed
    assert (tmp_path / ".reconciler/metrics/orders/orders_quarantine/_delta_log").is_dir()


@pytest.mark.parametrize(
    "text", [text for _, text in blocks("specs.md")], ids=lambda text: text[:8]
)
def test_each_example_in_the_reference_is_valid(tmp_path, text):
    desired = valid(tmp_path, text)
    assert desired.monitors or desired.catalogs or desired.channels


def test_the_reference_names_every_field():
    page = (DOCS / "specs.md").read_text()
    fields = [*MonitorSpec.model_fields, *InferenceLog.model_fields]
    assert [field for field in fields if f"`{field}`" not in page] == []
