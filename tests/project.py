"""A user's working directory: a lake, a specs folder and a home."""

import json
import os
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

COMMAND = str(Path(sys.executable).with_name("reconciler"))


class Project:
    def __init__(self, root):
        self.root = root
        self.specs, self.home, self.lake = root / "specs", root / "home", root / "lake"
        self.specs.mkdir(parents=True, exist_ok=True)

    @cached_property
    def api(self):
        from reconciler import Reconciler

        return Reconciler(specs=self.specs, home=self.home)

    def write(self, table, rows, mode="append", **options):
        write_deltalake(self.lake / table, pa.table(rows), mode=mode, **options)

    def table(self, table):
        return DeltaTable(self.lake / table)

    def declare(self, name, **fields):
        """Write the spec of a monitor on the table of the same name."""
        monitor = {"table_name": str(self.lake / name), **fields}
        (self.specs / f"{name}.json").write_text(json.dumps({"monitors": {name: monitor}}))

    def monitor(self, name, **fields):
        self.declare(name, **fields)
        self.api.apply()

    def refresh(self, name, **options):
        (refresh,) = self.api.refresh(name, **options)
        assert refresh.state == "SUCCESS", refresh.message
        return refresh

    def profile(self, name, **equal):
        return read_delta(self.api.show(name).profile_metrics_table_name, **equal)

    def drift(self, name, **equal):
        return read_delta(self.api.show(name).drift_metrics_table_name, **equal)

    def environment(self, **more):
        settings = {"RECONCILER_SPECS": str(self.specs), "RECONCILER_HOME": str(self.home)}
        return {**os.environ, **settings, **more}

    def run(self, *arguments, stdin="", **environment):
        """Run the installed command in a process of its own."""
        return subprocess.run(
            [COMMAND, *map(str, arguments)],
            cwd=self.root,
            env=self.environment(**environment),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
        )


def read_delta(location, storage_options=None, **equal):
    """The rows whose columns have the given values, read by delta-rs and not by our reader."""
    rows = pa.table(DeltaTable(location, storage_options=storage_options).scan()).to_pylist()
    return [row for row in rows if all(row[name] == value for name, value in equal.items())]
