import json
import os
import time
from datetime import UTC, datetime

import duckdb
import polars
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.lake.errors import ForeignTableError, MissingFileError
from reconciler.lake.location import Location
from reconciler.lake.output import OutputTable
from reconciler.lake.selection import Cutoff, Replace, WindowRange
from reconciler.lake.staging import StagedFile
from reconciler.lake.storage import Storage
from tests.delta_log import delete_in_place
from tests.project import read_delta

INSTANT = pa.timestamp("us", "UTC")
WINDOW = pa.struct([("start", INSTANT), ("end", INSTANT)])
HOUR = 3_600_000_000


def hourly(hours, granularity="1 hour", **columns):
    windows = [None if h is None else {"start": h * HOUR, "end": (h + 1) * HOUR} for h in hours]
    return pa.table(
        {
            "window": pa.array(windows, WINDOW),
            "granularity": pa.array([granularity] * len(hours), pa.string()),
            "hour": pa.array(hours, pa.int64()),
            **{name: [value] * len(hours) for name, value in columns.items()},
        }
    )


def replacing(*hours, granularity="1 hour"):
    return Replace([WindowRange(granularity, hour * HOUR, hour * HOUR) for hour in hours])


class Output(OutputTable):
    def __init__(self, place, options=None):
        super().__init__(Location(str(place), options or {}), "profile")

    def put(self, rows, *replace):
        self.publish((self.published() or 0) + 1, rows.schema, [self.stage(rows)], *replace)

    def rows(self, *columns):
        rows = read_delta(self.location.uri, self.location.options)
        return sorted((tuple(row[name] for name in columns) for row in rows), key=str)

    def files(self):
        return set(self.open().keys.to_pylist())


@pytest.fixture
def output(tmp_path):
    return Output(tmp_path)


def test_staged_rows_appear_once_however_often_they_are_published(output):
    rows = hourly([1, 2])
    staged = StagedFile.from_json(json.loads(json.dumps(output.stage(rows).to_json())))
    assert output.published() is None
    assert output.read(["hour"]).num_rows == 0

    for sequence in (4, 4, 3):
        output.publish(sequence, rows.schema, [staged])

    assert output.published() == 4
    assert output.rows("hour") == [(1,), (2,)]


def test_an_empty_publication_makes_a_table_and_counts(output):
    for sequence in (0, 1):
        output.publish(sequence, hourly([]).schema, [])
        assert output.published() == sequence

    assert output.rows("hour") == []


def test_only_files_that_hold_replaced_rows_are_touched(output):
    for rows in (hourly([1, 9]), hourly([20]), hourly([5], "1 day")):
        output.put(rows)
    bystanders = output.files()
    output.put(hourly([4, 5]))
    output.put(hourly([6]))

    output.put(hourly([5]), replacing(5, 6))

    assert bystanders < output.files()
    assert len(output.files() - bystanders) == 2
    assert [hour for (hour,) in output.rows("hour")] == [1, 20, 4, 5, 5, 9]


granularities = st.sampled_from(["1 hour", "1 day", None])
hours = st.integers(-3, 6)
publications = st.tuples(
    st.lists(st.none() | hours, max_size=4),
    granularities,
    st.lists(st.tuples(granularities, hours, st.integers(0, 4)), max_size=3),
    st.booleans(),
)


@settings(max_examples=12)
@given(st.lists(publications, min_size=4, max_size=8))
def test_replacing_agrees_with_a_list_of_rows(tmp_path_factory, steps):
    output, expected = Output(tmp_path_factory.mktemp("output")), []

    for step, (new, granularity, spans, baseline) in enumerate(steps):
        ranges = [WindowRange(name, first * HOUR, (first + n) * HOUR) for name, first, n in spans]
        replace = Replace.from_json(json.loads(json.dumps(Replace(ranges, baseline).to_json())))
        output.put(
            hourly(new, granularity).append_column("step", pa.repeat(step, len(new))), replace
        )

        doomed = {(name, first + i) for name, first, n in spans for i in range(n + 1)}
        expected = [row for row in expected if row[:2] not in doomed]
        expected = [row for row in expected if row[1] is not None or not baseline]
        expected += [(granularity, hour, step) for hour in new]

    assert output.rows("granularity", "hour", "step") == sorted(expected, key=str)


def test_many_thousands_of_ranges(output):
    output.put(hourly(range(40_000)))

    output.put(hourly([]), replacing(*range(0, 40_000, 2)))

    assert output.read(["hour"])["hour"].to_pylist() == list(range(1, 40_000, 2))


def test_a_cutoff_drops_older_rows_to_the_microsecond(output):
    output.put(pa.table({"at": pa.array([1, 1500, 1501, None], INSTANT), "n": [1, 2, 3, 4]}))

    output.publish(2, output.open().schema, [], Replace(cutoff=Cutoff("at", 1501)))

    assert output.rows("n") == [(3,), (4,)]


def test_reading_filters_rows_and_opens_no_file_that_cannot_match(output, tmp_path):
    output.put(hourly([1, 2], name="a"))
    (old,) = output.files()
    output.put(pa.concat_tables([hourly([3, 4, 5], name="a"), hourly([4], name="b")]))
    (tmp_path / old).unlink()
    since = datetime(1970, 1, 1, 4, tzinfo=UTC)

    found = output.read(["hour", "unknown"], {"name": ["a"]}, {"window.start": (since, None)})

    assert found.to_pydict() == {"hour": [4, 5], "unknown": [None, None]}
    assert output.read(["hour"], equal={"granularity": "1 day"}).num_rows == 0


def test_a_preview_shows_what_a_publication_will_leave(output):
    for sequence, (rows, replace) in enumerate(
        [
            (hourly([1, 2, 3], value=1), Replace()),
            (hourly([3, 4], value=0.5), replacing(3)),
            (hourly([5], value=0.5), Replace(everything=True)),
        ]
    ):
        publication = (rows.schema, [output.stage(rows)], replace)
        query = (["hour", "value"], {"hour": [2, 3, 4, 5]})
        preview = output.preview(*publication, *query)

        output.publish(sequence, *publication)

        assert preview.num_rows
        assert preview.sort_by("hour") == output.read(*query).sort_by("hour")
    assert output.rows("hour") == [(5,)]


def test_a_column_comes_and_goes_with_the_rows_that_have_it(output):
    output.put(hourly([1]))
    output.put(hourly([2], extra=0.5))
    output.put(hourly([3]))
    assert output.rows("hour", "extra") == [(1, None), (2, 0.5), (3, None)]

    output.put(hourly([1, 2, 3]), replacing(1, 2, 3))

    assert output.open().schema.names == ["window", "granularity", "hour"]


def test_a_new_type_converts_old_values_or_sets_them_aside(output):
    output.put(hourly([1, 2], widened=3, narrowed=2.5, renamed="x"))

    new = hourly([2], widened=0.5, narrowed=7, Renamed="y", local=datetime(2026, 1, 1))
    output.put(new, replacing(2))

    assert output.rows("hour", "widened", "narrowed", "narrowed_before_2", "Renamed") == [
        (1, 3.0, None, 2.5, "x"),
        (2, 0.5, 7, None, "y"),
    ]


def test_a_table_without_our_stamp_is_left_alone(output, tmp_path):
    write_deltalake(tmp_path, hourly([1]))

    with pytest.raises(ForeignTableError, match="output_prefix"):
        output.publish(1, hourly([]).schema, [], replacing(1))

    assert DeltaTable(tmp_path).version() == 0


def test_a_table_of_a_newer_release_is_refused(output, tmp_path):
    output.put(hourly([1]))
    newer = {"reconciler.format": "2"}
    DeltaTable(tmp_path).alter.set_table_properties(newer, raise_if_not_exists=False)

    with pytest.raises(ForeignTableError, match="newer release"):
        output.published()


def test_a_staged_file_that_is_gone_is_never_committed(output, tmp_path):
    output.put(hourly([1]))
    staged = output.stage(hourly([1]))
    (tmp_path / staged.name).unlink()

    with pytest.raises(MissingFileError):
        output.publish(2, hourly([]).schema, [staged], replacing(1))

    assert output.rows("hour") == [(1,)]


def test_a_user_may_optimize_vacuum_and_delete(output, tmp_path):
    for hour in range(4):
        output.put(hourly([hour], value=0))
    DeltaTable(tmp_path).optimize.compact()
    DeltaTable(tmp_path).vacuum(0, dry_run=False, enforce_retention_duration=False)
    output.put(hourly([1], value=1), replacing(1))
    delete_in_place(tmp_path, lambda rows: [i for i, h in enumerate(rows["hour"]) if not h.as_py()])

    output.put(hourly([2], value=2), replacing(2))

    assert output.rows("hour", "value") == [(1, 1), (2, 2), (3, 0)]
    assert output.published() == 6


def test_an_optimize_that_lands_during_a_publication_duplicates_nothing(output, tmp_path):
    class Overtaken(Output):
        def open(self):
            table = super().open()
            DeltaTable(tmp_path).optimize.compact()
            return table

    output.put(hourly([1], value=0))
    output.put(hourly([2], value=0))
    rows = hourly([2], value=1)

    Overtaken(tmp_path).publish(3, rows.schema, [output.stage(rows)], replacing(2))

    assert output.rows("hour", "value") == [(1, 0), (2, 1)]


def test_nothing_grows_with_the_number_of_publications(output, tmp_path):
    abandoned = tmp_path / output.stage(hourly([0])).name
    stranger = tmp_path / "notes.parquet"
    stranger.touch()
    most_files = most_log_files = 0

    for hour in range(90):
        readable = output.files() if hour else ()
        output.put(hourly([hour, hour + 1]), replacing(hour))
        assert all((tmp_path / name).exists() for name in readable)
        most_files = max(most_files, len(list(tmp_path.iterdir())))
        most_log_files = max(most_log_files, len(list((tmp_path / "_delta_log").iterdir())))

    assert sorted(output.rows("hour")) == [(hour,) for hour in range(91)]
    assert len(output.files()) <= 10
    assert most_files <= 60
    assert most_log_files <= 35
    assert stranger.exists()
    assert not abandoned.exists()


def test_a_rarely_written_table_is_tidied_by_age_and_keeps_what_is_staged_for_later(
    output, tmp_path
):
    output.put(hourly([1]))
    (replaced,) = output.files()
    output.put(hourly([1]), replacing(1))
    for file in (tmp_path / "_delta_log").iterdir():
        os.utime(file, (time.time() - 86_400,) * 2)
    now, later = output.stage(hourly([2])), output.stage(hourly([3]))

    output.publish(3, hourly([]).schema, [now])
    output.publish(4, hourly([]).schema, [later])

    assert not (tmp_path / replaced).exists()
    assert output.rows("hour") == [(1,), (2,), (3,)]


def test_other_engines_read_it_and_prune_by_our_statistics(output, tmp_path):
    for hour in range(12):
        output.put(hourly([hour], quantiles=[0.5, float("inf")], items=[{"item": "a", "count": 1}]))
    files = DeltaTable(tmp_path).file_uris()

    by_polars = polars.scan_delta(str(tmp_path)).filter(polars.col("granularity") == "1 hour")
    by_duckdb = duckdb.read_parquet(files).aggregate("count(*), max(quantiles[2])").fetchall()
    late = DeltaTable(tmp_path).scan(predicate="\"window\"['start'] >= '1970-01-01T11:00:00Z'")

    assert sorted(by_polars.collect()["hour"]) == list(range(12))
    assert by_duckdb == [(12, float("inf"))]
    assert pa.table(late)["hour"].to_pylist() == [11]
    assert tuple(DeltaTable(tmp_path).protocol())[:2] == (1, 2)


def test_the_same_upkeep_on_an_object_store(s3):
    output = Output(f"{s3.uri}/metrics", s3.options)

    for value in range(22):
        output.put(hourly([value % 2], value=value), replacing(value % 2))

    assert output.rows("hour", "value") == [(0, 20), (1, 21)]
    assert output.open().earliest_commit() > 0
    assert len(Storage(output.location).list()) < 16
