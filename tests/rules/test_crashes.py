"""A process that is killed before any of its writes loses no commit and repeats none."""

import shutil

import pytest

from tests.project import Project
from tests.refresh import killer
from tests.rules.orders import Orders, rule

POSITIVE = rule("invalid_count", "x", valid={"min": 0}, scope="new_rows", quarantine=True)


@pytest.fixture(scope="module")
def refresh():
    with killer.serving() as refresh:
        yield refresh


def outcome(orders):
    return (
        sorted((row["_source_version"], row["x"]) for row in orders.output("quarantine")),
        sorted((row["commit_version"], row["value"]) for row in orders.output("rule_results")),
        [result.table_version for result in orders.history("invalid_count_x") if result.needs_ack],
        orders.alerts(),
    )


@pytest.mark.parametrize("saves_each_commit", [False, True])
def test_killed_at_each_write(orders, refresh, tmp_path_factory, saves_each_commit):
    orders.write({"x": [1, -1]})
    orders.write({"x": [2, -2, -2]})
    orders.monitor(POSITIVE, starting_version=0)
    orders.project.api.close()
    expected = [(0, -1), (1, -2), (1, -2)], [(0, 1), (1, 2)], [0, 1], [("invalid_count_x", "")]

    def copy():
        other = Orders(Project(tmp_path_factory.mktemp("killed")))
        shutil.copytree(orders.project.home, other.project.home)
        return other

    writes = refresh(copy().project, slow=saves_each_commit)
    commits = [write for write in writes if write.startswith("create_write_transaction")]
    assert len(commits) == (4 if saves_each_commit else 2)
    for write in writes:
        killed = copy()
        refresh(killed.project, write, saves_each_commit)
        killed.refresh()
        assert outcome(killed) == expected, f"Killed before {write}"
        killed.project.api.close()
