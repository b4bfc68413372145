"""Spec files for tests of plans, and short ways to read a plan."""

import json

from reconciler.app.drafting import read_stored
from reconciler.model.monitor import MonitorSpec

RULE = {"metric": "null_count", "column": "id"}
LOCKED_CATALOG = {
    "location": "s3://bucket",
    "storage_options": {
        "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "${env:NOT_SET_ANYWHERE}",
    },
}


def snapshot(table, **fields):
    return {"table_name": f"../lake/{table}", "snapshot": {}, **fields}


def api_spec(table, **fields):
    return MonitorSpec.model_validate(snapshot(table, **fields))


def write(project, file="all.json", **sections):
    (project.specs / file).write_text(json.dumps(sections, indent=1))


def applied(project, file="all.json", **sections):
    write(project, file, **sections)
    return project.api.apply(allow_mass_delete=True)


def actions(changes):
    return {change.name: str(change.action) for change in getattr(changes, "changes", changes)}


def fields(change):
    return {field.field: (field.old, field.new) for field in change.fields}


def messages(plan, severity):
    return "\n".join(str(problem) for problem in plan.problems if problem.severity == severity)


def stored(project):
    return read_stored(project.api).monitors
