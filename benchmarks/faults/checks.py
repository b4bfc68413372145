"""What must hold once the troubles are over. Each check yields what is wrong."""

import traceback
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import psutil

from benchmarks.faults.stage import PROFILES, WITH_RULES, Stage
from benchmarks.faults.writers import TRIPWIRES, tripwire_name
from reconciler.store import outbox
from tests.project import read_delta
from tests.refresh.orders import (
    assert_counted_by_hand,
    assert_same_metrics,
    computed_afresh,
    latest,
)

_OVERDUE = timedelta(seconds=30)


def nothing_is_stuck(stage: Stage) -> Iterator[str]:
    if not stage.daemon.is_healthy():
        yield "The daemon is not healthy."
    for name, writer in stage.writers.items():
        if (read := stage.version_read(name)) != (version := writer.table.version()):
            yield f"{name} is at version {read}, and its table at {version}."
        for run in stage.api.refreshes(name):
            is_new = abs(datetime.now(UTC) - run.queued_at) < _OVERDUE
            if run.state in ("PENDING", "RUNNING") and not is_new:
                yield f"Refresh {run.refresh_id} of {name} is still {run.state}."
    for alert in stage.api.alerts():
        yield f"The alert on {alert.rule or 'refreshes'} of {alert.monitor} is still open."
    with stage.api.database.read() as session:
        for destination in outbox.destinations(session):
            yield f"Messages to {destination} are still waiting."


def no_worker_is_left(stage: Stage) -> Iterator[str]:
    for process in psutil.process_iter(["cwd", "status"]):
        if process.info["cwd"] == str(stage.folder):
            yield f"Process {process.pid} has outlived its daemon."


def metrics_equal_a_recompute(stage: Stage) -> Iterator[str]:
    for name, spec in PROFILES.items():
        rows, shown = stage.writers[name].rows(), stage.api.show(name)
        options = stage.bucket.options if name == "on_s3" else None
        tables = (shown.profile_metrics_table_name, shown.drift_metrics_table_name)
        profile, drift = (read_delta(table, options) for table in tables)
        fresh_profile, fresh_drift = computed_afresh(stage.folder / f"{name}-afresh", rows, **spec)
        try:
            if "snapshot" in spec:
                assert_counted_by_hand(latest(profile), rows.to_pylist(), daily=False)
                assert_same_metrics(latest(profile), latest(fresh_profile))
            else:
                assert_counted_by_hand(profile, rows.to_pylist(), daily=True)
                assert_same_metrics(profile, fresh_profile)
                assert_same_metrics(drift, fresh_drift)
        except AssertionError as error:
            yield f"The metrics of {name} differ: {error}\n{traceback.format_exc(limit=-1)}"


def no_alert_is_lost(stage: Stage) -> Iterator[str]:
    for name in WITH_RULES:
        bad_news = [each for each in stage.channel.messages if each["type"] == "failure"]
        texts = [each["title"] + each["message"] for each in bad_news if name in each["title"]]
        broken = stage.writers[name].broken_tripwires()
        for rule in map(tripwire_name, range(TRIPWIRES)):
            if (told := any(rule in text for text in texts)) != (rule in broken):
                yield f"{rule} of {name} {'alerted for nothing' if told else 'never alerted'}."


def each_commit_is_judged_once(stage: Stage) -> Iterator[str]:
    for name in WITH_RULES:
        options, writer = stage.bucket.options if name == "on_s3" else None, stage.writers[name]
        table = stage.api.show(name).profile_metrics_table_name
        results = read_delta(table.replace("_profile_metrics", "_rule_results"), options)
        verdicts = Counter(row["table_version"] for row in results)
        for commit in writer.table.history():
            version = commit["version"]
            expected = TRIPWIRES * (commit["operation"] in ("WRITE", "MERGE") and version > 0)
            if verdicts[version] != expected:
                yield f"Commit {version} of {name} has {verdicts[version]} of {expected} verdicts."
