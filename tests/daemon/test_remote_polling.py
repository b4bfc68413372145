import json

import pyarrow as pa
from deltalake import write_deltalake

from reconciler.daemon import polling
from tests.daemons import until
from tests.s3 import SECRET, s3, s3_server  # noqa: F401
from tests.turns import NO_NULLS


def test_commits_and_outages_on_an_object_store(project, s3, turns, monkeypatch):  # noqa: F811
    def append():
        rows = pa.table({"id": [1]})
        write_deltalake(f"{s3.uri}/sales/orders", rows, mode="append", storage_options=s3.options)

    def poll(times):
        """Returns the requests that it took, once it has made that many."""
        made = []
        until(lambda: turns.notice() or made.extend(s3.requests()) or len(made) >= times)
        return made

    def next_run():
        (run,) = until(turns.take)
        return run.state, run.table_version

    catalog = {"location": s3.uri, "storage_options": s3.options}
    (project.specs / "catalogs.json").write_text(json.dumps({"catalogs": {"main": catalog}}))
    append()
    fields = {"rules": [NO_NULLS], "min_interval": "0 seconds", "retries": 0}
    project.monitor("orders", table_name="main.sales.orders", **fields)
    assert next_run() == ("SUCCESS", 0)
    append()
    assert next_run() == ("SUCCESS", 1)

    s3.requests()
    looked_at = {(method, path[-6:]) for method, path, _ in poll(8) if path != f"/{s3.name}"}
    assert looked_at == {("HEAD", "1.json"), ("HEAD", "2.json")}

    monkeypatch.setattr(polling, "OUTAGE_SECONDS", 3600)
    s3.fail_next(1000, 403)
    poll(4)
    assert turns.work() == []
    monkeypatch.setattr(polling, "OUTAGE_SECONDS", 0)
    assert next_run() == ("FAILED", None)
    assert SECRET not in project.api.alerts()[0].explanation

    s3.fail_next(0)
    assert next_run() == ("SUCCESS", 1)
    assert project.api.alerts() == []
