"""Monitors that the HTTP API manages, beside those of the spec files."""

import pytest

from reconciler import ReconcilerError
from reconciler.app import managed
from reconciler.model.errors import NotFoundError
from reconciler.model.monitor import MonitorSpec
from reconciler.model.problems import SpecError
from tests.plans.specs import actions, api_spec, applied, snapshot, stored


def test_create_update_and_delete_are_audited(project_on_each_state):
    api = project_on_each_state.api.acting_as("token ci")
    created = managed.create(api, "main.s.t", api_spec("t", output_schema_name="../out"))
    assert (created.managed_by, created.monitor_version, created.source_file) == ("api", 0, None)

    def edit(**fields):
        return managed.update(api, "main.s.t", lambda spec: spec.model_copy(update=fields))

    assert edit(owner="me").monitor_version == 0
    assert edit(slicing_exprs=("region",)).monitor_version == 1
    managed.delete(api, "main.s.t")
    assert [(entry.actor, entry.action) for entry in api.audit()] == [
        ("token ci", action) for action in ("delete", "replace", "update", "create")
    ]
    with pytest.raises(NotFoundError):
        managed.delete(api, "main.s.t")


def test_each_manager_leaves_the_others_monitors_alone(project):
    applied(project, monitors={"a": snapshot("a")})
    managed.create(project.api, "b", api_spec("b"))
    assert not project.api.plan().has_changes
    with pytest.raises(managed.ManagedBySpecsError, match=r"all\.json"):
        managed.delete(project.api, "a")
    with pytest.raises(managed.ManagedBySpecsError):
        managed.update(project.api, "a", lambda spec: spec)
    with pytest.raises(managed.AlreadyExistsError, match="already exists"):
        managed.create(project.api, "a", api_spec("z"))
    with pytest.raises(SpecError, match=r"'a' \(all\.json\) is on the same table"):
        managed.create(project.api, "c", api_spec("a"))
    assert actions(applied(project, monitors={})) == {"a": "delete"}
    assert list(stored(project)) == ["b"]


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("../a", {}, "cannot be a name"),
        ("a", {"slicing_exprs": ["idd"]}, "Did you mean 'id'"),
        ("a", {"table_name": "main.s.t"}, "no catalog 'main'"),
        ("a", {"notifications": {"on_failure": {"channels": ["x"]}}}, "no channel 'x'"),
        ("a", {"moved_from": "b"}, "only in spec files"),
    ],
)
def test_a_bad_monitor_is_refused(project, name, fields, message):
    project.write("t", {"id": [1]})
    with pytest.raises(ReconcilerError, match=message):
        managed.create(project.api, name, api_spec("t", **fields))
    assert stored(project) == {}


def test_a_spec_adopts_a_monitor_by_its_name_or_by_a_move(project):
    ids = [managed.create(project.api, name, api_spec(name)).id for name in "ab"]
    with pytest.raises(SpecError, match="add 'moved_from: b'"):
        applied(project, monitors={"c": snapshot("b")})
    with pytest.raises(SpecError, match="on another table"):
        applied(project, monitors={"a": snapshot("z")})

    plan = applied(project, monitors={"a": snapshot("a"), "c": snapshot("b", moved_from="b")})
    assert actions(plan) == {"a": "update", "c": "move"}
    assert all("adopt" in change.reason for change in plan.changes)
    assert [(it.id, it.managed_by) for it in stored(project).values()] == [
        (monitor_id, "specs") for monitor_id in ids
    ]


def test_catalogs_and_channels_answer_to_api_monitors_too(project):
    channels = {"oncall": {"url": "${env:URL}"}}
    applied(project, catalogs={"main": {"location": "../a"}}, channels=channels)
    spec = {
        "table_name": "main.s.t",
        "snapshot": {},
        "notifications": {"on_failure": {"channels": ["oncall"]}},
    }
    managed.create(project.api, "t", MonitorSpec.model_validate(spec))

    with pytest.raises(SpecError, match=r"monitors\.t\.table_name: There is no catalog 'main'"):
        applied(project, channels=channels)
    with pytest.raises(SpecError, match="Channel 'oncall' cannot be deleted: monitor 't'"):
        applied(project, catalogs={"main": {"location": "../a"}})
    plan = applied(project, catalogs={"main": {"location": "../b"}}, channels=channels)
    assert actions(plan) == {"main": "update", "t": "replace"}
    assert stored(project)["t"].managed_by == "api"
