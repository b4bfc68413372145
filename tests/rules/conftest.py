from datetime import UTC, datetime, timedelta

import pytest

from tests.rules.orders import Orders


@pytest.fixture
def orders(project):
    return Orders(project)


@pytest.fixture
def files_read(monkeypatch):
    """The data file and the columns of every read of the table `orders`."""
    from reconciler.lake.reader import TableReader

    reads, read_parts = [], TableReader.read_parts

    def watched(reader, parts, columns, *more, **options):
        if reader.location.address.endswith("/orders"):
            reads.extend((part.file.path, set(columns)) for part in parts)
        return read_parts(reader, parts, columns, *more, **options)

    monkeypatch.setattr(TableReader, "read_parts", watched)
    return reads


@pytest.fixture
def yesterday():
    return datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0) - timedelta(1)
