import pickle

import numpy as np
import pyarrow as pa
import pytest
from deltalake import write_deltalake

from reconciler.lake.errors import (
    MissingFileError,
    StorageError,
    TableNotFoundError,
    UnreadableTableError,
)
from reconciler.lake.location import Location
from reconciler.lake.probe import Probe
from reconciler.lake.snapshot import open_snapshot
from reconciler.lake.storage import Storage
from tests.delta_log import add, column, commit, delete_in_place, metadata, protocol
from tests.s3 import SECRET


def upload(folder, s3):
    location = Location(f"{s3.uri}/{folder.name}", s3.options)
    for file in folder.rglob("*.*"):
        Storage(location).write(str(file.relative_to(folder)), file.read_bytes())
    return location


def read(location, columns, **options):
    snapshot = open_snapshot(location)
    return pa.Table.from_batches(snapshot.reader().read(snapshot.files(), columns, **options))


@pytest.fixture(params=["disk", "s3"])
def storage(request, tmp_path):
    if request.param == "disk":
        return Storage(Location(str(tmp_path / "new folder")))
    bucket = request.getfixturevalue("s3")
    return Storage(Location(f"{bucket.uri}/new folder", bucket.options))


def test_every_store_behaves_alike(storage):
    odd = "x%20=é.bin"
    assert storage.list() == []

    storage.write(odd, b"old")
    storage.write(odd, pa.py_buffer(b"hello"))
    storage.write("empty", b"")
    storage.write("deeper/file", b"1")

    assert [(name, size) for name, size, _ in storage.list()] == [("empty", 0), (odd, 5)]
    assert [bytes(data) for data in storage.read_each([odd, "empty"])] == [b"hello", b""]
    assert bytes(storage.read(odd, 1, 3)) == b"ell"
    assert storage.stat(odd).size == 5

    storage.delete([odd, "never there"])

    assert storage.stat(odd) is None
    with pytest.raises(MissingFileError, match="new folder"):
        storage.read(odd)


def test_only_the_wanted_columns_of_a_large_file_are_fetched(s3, tmp_path):
    rng = np.random.default_rng(0)
    data = pa.table({name: rng.random(300_000) for name in "abcdef"})
    schema = metadata(*(column(name, "double") for name in data.column_names))
    commit(tmp_path, protocol(), schema, add(tmp_path, data, use_dictionary=False))
    location = upload(tmp_path, s3)
    s3.requests()

    assert read(location, ["e", "b"]) == data.select(["e", "b"])

    fetched = [size for _, path, size in s3.requests() if path.endswith(".parquet") and size]
    assert len(fetched) == 3
    assert sum(fetched) < data.nbytes * 0.4
    assert read(location, data.column_names, batch_bytes=1 << 20) == data


def test_a_row_group_too_large_to_hold_is_streamed_and_may_vanish_meanwhile(s3, tmp_path):
    count = 9_000_000
    values = {"n": np.arange(count) % 16}
    packed = {"use_dictionary": False, "column_encoding": "DELTA_BINARY_PACKED"}
    action = add(tmp_path, values, row_group_size=count, compression="none", **packed)
    commit(tmp_path, protocol(), metadata(column("n", "long")), action)
    location = upload(tmp_path, s3)
    snapshot = open_snapshot(location)
    assert np.array_equal(read(location, ["n"])["n"], values["n"])

    batches = snapshot.reader().read(snapshot.files() * 2, ["n"])
    next(batches)
    Storage(location).delete([action["add"]["path"]])

    with pytest.raises(MissingFileError):
        list(batches)


def test_small_files_take_one_request_each_and_are_fetched_ahead(s3, tmp_path):
    files = [add(tmp_path, {"id": [number]}) for number in range(40)]
    commit(tmp_path, protocol(), metadata(column("id", "long")), *files)
    snapshot = open_snapshot(upload(tmp_path, s3))
    reader, files = pickle.loads(pickle.dumps((snapshot.reader(), snapshot.files())))
    s3.delay(0.05)
    s3.requests(), s3.most_at_once()

    ids = [batch["id"][0].as_py() for batch in reader.read(files, ["id"])]

    assert sorted(ids) == list(range(40))
    assert len(s3.requests()) == 40
    assert s3.most_at_once() > 1


def test_deletion_vectors_odd_partitions_and_clones(s3, tmp_path):
    rows = pa.table({"id": [1, 2, 3], "p": ["a b%/c"] * 3})
    write_deltalake(tmp_path / "table", rows, partition_by="p")
    delete_in_place(tmp_path / "table", lambda _: [1])
    action = add(tmp_path / "source", {"id": [7]})
    action["add"]["path"] = f"{upload(tmp_path / 'source', s3).uri}/{action['add']['path']}"
    commit(tmp_path / "clone", protocol(), metadata(column("id", "long")), action)

    assert read(upload(tmp_path / "table", s3), ["id", "p"]) == rows.take([0, 2])
    assert read(upload(tmp_path / "clone", s3), ["id"]).to_pydict() == {"id": [7]}
    assert read(Location(str(tmp_path / "clone"), s3.options), ["id"]).to_pydict() == {"id": [7]}


def test_a_remote_table_cannot_name_a_local_file(s3, tmp_path):
    action = add(tmp_path, {"id": [7]})
    action["add"]["path"] = (tmp_path / action["add"]["path"]).as_uri()
    commit(tmp_path, protocol(), metadata(column("id", "long")), action)

    with pytest.raises(UnreadableTableError, match="local file"):
        read(upload(tmp_path, s3), ["id"])


def test_a_busy_store_is_asked_again(s3):
    storage = Storage(Location(s3.uri, s3.options))
    s3.fail_next(2)
    storage.write("file", b"data")
    s3.fail_next(2)

    assert bytes(storage.read("file")) == b"data"


def test_a_refusal_is_not_taken_for_absence_and_shows_no_secret(s3):
    location = Location(f"{s3.uri}/table", s3.options)

    for attempt in (Storage(location).list, Probe(location).poll, lambda: open_snapshot(location)):
        s3.fail_next(5, status=403)
        with pytest.raises(StorageError, match="403") as refusal:
            attempt()
        assert "\x1b" not in str(refusal.value)

    signed = OSError(f"GET https://user:hunter2@host/file?sig=abc123&sv=1 with {SECRET}")
    for text in (repr(location), location.explain(signed)):
        assert not any(secret in text for secret in (SECRET, "hunter2", "abc123"))


def test_a_missing_bucket_is_named_as_the_cause(s3):
    location = Location("s3://no-such-bucket/orders", s3.options)

    with pytest.raises(TableNotFoundError, match="bucket"):
        open_snapshot(location)
    with pytest.raises(StorageError, match=r"Cannot write .*NoSuchBucket"):
        Storage(location).write("summary", b"1")


def test_an_idle_probe_reads_no_file(s3):
    location = Location(f"{s3.uri}/table", s3.options)
    probe = Probe(location)
    for version in range(2):
        write_deltalake(
            location.uri, pa.table({"n": [1]}), mode="append", storage_options=s3.options
        )
        assert probe.poll().version == version
    s3.requests()

    assert probe.poll().version == 1
    assert [method for method, _, _ in s3.requests()] == ["HEAD"] * 2
