"""The page on refreshes says what the product does."""

import re
import shlex

from reconciler.cli.main import run
from reconciler.engine import scan, slicing
from reconciler.metrics.classification import MAX_CLASSES
from tests.docs.pages import DOCS
from tests.refresh.orders import DAILY, orders

PAGE = (DOCS / "refreshes.md").read_text()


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
