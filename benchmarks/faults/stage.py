"""Three monitors under a real daemon, with all that they read, write and notify."""

import json
import os
from collections.abc import Set
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from random import Random

from benchmarks.faults.services import Clock, Daemon, Disk, Postgres
from benchmarks.faults.writers import Writer, tripwires
from reconciler import Reconciler
from reconciler.model.errors import ReconcilerError
from reconciler.store import runs
from tests import s3
from tests.refresh.orders import DAILY, SNAPSHOT
from tests.sinks import Webhook

_MEASURED = {"slicing_exprs": ["region"], "columns": {"exclude": ["id"]}}
_SERIES = {"time_series": {**DAILY["time_series"], "granularities": ["1 day", "1 week"]}}
PROFILES = {
    "on_disk": _MEASURED | _SERIES,
    "on_s3": _MEASURED | _SERIES,
    "snapshots": _MEASURED | SNAPSHOT,
}
WITH_RULES = ("on_disk", "on_s3")


class Stage:
    """Whatever it starts is ended by `cleanup`."""

    def __init__(self, folder: Path, random: Random, cleanup: ExitStack) -> None:
        self.folder, self.log = folder, folder / "daemon.log"
        self.postgres = cleanup.enter_context(closing(Postgres(folder / "postgres")))
        self.disk = cleanup.enter_context(closing(Disk(folder / "output")))
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        self.s3_process, endpoint = cleanup.enter_context(s3.serving())
        self.bucket = s3.Bucket.create(endpoint)
        self.channel = cleanup.enter_context(Webhook())
        self.clock = Clock(folder / "clock")

        self.writers = {
            name: Writer(
                f"{self.bucket.uri}/sales/{name}" if name == "on_s3" else str(folder / name),
                self.bucket.options if name == "on_s3" else None,
                Random(random.random()),
                partial(self._oldest_unjudged, name),
            )
            for name in PROFILES
        }
        settings = {"specs": folder / "specs", "home": folder / "home", "state": self.postgres.url}
        self._declare(settings["specs"])
        self.api = cleanup.enter_context(closing(Reconciler(**settings)))
        self.api.apply()
        variables = {f"RECONCILER_{name.upper()}": str(value) for name, value in settings.items()}
        environment = os.environ | variables | self.clock.environment
        self.daemon = cleanup.enter_context(closing(Daemon(self.log, environment)))

    def version_read(self, name: str) -> int | None:
        done = (run for run in self.api.refreshes(name, 50) if run.state in ("SUCCESS", "SKIPPED"))
        return next((run.table_version for run in done), None)

    def running(self, besides: Set[int] = frozenset()) -> set[int]:
        """None are known while the database is down."""
        with suppress(ReconcilerError), self.api.database.read() as session:
            return {run.id for run in runs.running(session)} - besides
        return set()

    def _oldest_unjudged(self, name: str) -> int | None:
        """No rule can judge a commit whose files are gone, so that is left out of this run."""
        if name not in WITH_RULES:
            return None
        with suppress(ReconcilerError):
            return self.version_read(name) or 0
        return 0

    def _declare(self, specs: Path) -> None:
        monitors = {
            name: {
                **profile,
                "table_name": self.writers[name].uri,
                "output_schema_name": str(self.disk.folder),
                "rules": tripwires() if name in WITH_RULES else [],
            }
            for name, profile in PROFILES.items()
        }
        monitors["on_s3"] |= {"table_name": "s3.sales.on_s3", "output_schema_name": "s3.metrics"}
        monitors["snapshots"]["schedule"] = {"quartz_cron_expression": "0/30 * * * * ?"}
        told = {"channels": ["oncall"]}
        document = {
            "catalogs": {
                "s3": {"location": self.bucket.uri, "storage_options": self.bucket.options}
            },
            "channels": {"oncall": {"url": self.channel.url}},
            "defaults": {
                "on_commit": True,
                "min_interval": "1 second",
                "retry_delay": "2 seconds",
                "notifications": {"on_alert": told, "on_failure": told},
            },
            "monitors": monitors,
        }
        specs.mkdir()
        (specs / "monitors.json").write_text(json.dumps(document))
