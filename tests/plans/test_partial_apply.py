"""The daemon's apply: what is valid goes in, the rest keeps running, and deletes wait."""

from reconciler.app.plans import load_desired
from reconciler.app.reconcile import reconcile
from reconciler.loader.directory import load
from reconciler.store import ledger, locks, resources
from tests.plans.specs import actions, applied, messages, snapshot, stored, write


def sync(project, **options):
    return reconcile(project.api, load_desired(project.api), **options)


def test_a_broken_file_keeps_its_monitor_and_holds_every_delete(project):
    for name in "abc":
        applied(project, f"{name}.json", monitors={name: snapshot(name)})
    (project.specs / "a.json").write_text("{")
    (project.specs / "b.json").unlink()
    write(project, "c.json", monitors={"c": snapshot("c", owner="me"), "d": snapshot("d")})

    plan = sync(project)
    assert actions(plan) == {"c": "update", "d": "create"}
    assert actions(plan.held) == {"a": "delete", "b": "delete"}
    assert "a.json" in messages(plan, "error")
    assert list(stored(project)) == ["a", "b", "c", "d"]

    write(project, "a.json", monitors={"a": snapshot("a")})
    plan = sync(project)
    assert (actions(plan), plan.held, messages(plan, "error")) == ({"b": "delete"}, (), "")


def test_what_a_broken_file_fed_keeps_its_last_good_spec(project):
    write(
        project,
        "shared.json",
        defaults={"owner": "sales"},
        channels={"oncall": {"url": "${env:URL}"}},
        notifications={"on_spec_error": {"channels": ["oncall"]}},
    )
    applied(project, monitors={"a": snapshot("a")})
    (project.specs / "shared.json").write_text("")

    assert not sync(project).has_changes
    assert project.api.show("a").owner == "sales"
    with project.api.database.read() as session:
        assert resources.notifications(session).on_spec_error.channels == ("oncall",)
        assert list(resources.channels(session)) == ["oncall"]


def test_a_vanished_directory_changes_nothing(project):
    applied(project, monitors={"a": snapshot("a")})
    project.specs.rename(project.root / "away")
    plan = sync(project)
    assert not plan.has_changes and messages(plan, "error")
    assert list(stored(project)) == ["a"]


def test_an_edit_that_does_not_fit_its_table_is_held_with_the_deletes(project):
    project.write("a", {"id": [1]})
    applied(project, monitors={name: snapshot(name) for name in "abc"})
    edited = {"a": snapshot("a", slicing_exprs=["idd"]), "b": snapshot("b", owner="me")}
    write(project, monitors=edited)

    plan = sync(project)
    assert actions(plan) == {"b": "update"}
    assert actions(plan.held) == {"a": "replace", "c": "delete"}
    assert messages(plan, "error").count("Did you mean 'id'?") == 1
    assert stored(project)["a"].spec.slicing_exprs == ()


def test_a_catalog_that_would_break_a_monitor_is_held_alone(project):
    project.write("old/s/t", {"id": [1]})
    project.write("new/s/t", {"other": [1]})
    monitors = {"a": {"table_name": "main.s.t", "snapshot": {}, "slicing_exprs": ["id"]}}

    def catalogs(folder):
        return {name: {"location": f"../lake/{folder}"} for name in ("extra", "main")}

    applied(project, catalogs=catalogs("old"), monitors=monitors)
    write(project, catalogs=catalogs("new"), monitors=monitors)
    plan = sync(project)
    assert actions(plan) == {"extra": "update"}
    assert actions(plan.held) == {"main": "update", "a": "replace"}


def test_an_unconfirmed_rename_waits_without_an_error(project):
    applied(project, monitors={"old": snapshot("t"), "b": snapshot("b")})
    write(project, monitors={"new": snapshot("t"), "b": snapshot("b")})
    both = {"new": "create", "old": "delete"}

    plan = sync(project, hold_deletes=True)
    assert (actions(plan), actions(plan.held), messages(plan, "error")) == ({}, both, "")
    assert actions(sync(project)) == both


def test_guards_hold_and_report(project):
    applied(project, monitors={"a": snapshot("a", prevent_destroy=True), "b": snapshot("b")})
    write(project, monitors={"b": snapshot("b", owner="me")})
    plan = sync(project)
    assert (actions(plan), actions(plan.held)) == ({"b": "update"}, {"a": "delete"})
    assert "prevent_destroy" in messages(plan, "error")

    write(project, monitors={})
    assert "all 2 monitors" in messages(sync(project), "error")
    assert list(stored(project)) == ["a", "b"]


def test_a_held_move_keeps_the_old_name_from_a_newcomer(project):
    project.write("x", {"id": [1]})
    applied(project, monitors={"a": snapshot("x")})
    before = stored(project)
    moved = snapshot("x", moved_from="a", slicing_exprs=["nope"])
    write(project, monitors={"b": moved, "a": snapshot("y")})

    assert actions(sync(project).held) == {"a": "create", "b": "replace"}
    assert stored(project) == before


def test_a_new_output_waits_for_a_running_refresh(project):
    applied(project, monitors={"a": snapshot("a"), "b": snapshot("b")})
    edited = {"a": snapshot("a", output_prefix="z"), "b": snapshot("b", owner="me")}
    write(project, monitors=edited)
    with locks.try_monitor(project.api.database, stored(project)["a"].id):
        plan = sync(project)
    assert (actions(plan), actions(plan.held)) == ({"b": "update"}, {"a": "update"})
    assert messages(plan, "error") == ""
    assert actions(sync(project)) == {"a": "update"}


def test_another_targets_specs_are_reported_and_not_applied(project):
    targets = {"dev": {"default": True}, "prod": {"monitors": {"a": {"paused": True}}}}
    applied(project, targets=targets, monitors={"a": snapshot("a")})
    plan = reconcile(project.api, load(project.specs, "prod"))
    assert "belongs to target 'dev'" in messages(plan, "error")
    assert not project.api.show("a").paused


def test_the_serial_rises_only_with_a_change(project):
    def serial_after_sync():
        sync(project)
        with project.api.database.read() as session:
            return ledger.read(session).serial

    write(project, monitors={"a": snapshot("a")})
    assert [serial_after_sync(), serial_after_sync()] == [1, 1]
