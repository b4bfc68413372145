"""A plan with no changes, beside OpenTofu's if `tofu` is found: `python -m benchmarks.plan`."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from benchmarks.processes import RECONCILER, measure, typical

MONITOR = """\
monitors:
  table_{n}:
    table_name: ../lake/table_{n}
    owner: team-{n}
    timezone: Europe/Berlin
    time_series:
      timestamp_col: event_time
      granularities: [1 hour, 1 day]
      lookback: 14 days
    slicing_exprs: [region, price > {n}]
    schedule: {{quartz_cron_expression: "0 {minute} 6 * * ?", timezone_id: UTC}}
    timeout: 30 minutes
    retries: 3
    rules:
      - {{metric: null_count, column: id}}
      - {{metric: row_count, expect: "> {n}"}}
"""
FIELDS = 15


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        (root / "specs").mkdir()
        for n in range(arguments.monitors):
            (root / "specs" / f"{n}.yaml").write_text(MONITOR.format(n=n, minute=n % 60))
            fields = json.dumps({f"field_{field}": f"value {n}" for field in range(FIELDS)})
            resource = f'resource "terraform_data" "table_{n}" {{\n  input = {fields}\n}}\n'
            (root / f"{n}.tf").write_text(resource)

        def run(*command: str):
            return measure(*command, cwd=root, CHECKPOINT_DISABLE="1")

        run(RECONCILER, "apply", "--auto-approve")
        commands = {"reconciler": (RECONCILER, "plan", "--detailed-exitcode")}
        if shutil.which("tofu"):
            run("tofu", "init")
            run("tofu", "apply", "-auto-approve")
            commands["OpenTofu"] = ("tofu", "plan", "-detailed-exitcode")
        rounds = [[run(*each) for each in commands.values()] for _ in range(arguments.runs)]
        costs = [typical(list(each)) for each in zip(*rounds, strict=True)]
        for name, cost in zip(commands, costs, strict=True):
            print(f"{name}: {cost} ({cost.seconds / costs[0].seconds:.1f}x)")


if __name__ == "__main__":
    main()
