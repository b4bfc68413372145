"""The daemon's duties, taken one turn at a time in the test's own process."""

import json
import time

import pytest

from reconciler.app import delivery
from reconciler.app.refresh import perform_queued
from reconciler.daemon import duties, polling
from reconciler.store import outbox, runs
from tests.clock import Clock

NO_NULLS = {"metric": "null_count", "column": "id"}
HOOK = {"channels": ["hook"]}


def cron(expression, zone="UTC"):
    return {"quartz_cron_expression": expression, "timezone_id": zone}


def declare_channels(project, repeat_interval="4 hours", **urls):
    channels = {
        name: {"url": url, "repeat_interval": repeat_interval} for name, url in urls.items()
    }
    (project.specs / "channels.json").write_text(json.dumps({"channels": channels}))


class Turns:
    def __init__(self, project, clock):
        self._api, self._clock = project.api, clock
        self.restart(awake_for=3600)

    def restart(self, awake_for=0):
        self._started = time.monotonic() - awake_for
        self._poller = polling.Poller(self._api, remote_seconds=0)

    def take(self):
        """Do all that is due. Returns the refreshes that ran."""
        self.notice()
        done = self.work()
        duties.review_incidents(self._api)
        self.deliver()
        return done

    def notice(self):
        duties.fire_triggers(self._api, self._started)
        self._poller.step()

    def work(self):
        done = []
        while due := self._read(runs.due, self._clock.now(), (), 1):
            assert perform_queued(self._api, due[0].monitor_id, due[0].id)
            done.append(self._api.get_refresh(due[0].id))
        return done

    def deliver(self):
        for destination in self._read(outbox.destinations, due_by=self._clock.now()):
            delivery.drain(self._api, destination)

    def unsent(self):
        return self._read(outbox.count)

    def _read(self, query, *arguments, **options):
        with self._api.database.read() as session:
            return query(session, *arguments, **options)


@pytest.fixture
def clock(tmp_path):
    with Clock(tmp_path) as moving:
        yield moving


@pytest.fixture
def turns(project, clock, monkeypatch):
    monkeypatch.setattr(polling, "LOCAL_SECONDS", 0)
    monkeypatch.setattr(polling, "ANSWER_SECONDS", 120)
    return Turns(project, clock)
