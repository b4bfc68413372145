import pickle
import struct
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyroaring import BitMap64

from reconciler.lake.errors import MissingFileError, UnreadableTableError
from reconciler.lake.location import Location
from reconciler.lake.snapshot import open_snapshot
from tests.delta_log import (
    add,
    column,
    commit,
    delete_in_place,
    framed,
    metadata,
    protocol,
    struct_of,
    z85,
)


def batches(table, columns=None, **options):
    snapshot = open_snapshot(Location(str(table)))
    names = snapshot.schema.names if columns is None else columns
    return list(snapshot.reader().read(snapshot.files(), names, **options))


def rows(table, columns=None):
    read = pa.Table.from_batches(batches(table, columns))
    read.validate(full=True)
    return read.to_pylist()


def array_of(element):
    return {"type": "array", "elementType": element, "containsNull": True}


def map_of(key, value):
    return {"type": "map", "keyType": key, "valueType": value, "valueContainsNull": True}


@pytest.mark.parametrize("count", [3, 5000])
@pytest.mark.parametrize("batch_bytes", [1 << 12, 1 << 25])
def test_columns_come_in_the_order_asked(tmp_path, count, batch_bytes):
    data = {"a": range(count), "s": [{"x": 1, "y": "z"}] * count, "p": ["k"] * count}
    write_deltalake(tmp_path, pa.table({**data, "s.x": [2.5] * count}), partition_by="p")

    read = pa.Table.from_batches(batches(tmp_path, ["s.x", "p", "s", "a"], batch_bytes=batch_bytes))

    assert read.column_names == ["s.x", "p", "s", "a"]
    assert read.to_pylist()[-1] == {"s.x": 2.5, "p": "k", "s": {"x": 1, "y": "z"}, "a": count - 1}


@pytest.mark.parametrize("columns", [["id"], [], ["added_later"]])
def test_deleted_rows_are_gone_from_every_part_and_batch(tmp_path, columns):
    schema = metadata(column("id", "long"), column("added_later", "string"))
    commit(tmp_path, protocol(), schema, add(tmp_path, {"id": range(20_000)}, row_group_size=3000))
    delete_in_place(tmp_path, lambda _: range(0, 20_000, 7))
    delete_in_place(tmp_path, lambda _: range(5000, 10_000))
    live = [row["id"] for row in pa.table(DeltaTable(tmp_path).scan()).to_pylist()]
    snapshot = open_snapshot(Location(str(tmp_path)))
    reader, (file,) = pickle.loads(pickle.dumps((snapshot.reader(), snapshot.files())))

    parts = reader.split(file, file.size // 3)
    read = [batch for part in parts for batch in reader.read([part], columns, batch_bytes=8000)]

    assert len(parts) >= 3
    assert sum(map(len, read)) == file.rows == len(live) < 13_000
    if columns == ["id"]:
        assert pa.Table.from_batches(read)["id"].to_pylist() == sorted(live)


@pytest.mark.parametrize("storage_type", ["i", "p"])
def test_a_deletion_vector_may_be_inline_or_anywhere(tmp_path, storage_type):
    bitmap = struct.pack("<I", 1681511377) + BitMap64([1, 3]).serialize()
    vector = {"storageType": storage_type, "sizeInBytes": len(bitmap), "cardinality": 2}
    if storage_type == "i":
        vector["pathOrInlineDv"] = z85(bitmap)
    else:
        (file := tmp_path / "else where.bin").write_bytes(framed(bitmap))
        vector |= {"pathOrInlineDv": file.as_uri(), "offset": 1}
    action = add(tmp_path, {"a": range(5)})
    action["add"]["deletionVector"] = vector
    commit(tmp_path, protocol("deletionVectors"), metadata(column("a", "long")), action)
    table = open_snapshot(Location(str(tmp_path)))

    (batch,) = table.reader().read(table.files(), ["a"])

    assert batch["a"].to_pylist() == [0, 2, 4]


def test_a_damaged_deletion_vector_is_refused(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": range(10)}))
    delete_in_place(tmp_path, lambda _: [3])
    (vector,) = tmp_path.glob("deletion_vector_*")
    stored = bytearray(vector.read_bytes())
    stored[-6] ^= 1
    vector.write_bytes(stored)

    with pytest.raises(UnreadableTableError, match="checksum"):
        rows(tmp_path)


@pytest.mark.parametrize(
    "values",
    [
        pa.array(np.arange(200_000)),
        pa.array([f"{number:040}" for number in range(50_000)]),
        pa.array(["long and repeated " * 50, "other"] * 10_000),
        pa.array([[1.0] * 100] * 5000),
    ],
    ids=["numbers", "unique strings", "repeated strings", "lists"],
)
def test_one_huge_row_group_comes_in_bounded_batches(tmp_path, values):
    write_deltalake(tmp_path, pa.table({"value": values}))

    read = batches(tmp_path, batch_bytes=200_000)

    assert max(batch.nbytes for batch in read) <= 220_000
    assert pa.Table.from_batches(read)["value"].combine_chunks() == values


@pytest.mark.parametrize("written_as", [pa.string(), pa.large_string(), pa.string_view()])
def test_only_repetitive_strings_come_as_dictionaries(tmp_path, written_as):
    count = 30_000
    data = {
        "repeated": ["north", "south", None] * (count // 3),
        "unique": [f"request-{number}" for number in range(count)],
        "sparse": [None if number % 20 else f"note-{number}" for number in range(count)],
    }
    stored = {name: pa.array(values, written_as) for name, values in data.items()}
    schema = metadata(*(column(name, "string") for name in data))
    commit(tmp_path, protocol(), schema, add(tmp_path, stored))
    delete_in_place(tmp_path, lambda _: [0])
    data = {name: values[1:] for name, values in data.items()}

    (encoded,), (plain,) = batches(tmp_path, dictionary=True), batches(tmp_path)

    assert encoded.schema.types == [pa.dictionary(pa.int32(), pa.string()), *[pa.string()] * 2]
    assert plain.schema.types == [pa.string()] * 3
    assert encoded.to_pydict() == plain.to_pydict() == data


@pytest.mark.parametrize("row_group_size", [2500, 10_000])
@pytest.mark.parametrize("batch_bytes", [1 << 16, 1 << 25])
def test_map_keys_may_come_as_a_dictionary_on_request(tmp_path, row_group_size, batch_bytes):
    scores = [[("cat", 0.25), ("dog", 0.75)], None] * 2500
    stored = {"scores": pa.array(scores, pa.map_(pa.string(), pa.float64()))}
    schema = metadata(column("scores", map_of("string", "double")))
    commit(tmp_path, protocol(), schema, add(tmp_path, stored, row_group_size=row_group_size))
    snapshot = open_snapshot(Location(str(tmp_path)))
    reader, (file,) = snapshot.reader(), snapshot.files()

    read = reader.read_parts(reader.split(file, 1 << 30), ["scores"], batch_bytes, True, ["scores"])
    maps = pa.chunked_array(batch["scores"] for _, batch in read)

    assert maps.to_pylist() == scores
    assert pa.types.is_dictionary(maps.type.key_type) or row_group_size < len(scores)
    assert batches(tmp_path, dictionary=True)[0]["scores"].type.key_type == pa.string()


def test_old_files_take_on_widened_types_at_any_depth(tmp_path):
    old = {
        "n": pa.array([7], pa.int32()),
        "money": pa.array([12], pa.int32()),
        "day": [date(2024, 2, 29)],
        "list": pa.array([[1, None]], pa.large_list(pa.int16())),
        "map": pa.array([[(1, 0.5)]], pa.map_(pa.int8(), pa.float32())),
        "at": pa.array([1_000_000_999], pa.timestamp("ns")),
    }
    schema = metadata(
        column("n", "long"),
        column("money", "decimal(12,2)"),
        column("day", "timestamp_ntz"),
        column("list", array_of("long")),
        column("map", map_of("integer", "double")),
        column("at", "timestamp"),
    )
    commit(tmp_path, protocol("typeWidening", "timestampNtz"), schema, add(tmp_path, old))

    assert rows(tmp_path) == [
        {
            "n": 7,
            "money": Decimal("12.00"),
            "day": datetime(2024, 2, 29),
            "list": [1, None],
            "map": [(1, 0.5)],
            "at": datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC),
        }
    ]


def test_swapped_names_inside_a_list_follow_the_mapping(tmp_path):
    point = struct_of(column("x", "long", "y", 2), column("y", "long", "x", 3))
    schema = metadata(column("points", array_of(point), "col-1", 1), mapping="name")
    stored = {"col-1": [[{"x": 1, "y": 2}, None], None, []]}
    commit(tmp_path, protocol("columnMapping"), schema, add(tmp_path, stored))

    assert [row["points"] for row in rows(tmp_path)] == [[{"x": 2, "y": 1}, None], None, []]


def test_a_column_dropped_and_added_again_is_empty_and_has_a_new_identity(tmp_path):
    kept = column("id", "long", "col-1", 1)
    first = metadata(kept, column("note", "string", "col-2", 2), mapping="name")
    commit(
        tmp_path, protocol("columnMapping"), first, add(tmp_path, {"col-1": [1], "col-2": ["a"]})
    )
    commit(tmp_path, metadata(kept, column("note", "string", "col-3", 3), mapping="name"))

    before, after = (open_snapshot(Location(str(tmp_path)), v).schema.field("note") for v in (0, 1))

    assert rows(tmp_path) == [{"id": 1, "note": None}]
    assert before.metadata[b"identity"] != after.metadata[b"identity"]


@pytest.mark.parametrize("prefix", ["file://", "file:", ""])
def test_a_shallow_clone_reads_its_source_files(tmp_path, prefix):
    action = add(tmp_path / "the source", {"id": [1, 2]})
    action["add"]["path"] = f"{prefix}{tmp_path}/the%20source/{action['add']['path']}"
    commit(tmp_path / "clone", protocol(), metadata(column("id", "long")), action)

    assert rows(tmp_path / "clone") == [{"id": 1}, {"id": 2}]


def test_a_shredded_variant_is_refused_only_when_it_is_read(tmp_path):
    shredded = {"id": [1], "v": [{"metadata": b"\1", "value": b"", "typed_value": 5}]}
    schema = metadata(column("id", "long"), column("v", "variant"))
    commit(tmp_path, protocol("variantType", "variantShredding"), schema, add(tmp_path, shredded))

    assert rows(tmp_path, ["id"]) == [{"id": 1}]
    with pytest.raises(UnreadableTableError, match="shredded"):
        rows(tmp_path)


def test_missing_cut_and_corrupt_files_are_named(tmp_path):
    values = {"id": np.random.default_rng(0).random(1000)}
    action = add(tmp_path, values, write_page_checksum=True)
    commit(tmp_path, protocol(), metadata(column("id", "double")), action)
    file = tmp_path / action["add"]["path"]
    whole = file.read_bytes()

    for damaged in (whole[:-20], b"", whole[:500] + b"\0" * 8 + whole[508:]):
        file.write_bytes(damaged)
        with pytest.raises(UnreadableTableError, match=file.name):
            rows(tmp_path)
    file.unlink()
    with pytest.raises(MissingFileError, match=file.name):
        rows(tmp_path)
