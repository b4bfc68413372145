import re
from pathlib import Path

import pytest

from tests.corpus import EXPECTED
from tests.project import Project

REASONS = {
    "catalog_managed_0": "managed by a catalog",
    "checkpoints_vacuumed": r"\.parquet does not exist",
    "deltalog-invalid-protocol-version": "protocol",
    "deltalog-state-reconstruction-without-metadata": "No table metadata",
    "deltalog-state-reconstruction-without-protocol": "No protocol",
    "simple_table_features": "features",
    "table-with-geo": "geometry",
    "versions-not-contiguous": "gap",
}


@pytest.fixture(scope="module")
def refreshed(corpus, tmp_path_factory):
    """One run over every table, so the unreadable ones are shown not to stop the others."""
    project = Project(tmp_path_factory.mktemp("project"))
    tables = {name: corpus / "unreadable" / name for name in EXPECTED["unreadable"]}
    tables |= {name: corpus / name for name in EXPECTED["tables"]}
    # The tables arrive after the apply, which would otherwise object to the unreadable ones.
    for name in tables:
        project.declare(monitor_of(name), snapshot={})
    project.api.apply()
    project.lake.mkdir()
    for name, table in tables.items():
        (project.lake / monitor_of(name)).symlink_to(table)
    return project, {refresh.monitor: refresh for refresh in project.api.refresh(all=True)}


def monitor_of(table):
    return "t_" + re.sub(r"\W", "_", table).lower()


def test_every_readable_table_gives_its_figures(refreshed, subtests):
    project, refreshes = refreshed
    for table, expected in EXPECTED["tables"].items():
        with subtests.test(table):
            refresh = refreshes[monitor_of(table)]
            assert refresh.state == "SUCCESS", refresh.message
            rows = {row["column_name"]: row for row in project.profile(monitor_of(table))}
            assert rows[":table"]["count"] == refresh.rows_read == expected["rows"]
            for column, figures in expected["columns"].items():
                found = {name: rows[column][name] for name in figures}
                assert found == pytest.approx(figures, rel=1e-9), column


def test_every_unreadable_table_fails_with_its_reason(refreshed):
    project, refreshes = refreshed
    assert REASONS.keys() == EXPECTED["unreadable"].keys()
    for table, reason in REASONS.items():
        name = monitor_of(table)
        assert refreshes[name].state == "FAILED"
        assert re.search(f"{name}.*{reason}", refreshes[name].message)
        assert not Path(project.api.show(name).profile_metrics_table_name).exists()
