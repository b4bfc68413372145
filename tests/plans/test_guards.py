"""What an apply refuses, and what it records."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from reconciler import Reconciler, ReconcilerError
from reconciler.app import applying
from reconciler.model.errors import ConflictError
from reconciler.model.problems import SpecError
from reconciler.store import resources
from tests.plans.specs import actions, applied, snapshot, stored, write

OUT = {"output_schema_name": "../out"}


def many(count):
    return {f"m{number}": snapshot(f"t{number}") for number in range(count)}


def again(project, **settings):
    return Reconciler(specs=project.specs, home=project.home, **settings)


@pytest.mark.parametrize(
    ("total", "deleted", "guarded"),
    [(1, 1, True), (3, 3, True), (4, 3, False), (7, 4, True), (8, 4, False), (9, 5, True)],
)
def test_mass_deletes_need_their_flag(project, total, deleted, guarded):
    applied(project, monitors=many(total))
    write(project, monitors=many(total - deleted))
    assert project.api.plan().mass_delete == guarded
    if guarded:
        with pytest.raises(ConflictError, match="--allow-mass-delete"):
            project.api.apply()
        assert len(stored(project)) == total
    project.api.apply(allow_mass_delete=guarded)
    assert len(stored(project)) == total - deleted


def test_prevent_destroy_outlives_its_block(project):
    applied(project, monitors={"a": snapshot("a", prevent_destroy=True)})
    with pytest.raises(SpecError, match=r"all\.json: Monitor 'a' has prevent_destroy"):
        applied(project, monitors={})
    moved = {"b": snapshot("a", moved_from="a", prevent_destroy=True, slicing_exprs=["x"])}
    assert actions(applied(project, monitors=moved)) == {"b": "replace"}
    applied(project, monitors={"b": snapshot("a")})
    assert actions(applied(project, monitors={})) == {"b": "delete"}


@pytest.mark.parametrize("content", ["", "monitors: [", "monitors: {b: {table: x}}"])
def test_one_bad_file_changes_nothing(project, content):
    applied(project, "a.json", monitors={"a": snapshot("a")})
    write(project, "a.json", monitors={"a": snapshot("a", owner="me")})
    (project.specs / "b.yaml").write_text(content)
    with pytest.raises(SpecError, match=r"b\.yaml"):
        project.api.apply(allow_mass_delete=True)
    assert project.api.show("a").owner is None


def test_a_missing_directory_deletes_nothing(project):
    applied(project, monitors=many(2))
    project.specs.rename(project.root / "away")
    with pytest.raises(SpecError):
        project.api.apply(allow_mass_delete=True)
    assert len(stored(project)) == 2


def test_a_saved_plan_applies_once(project_on_each_state):
    project, file = project_on_each_state, project_on_each_state.root / "plan"
    write(project, defaults=OUT, monitors=many(2))
    saved = project.api.plan(out=file)
    assert again(project, actor="ci").apply(file) == saved
    assert list(stored(project)) == ["m0", "m1"]
    with pytest.raises(ConflictError, match="stale, since ci has changed the state"):
        project.api.apply(file)


def test_a_saved_plan_survives_reformatting_but_not_an_edit(project):
    write(project, monitors=many(1))
    plan = project.api.plan()
    write(project, monitors=many(2))
    with pytest.raises(ConflictError, match="the specs"):
        project.api.apply(plan)
    (project.specs / "all.json").write_text(json.dumps({"monitors": many(1)}))
    assert actions(project.api.apply(plan)) == {"m0": "create"}


def test_a_saved_plan_is_refused_by_another_state(project):
    write(project, monitors=many(1))
    with pytest.raises(ConflictError, match="another state"):
        Reconciler(specs=project.specs, home=project.root / "other").apply(project.api.plan())


def test_a_saved_plan_remembers_its_target_and_variables_but_no_secret(project):
    write(
        project,
        variables={"lake": "../a", "url": "json://127.0.0.1"},
        targets={"dev": {}, "prod": {}},
        channels={"oncall": {"url": "${var.url}"}},
        monitors={"a": {"table_name": "${var.lake}/t", "snapshot": {}}},
    )
    file, secret = project.root / "plan", {"url": "json://127.0.0.1/hunter2"}
    again(project, target="dev", variables={"lake": "../b", **secret}).plan(out=file)
    assert "hunter2" not in file.read_text()
    with pytest.raises(ConflictError, match="variables"):
        project.api.apply(file)
    assert again(project, variables=secret).apply(file).target == "dev"
    assert project.api.show("a").table_name == "../b/t"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a saved plan"),
        (b"monitors: {}", "not a saved plan"),
        (b"[1]", "not a saved plan"),
        (b"\xff\x00PK", "not a saved plan"),
        (b'{"format_version": 1, "changes": 3}', "not a saved plan"),
        (b'{"format_version": 2}', "newer release"),
    ],
)
def test_a_file_that_is_no_plan_is_refused(project, content, message):
    (project.root / "plan").write_bytes(content)
    with pytest.raises(ReconcilerError, match=message):
        project.api.apply(project.root / "plan")


def test_the_state_remembers_its_target_and_refuses_another(project):
    targets = {"dev": {"monitors": {"m0": {"paused": True}}}, "prod": {"default": True}}
    write(project, targets=targets, monitors=many(1))
    again(project, target="dev").apply()
    plan = project.api.plan()
    assert (plan.target, plan.has_changes) == ("dev", False)
    with pytest.raises(ConflictError, match="belongs to target 'dev', not 'prod'"):
        again(project, target="prod").apply()


def test_an_output_inside_the_table_is_refused_however_it_is_spelt(project):
    inside = str(project.specs.parent / "lake" / "a" / "metrics")
    write(project, monitors={"a": snapshot("a", output_schema_name=inside)})
    with pytest.raises(SpecError, match="output_schema_name: This is inside the monitored table"):
        project.api.plan()


@pytest.mark.parametrize(
    ("fields", "other", "reader"),
    [
        ({}, snapshot("b"), "table_name of 'other'"),
        ({}, snapshot("c", baseline_table_name="../lake/b"), "baseline_table_name of 'other'"),
        ({"baseline_table_name": "../lake/b"}, snapshot("c"), "baseline_table_name of 'a'"),
    ],
)
def test_an_output_inside_any_table_that_is_read_is_refused(project, fields, other, reader):
    def plan(output):
        monitors = {"a": snapshot("a", output_schema_name=output, **fields), "other": other}
        write(project, monitors=monitors)
        return project.api.plan(offline=True)

    table = project.specs.parent / "lake" / "b"
    with pytest.raises(SpecError) as raised:
        plan(f"{table}/deep/metrics")
    (problem,) = raised.value.problems
    assert problem.field == "monitors.a.output_schema_name"
    assert f"({table}/deep/metrics) is inside the {reader} ({table})" in problem.message
    assert plan(f"{table}_metrics").has_changes


def test_so_is_the_default_output_of_a_home_inside_a_table(project):
    write(project, monitors={"a": snapshot("a")})
    home = project.specs.parent / "lake" / "a" / "home"
    with Reconciler(specs=project.specs, home=home) as api, pytest.raises(SpecError) as raised:
        api.plan(offline=True)
    assert f"({home}/metrics/a) is inside the table_name of 'a'" in str(raised.value)


def test_a_baseline_that_comes_to_enclose_an_output_takes_the_blame(project):
    monitors = {"a": snapshot("a", output_schema_name="../out/a"), "b": snapshot("b")}
    applied(project, monitors=monitors)
    write(project, monitors=monitors | {"b": snapshot("b", baseline_table_name="../out")})
    with pytest.raises(SpecError, match=r"monitors\.b\.baseline_table_name: The output of 'a'"):
        project.api.plan(offline=True)


def test_postgres_requires_an_output(project, postgres_url):
    write(project, monitors=many(1))
    with again(project, state=postgres_url) as api, pytest.raises(SpecError) as raised:
        api.plan(offline=True)
    assert raised.value.problems[0].field == "monitors.m0.output_schema_name"


def test_applies_at_once_make_each_change_once(project_on_each_state):
    project = project_on_each_state
    write(project, defaults=OUT, monitors=many(3))

    def apply(_):
        with again(project) as api:
            return len(api.apply().changes)

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(apply, range(3))) == [0, 0, 3]
    assert len(project.api.audit()) == 3


def test_whoever_waits_in_vain_learns_who_holds_the_lock(project_on_each_state, monkeypatch):
    project = project_on_each_state
    write(project, defaults=OUT, monitors=many(1))
    monkeypatch.setattr(applying, "PATIENCE_SECONDS", 0)
    with applying.exclusively(project.api.acting_as("nightly")):
        assert project.api.plan(offline=True).has_changes
        with pytest.raises(ConflictError, match=r"Another apply is running: nightly, process \d"):
            project.api.apply()


def test_an_apply_that_fails_late_leaves_nothing(project_on_each_state, monkeypatch):
    project = project_on_each_state
    write(project, defaults=OUT, monitors=many(2))
    monkeypatch.setattr(resources, "replace_all", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        project.api.apply()
    assert (project.api.list(), project.api.audit()) == ([], [])


def test_the_audit_log_has_who_what_and_which_commit(project):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=project.specs, text=True).strip()

    write(project, monitors={"a": snapshot("a", owner="sales")})
    git("init", "--quiet")
    git("add", ".")
    git("commit", "--quiet", "-m", "Monitor a")
    again(project, actor="ci").apply()
    applied(project, monitors={"a": snapshot("a", owner="finance")})
    applied(project, monitors={})

    delete, update, create = project.api.audit("a")
    assert (create.actor, create.action) == ("ci", "create")
    assert create.git_commit == git("rev-parse", "HEAD")
    assert update.git_commit == f"{create.git_commit}-dirty"
    assert [update.details[side]["owner"] for side in ("old", "new")] == ["sales", "finance"]
    assert (delete.details["old"], delete.details["new"]) == (update.details["new"], None)


def test_a_plan_is_not_saved_where_it_would_be_read_as_a_spec(project):
    write(project, monitors={"a": snapshot("a")})
    spec = (project.specs / "all.json").read_text()
    for name in ("plan.json", "all.json"):
        with pytest.raises(ReconcilerError, match="would be read as a spec"):
            project.api.plan(offline=True, out=project.specs / name)
    assert (project.specs / "all.json").read_text() == spec
    project.api.plan(offline=True, out=project.specs / "a.plan")
    assert actions(project.api.apply(project.specs / "a.plan")) == {"a": "create"}
