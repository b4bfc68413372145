"""A project with a catalog, and clients for its server."""

import json
from datetime import UTC, datetime, timedelta

from fastapi.testclient import TestClient

from reconciler.server.application import create_app
from reconciler.server.health import Health

ADMIN_TOKEN = "dummy-admin-token"
MIDNIGHT = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def rows(count=12):
    """One a quarter of a day, ending yesterday. One id is null."""
    return {
        "id": [None, *range(1, count)],
        "at": [MIDNIGHT - timedelta(hours=6 * (n + 1)) for n in range(count)],
        "region": [("EU", "US")[n % 2] for n in range(count)],
        "amount": [float(n) for n in range(count)],
        "model": ["v1"] * count,
        "predicted": [n % 2 for n in range(count)],
        "actual": [int(n % 4 == 1) for n in range(count)],
    }


def declare_catalog(project):
    declared = {"catalogs": {"main": {"location": str(project.lake)}}}
    (project.specs / "catalogs.json").write_text(json.dumps(declared))


def new_table(project, name):
    project.write(f"sales/{name}", rows())
    return f"main.sales.{name}"


class Site:
    """The daemon's HTTP application, in this process and with no daemon behind it."""

    def __init__(self, project):
        self.project, self.api = project, project.api
        declare_catalog(project)
        self.api.apply()
        self.app = create_app(self.api, Health(), ADMIN_TOKEN)
        self.admin = self.client(ADMIN_TOKEN)

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return TestClient(self.app, headers=headers, follow_redirects=False)

    def holder_of(self, name, role="viewer", **limits):
        return self.client(self.api.create_token(name, role, **limits).token)

    def monitor(self, name, **fields):
        """One from a spec file, on a new table."""
        self.project.monitor(name, table_name=new_table(self.project, name), **fields)


def every_page(client, path, **parameters):
    pages, token = [], ""
    while token is not None:
        answer = client.get(path, params={**parameters, "page_token": token})
        assert answer.status_code == 200, answer.text
        pages.append(answer.json()["items"])
        token = answer.json()["next_page_token"]
    return pages


def refusal(answer):
    return answer.status_code, answer.json()["message"]
