"""The pages on tables and refreshes say what the product does."""

import re
import shlex

import pytest

from reconciler.cli.main import run
from reconciler.engine import scan, slicing
from reconciler.metrics.classification import MAX_CLASSES
from tests.docs.test_spec_pages import DOCS, blocks
from tests.loader.specs import valid
from tests.refresh.orders import DAILY, orders

PAGE = (DOCS / "refreshes.md").read_text()


@pytest.mark.parametrize("text", [text for _, text in blocks("tables.md")], ids=["s3", "unity"])
def test_each_example_is_valid(tmp_path, text):
    assert valid(tmp_path, text).catalogs


def test_each_command_works(project, monkeypatch):
    project.write("orders", orders([0]))
    project.monitor("orders", **DAILY)
    monkeypatch.setenv("RECONCILER_SPECS", str(project.specs))
    monkeypatch.setenv("RECONCILER_HOME", str(project.home))

    commands = re.findall(r"`reconciler ([^`]+)`", PAGE)

    assert [run(shlex.split(command)) for command in commands] == [0] * 4


def test_the_limits_are_those_in_force():
    stated = re.findall(r"^\| ([\d,]+) ", PAGE, re.MULTILINE)
    limits = [slicing.MAX_SLICE_VALUES, slicing.MAX_MODELS, MAX_CLASSES, scan.MAX_WINDOWS]

    assert stated == [f"{limit:,}" for limit in limits]
