"""The pages on rules and on the gate say what the product does."""

import os
import re
import shlex
import subprocess
from datetime import UTC
from pathlib import Path

import pytest
import yaml

from reconciler.model.partitions import PartitionExpression
from reconciler.model.rule_metrics import METRICS
from reconciler.model.rules import RuleSpec
from tests.cli.running import invoke
from tests.project import COMMAND
from tests.rules.orders import rule, utc

RULES, GATE = (
    (Path(__file__).parents[2] / "docs" / f"{page}.md").read_text() for page in ("rules", "gate")
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


@pytest.fixture
def blocked(orders):
    orders.write({"x": [-1]})
    orders.monitor(rule("failed_rows", must="x > 0", scope="new_rows"), starting_version=0)
    return orders.project


def test_every_metric_and_field_is_named():
    assert [
        name for name in [*METRICS, *RuleSpec.model_fields] if not re.search(f"`{name}[`:]", RULES)
    ] == []


def test_the_first_example(orders):
    at = utc(2025, 2, 28, 23)
    orders.write(
        {
            "id": [1],
            "ordered_at": [at],
            "shipped_at": [at],
            "status": ["shipped"],
            "amount": [1.0],
            "dt": ["20250228"],
        }
    )
    (orders.project.specs / "orders.yaml").write_text(blocks(RULES, "yaml")[0])
    results = orders.check(dry_run=True, at=utc(2025, 3, 1, 0, 5)).results
    assert [result.status for result in results] == ["pass"] * 4 + ["no_baseline", "pending"]


def test_the_partitions():
    examples = dict(re.findall(r"^\| `(\S*\$\S*)` \| `(\S*)` \|$", RULES, re.MULTILINE))
    labels = [
        PartitionExpression.parse(text).label(utc(2025, 3, 1, 0, 5), UTC) for text in examples
    ]
    assert labels and labels == list(examples.values())


def test_releasing_a_commit(blocked):
    lines = [*blocks(GATE, "sh")[0].splitlines(), "reconciler check orders"]
    assert [invoke(blocked, *shlex.split(line)[1:]).code for line in lines] == [2, 0, 0]


def test_the_shell_script(blocked):
    for step in ("load-orders", "publish-report"):
        (blocked.root / step).write_text(f"#!/bin/sh\necho {step}\n")
        (blocked.root / step).chmod(0o755)
    environment = blocked.environment(PATH=f"{Path(COMMAND).parent}:{os.defpath}")
    script = ["sh", "-c", blocks(GATE, "sh")[1]]
    done = subprocess.run(script, cwd=blocked.root, env=environment, capture_output=True, text=True)
    assert done.returncode == 2
    assert "load-orders" in done.stdout and "publish-report" not in done.stdout


def test_the_commands_for_airflow_and_ci(blocked, monkeypatch):
    monkeypatch.chdir(blocked.root)
    (task,) = re.findall(r'"(reconciler [^"]*)"', blocks(GATE, "python")[0])
    scheduled = re.sub("{{.*}}", utc(2025, 3, 1).isoformat(), task)
    assert invoke(blocked, *scheduled.split()[1:]).code == 2
    (blocked.specs / "targets.yaml").write_text("targets: {staging: {default: true}}")
    script = yaml.safe_load(blocks(GATE, "yaml")[0])["data-quality"]["script"]
    assert [invoke(blocked, *line.split()[1:], RECONCILER_HOME="ci").code for line in script] == [
        0,
        2,
    ]


def test_the_python_example(blocked, monkeypatch, capsys):
    monkeypatch.setattr(os, "environ", blocked.environment())
    with pytest.raises(SystemExit, match="2"):
        exec(blocks(GATE, "python")[1], {})
    assert "failed_rows is 1 in 1 row" in capsys.readouterr().out
