"""The watcher and the rescan, each without the other to fall back on."""

import json
import shutil

import psutil
import pytest

from reconciler.app import spec_errors
from reconciler.daemon import reconciling
from reconciler.daemon.watching import Watcher
from reconciler.server.health import Health
from tests.daemons import until
from tests.turns import HOOK, declare_channels


def quieten(watcher):
    until(lambda: not watcher.wait(0.05))


def swap_the_link(specs):
    (specs.parent / "second").mkdir()
    (specs.parent / "next").symlink_to("second")
    (specs.parent / "next").replace(specs)


def make_anew(specs):
    folder = specs.resolve()
    shutil.rmtree(folder)
    folder.mkdir()


def rename_away(specs):
    folder = specs.resolve()
    folder.rename(specs.parent / "away")
    folder.mkdir()


@pytest.mark.parametrize("upheaval", [swap_the_link, make_anew, rename_away])
def test_the_watch_follows_the_directory(tmp_path, upheaval):
    specs = tmp_path / "specs"
    (tmp_path / "first").mkdir()
    specs.symlink_to("first")
    watcher = Watcher(specs, tmp_path / "home")
    quieten(watcher)
    descriptors = psutil.Process().num_fds()
    upheaval(specs)
    until(lambda: watcher.wait(0.05))
    quieten(watcher)
    (specs / "orders.yaml").write_text("monitors: {}")
    until(lambda: watcher.wait(0.05))
    until(lambda: psutil.Process().num_fds() <= descriptors)


def test_reading_and_our_own_state_wake_nothing(tmp_path):
    (tmp_path / "orders.yaml").write_text("monitors: {}")
    (tmp_path / "home").mkdir()
    watcher = Watcher(tmp_path, tmp_path / "home")
    quieten(watcher)
    (tmp_path / "orders.yaml").read_text()
    (tmp_path / "home" / "state.db").write_text("")
    assert not watcher.wait(0.3)


@pytest.fixture
def deaf_keeper(project, monkeypatch):
    monkeypatch.setattr(Watcher, "wait", lambda *_: False)
    monkeypatch.setattr(reconciling, "RESCAN_SECONDS", 0.01)
    for name in ("orders", "users"):
        project.declare(name, snapshot={})
    applier = reconciling.SpecApplier(project.api, Health())
    applier.step()
    return applier


def test_the_timer_finds_what_no_event_announced(project, deaf_keeper):
    project.declare("refunds", snapshot={})
    until(lambda: deaf_keeper.step() or len(project.api.list()) == 3)


@pytest.mark.parametrize("emptied", [False, True], ids=["file gone", "block gone"])
def test_a_delete_needs_two_matching_scans(project, deaf_keeper, monkeypatch, emptied):
    monkeypatch.setattr(reconciling, "RESCAN_SECONDS", 0)
    monkeypatch.setattr(reconciling, "CONFIRM_SECONDS", 0.5)
    file, scans, scan = project.specs / "users.json", [], deaf_keeper._scan
    monkeypatch.setattr(deaf_keeper, "_scan", lambda: scans.append(None) or scan())
    file.write_text('{"monitors": {}}') if emptied else file.unlink()
    until(lambda: deaf_keeper.step() or scans)
    assert len(project.api.list()) == 2
    until(lambda: deaf_keeper.step() or len(project.api.list()) == 1)


def test_a_spec_error_is_news_once_whoever_finds_it(project, webhook, turns):
    declare_channels(project, hook=webhook.url)
    (project.specs / "errors.json").write_text(
        json.dumps({"notifications": {"on_spec_error": HOOK}})
    )
    project.api.apply()
    for problems in (
        ["a.yaml:2: Bad."],
        ["a.yaml:2: Bad."],
        ["a.yaml:9: Bad."],
        ["b.yaml:1: No."],
        [],
    ):
        spec_errors.report(project.api, problems)
    turns.deliver()
    first_lines = [each["message"].splitlines()[0] for each in webhook.messages]
    assert first_lines == ["a.yaml:2: Bad.", "b.yaml:1: No.", "The monitors match the specs."]


def test_one_daemon_applies_for_all(project, deaf_keeper):
    health = Health()
    project.declare("refunds", snapshot={})
    reconciling.SpecApplier(project.api, health).step()
    assert (len(project.api.list()), health.ready) == (2, True)
