"""Tables from the Delta Lake project's test data, most of them written by Spark."""

import json
import tarfile
from pathlib import Path

import pytest

ARCHIVE = Path(__file__).resolve().parents[2] / "shared" / "delta-tables.tar.gz"


def _expected():
    if not ARCHIVE.exists():
        return {"tables": {}, "unreadable": {}}
    with tarfile.open(ARCHIVE) as archive:
        return json.load(archive.extractfile("delta-tables/expected.json"))


EXPECTED = _expected()


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    if not ARCHIVE.exists():
        pytest.skip(f"{ARCHIVE.name} is not at hand")
    folder = tmp_path_factory.mktemp("corpus")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder / "delta-tables"
