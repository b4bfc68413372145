import shutil
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from deltalake import DeltaTable, write_deltalake

from reconciler.lake.errors import LogExpiredError, TableNotFoundError, UnreadableTableError
from reconciler.lake.location import Location
from reconciler.lake.probe import Probe
from reconciler.lake.reader import CHANGE_TYPE
from reconciler.lake.snapshot import open_snapshot
from tests.corpus import EXPECTED
from tests.delta_log import add, column, commit, expire_log, metadata, protocol


def snapshot_of(table, version=None):
    return open_snapshot(Location(str(table)), version)


def append(table, **columns):
    write_deltalake(table, pa.table(columns), mode="append")


@pytest.mark.parametrize("name", ["lake", "a lake #1 ü", "100%25"])
def test_any_folder_name_opens_as_a_path_and_as_a_uri(tmp_path, name):
    append(tmp_path / "written", id=[1])
    table = (tmp_path / "written").rename(tmp_path / name)

    for uri in (str(table), table.as_uri()):
        snapshot = open_snapshot(Location(uri))
        assert [len(batch) for batch in snapshot.reader().read(snapshot.files(), ["id"])] == [1]


def test_looking_for_a_table_creates_nothing(tmp_path):
    with pytest.raises(TableNotFoundError, match="absent"):
        snapshot_of(tmp_path / "absent")
    with pytest.raises(TableNotFoundError):
        snapshot_of(tmp_path)

    assert not list(tmp_path.iterdir())


def test_an_unknown_reader_feature_is_refused_by_name(tmp_path):
    commit(tmp_path, protocol("rowShuffling"), metadata(column("id", "long")))

    with pytest.raises(UnreadableTableError, match="rowShuffling"):
        snapshot_of(tmp_path)


def test_fields_carry_their_names_in_spark(tmp_path):
    append(tmp_path, n=[1], tags=[["a"]], s=[{"d": Decimal("1.50")}])

    names = [field.metadata[b"spark_type"] for field in snapshot_of(tmp_path).schema]

    assert names == [b"bigint", b"array<string>", b"struct<d:decimal(3,2)>"]


def test_bounds_contain_values_that_statistics_cut_or_round(tmp_path):
    values = {
        "at": [
            datetime(1969, 12, 31, 23, 59, 59, 500, UTC),
            datetime(2026, 1, 1, 0, 0, 0, 999, UTC),
        ],
        "text": ["a" * 100, "b" * 100],
        "s": [{"n": 3}, {"n": 4}],
        "exact": [Decimal("0.1234567890123456789012"), Decimal("0.2")],
    }
    append(tmp_path, **values)
    snapshot = snapshot_of(tmp_path)

    for name in ("at", "text"):
        (low,), (high,) = (bound.to_pylist() for bound in snapshot.bounds([name]))
        assert low <= values[name][0] < values[name][1] <= high
    assert [bound.to_pylist() for bound in snapshot.bounds(["s", "n"])] == [[3], [4]]
    assert [bound.to_pylist() for bound in snapshot.bounds(["exact"])] == [[None], [None]]


def test_bounds_of_a_file_without_statistics_are_unknown(tmp_path):
    schema = metadata(column("id", "long"), column("p", "integer"), partition_by=["p"])
    commit(tmp_path, protocol(), schema, add(tmp_path, {"id": [1]}, partition={"p": "4"}))
    snapshot = snapshot_of(tmp_path)

    assert [bound.to_pylist() for bound in snapshot.bounds(["id"])] == [[None], [None]]
    assert [bound.to_pylist() for bound in snapshot.bounds(["p"])] == [[4], [4]]
    assert snapshot.files()[0].rows is None


def test_a_compaction_changes_no_data(tmp_path):
    append(tmp_path, id=[1])
    append(tmp_path, id=[2])
    DeltaTable(tmp_path).optimize.compact()
    DeltaTable(tmp_path).delete("id = 1")

    commits = list(snapshot_of(tmp_path).commits(after=0))

    assert [(c.version, c.operation, c.changes_data, len(c.removed)) for c in commits] == [
        (1, "WRITE", True, 0),
        (2, "OPTIMIZE", False, 2),
        (3, "DELETE", True, 1),
    ]


def test_change_files_tell_how_each_row_changed(tmp_path):
    rows = pa.table({"id": [1, 2], "p": ["a", "a"]})
    feed = {"delta.enableChangeDataFeed": "true"}
    write_deltalake(tmp_path, rows, partition_by="p", configuration=feed)
    DeltaTable(tmp_path).update({"id": "5"}, predicate="id = 2")
    snapshot = snapshot_of(tmp_path)

    (update,) = snapshot.commits(after=0)
    changes = snapshot.reader().read(update.change_files, ["id", "p", CHANGE_TYPE])

    assert sorted(tuple(row.values()) for batch in changes for row in batch.to_pylist()) == [
        (2, "a", "update_preimage"),
        (5, "a", "update_postimage"),
    ]


def test_an_expired_log_is_told_from_a_missing_table(tmp_path):
    for number in range(3):
        append(tmp_path, id=[number])
    expire_log(tmp_path)

    assert snapshot_of(tmp_path).earliest_commit() == 2
    with pytest.raises(LogExpiredError):
        list(snapshot_of(tmp_path).commits(after=0))
    with pytest.raises(LogExpiredError):
        snapshot_of(tmp_path, version=0)


def test_the_version_at_an_instant(tmp_path):
    commit(
        tmp_path, {"commitInfo": {"timestamp": 10_000}}, protocol(), metadata(column("n", "long"))
    )
    for second in (20, 30):
        commit(tmp_path, {"commitInfo": {"timestamp": second * 1000}})
    snapshot = snapshot_of(tmp_path)

    found = [snapshot.version_at(datetime.fromtimestamp(second, UTC)) for second in (9, 10, 29, 99)]

    assert found == [None, 0, 1, 2]


def test_the_probe_sees_commits_a_dropped_table_and_a_new_one(tmp_path):
    table = tmp_path / "table"
    probe = Probe(Location(str(table)))
    assert probe.poll() is None

    append(table, id=[1])
    first = probe.poll()
    assert first == probe.poll() == Probe(Location(str(table))).poll()

    shutil.rmtree(table)
    append(table, another_column=[1])
    assert probe.poll().version == first.version == 0
    assert probe.poll() != first

    append(table, another_column=[2])
    append(table, another_column=[3])
    assert probe.poll().version == 2

    append(table, another_column=[4])
    append(table, another_column=[5])
    expire_log(table)
    assert probe.poll().version == 4

    shutil.rmtree(table)
    assert probe.poll() is None


def test_commits_and_bounds_agree_with_the_files_of_real_tables(corpus):
    replayed = 0
    for name in EXPECTED["tables"]:
        snapshot = snapshot_of(corpus / name)
        files = snapshot.files()
        assert [file.key for file in files] == snapshot.keys.to_pylist(), name
        for field in snapshot.schema:
            if not pa.types.is_nested(field.type):
                assert_within_bounds(snapshot, files, field.name)
        if snapshot.earliest_commit() == 0:
            live = {}
            for change in snapshot.commits(after=-1):
                live = {file: text for file, text in live.items() if file not in change.removed}
                live |= {file: partition_text(file) for file in change.added}
            assert live == {file: partition_text(file) for file in files}, name
            replayed += 1
    assert replayed > 50


def partition_text(file):
    return {name: str(value) for name, value in file.partition.items()}


def assert_within_bounds(snapshot, files, name):
    reader = snapshot.reader()
    for file, low, high in zip(files, *snapshot.bounds([name]), strict=True):
        for batch in reader.read([file], [name]) if low.is_valid and high.is_valid else ():
            outside = pc.or_(pc.less(batch[name], low), pc.greater(batch[name], high))
            assert not pc.any(outside).as_py(), (snapshot.location, name)
