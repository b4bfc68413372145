"""Rows sorted into cells by plain Python, and the metric tables checked against those cells."""

import json
from collections import defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime, time, timedelta
from functools import cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable

from tests.accuracy import oracle

STEPS = {"5 minutes": 300, "30 minutes": 1800, "1 hour": 3600}


class Key(NamedTuple):
    granularity: str | None = None
    start: datetime | None = None
    slice_key: str | None = None
    slice_value: str | None = None
    model: str | None = None


@cache
def window_of(instant, granularity, zone=UTC):
    """The start and the end, in UTC."""
    day = instant.astimezone(zone).date()
    if granularity == "1 month":
        first = day.replace(day=1)
        days = first, (first + timedelta(31)).replace(day=1)
    elif granularity == "1 year":
        days = day.replace(month=1, day=1), day.replace(day.year + 1, 1, 1)
    elif granularity == "1 week":
        days = day - timedelta(day.weekday()), day + timedelta(7 - day.weekday())
    else:
        days = day, day + timedelta(1)
    start, end = (datetime.combine(each, time(), zone).astimezone(UTC) for each in days)
    if granularity in STEPS:
        step = timedelta(seconds=STEPS[granularity])
        start += (instant - start) // step * step
        end = min(start + step, end)
    return start, end


class Cells:
    """`times`, `models` and each of `slices` have a value for each row. A baseline has no times."""

    def __init__(self, rows, times=None, granularities=(None,), slices=(), models=None, zone=UTC):
        self.table, self.zone, self.positions = rows, zone, defaultdict(list)
        nothing = [None] * len(rows)
        for granularity in granularities:
            starts = [window_of(t, granularity, zone)[0] for t in times] if granularity else nothing
            for slice_key, values in {None: nothing, **dict(slices)}.items():
                for ids in (models, ["*"] * len(rows)) if models else (nothing,):
                    groups = defaultdict(list)
                    for position, group in enumerate(zip(starts, values, ids, strict=True)):
                        groups[group].append(position)
                    for (start, value, model), positions in groups.items():
                        self.positions[Key(granularity, start, slice_key, value, model)] = positions
        self.rows = cache(lambda key: rows.take(self.positions[key]))
        self.sample = cache(lambda key, name: oracle.Sample(self.rows(key)[name].combine_chunks()))

    def filled(self, key):
        return [name for name in self.table.column_names if self.sample(key, name).count]

    def before(self, key):
        start, _ = window_of(key.start - timedelta(seconds=1), key.granularity, self.zone)
        return key._replace(start=start)

    def window(self, key):
        edges = key.start and window_of(key.start, key.granularity, self.zone)
        return edges and dict(zip(("start", "end"), edges, strict=True))

    def counterpart(self, key):
        """The cell of this baseline that a cell is compared with."""
        known = any(own.model == key.model for own in self.positions)
        return key._replace(granularity=None, start=None, model=key.model if known else "*")


class Output:
    """A metric table, read by delta-rs. `output[key, column]` is a row."""

    def __init__(self, location, model_id=None, drift_type=None):
        self.table = pa.table(DeltaTable(location).scan())
        starts = pc.struct_field(self.table["window"], "start").to_pylist()
        names = ("granularity", "slice_key", "slice_value", "column_name")
        granularities, *slices, columns = (self.table[name].to_pylist() for name in names)
        models = self.table[model_id].to_pylist() if model_id else [None] * len(starts)
        keys = map(Key, granularities, starts, *slices, models)
        kinds = self.table["drift_type"].to_pylist() if drift_type else [None] * len(starts)
        pairs = enumerate(zip(keys, columns, strict=True))
        self.index = {pair: n for n, pair in pairs if kinds[n] == drift_type}
        assert len(self.index) == kinds.count(drift_type), "A key has more than one row."
        self._row = cache(lambda n: self.table.slice(n, 1).to_pylist(maps_as_pydicts="strict")[0])

    def __getitem__(self, pair):
        return self._row(self.index[pair])


@contextmanager
def naming(*place):
    try:
        yield
    except AssertionError as error:
        error.add_note(f"at {place}")
        raise


def check_tables(project, name, cells, baseline=None, model_id=None, chosen=lambda key: True):
    """Every row must be there, and no other. Those of the `chosen` cells are checked in full."""
    info = project.api.show(name)
    profile = Output(info.profile_metrics_table_name, model_id)
    sides = [cells, baseline] if baseline else [cells]
    assert profile.index.keys() == {
        (key, column)
        for side in sides
        for key in side.positions
        for column in (":table", *side.table.column_names)
    }
    counts = profile.table["count"].to_pylist()
    for side in sides:
        for key, positions in side.positions.items():
            assert counts[profile.index[key, ":table"]] == len(positions), key
            if side is baseline or chosen(key):
                _check_profile(profile, side, key)
    comparisons = {"CONSECUTIVE": (cells, cells.before)}
    if baseline:
        comparisons["BASELINE"] = baseline, baseline.counterpart
    for drift_type, (base, find) in comparisons.items():
        drift = Output(info.drift_metrics_table_name, model_id, drift_type)
        pairs = {key: find(key) for key in cells.positions if find(key) in base.positions}
        shared = [name for name in cells.table.column_names if name in base.table.column_names]
        assert drift.index.keys() == {(key, name) for key in pairs for name in (":table", *shared)}
        for key in filter(chosen, pairs):
            _check_drift(drift, profile, (cells, key), (base, pairs[key]), shared)
    return profile


def _check_profile(profile, cells, key):
    expected = dict.fromkeys(oracle.PROFILE_STATISTICS) | {
        "window": cells.window(key),
        "log_type": "INPUT" if key.start else "BASELINE",
        "data_type": None,
        "count": len(cells.positions[key]),
        "non_null_columns": cells.filled(key),
    }
    assert {name: profile[key, ":table"][name] for name in expected} == expected, key
    for column in cells.table.column_names:
        with naming(key, column):
            oracle.check_profile(profile[key, column], cells.sample(key, column))


def _check_drift(drift, profile, current, base, columns):
    (cells, key), (base_cells, base_key) = current, base
    now, before = set(cells.filled(key)), set(base_cells.filled(base_key))
    expected = dict.fromkeys(oracle.DRIFT_STATISTICS) | {
        "window": cells.window(key),
        "window_cmp": base_cells.window(base_key),
        "count_delta": len(cells.positions[key]) - len(base_cells.positions[base_key]),
        "non_null_columns_delta": {"added": len(now - before), "missing": len(before - now)},
    }
    assert {name: drift[key, ":table"][name] for name in expected} == expected, key
    for column in columns:
        samples = cells.sample(key, column), base_cells.sample(base_key, column)
        rows = profile[key, column], profile[base_key, column]
        with naming(key, base_key, column):
            oracle.check_drift(drift[key, column], *samples, *rows)


def columns_of(location):
    """The names and types of a Delta table's columns, as its log has them."""

    def spelled(kind):
        match kind:
            case {"type": "struct", "fields": fields}:
                return f"struct<{','.join(f['name'] + ':' + spelled(f['type']) for f in fields)}>"
            case {"type": "array", "elementType": element}:
                return f"array<{spelled(element)}>"
            case {"type": "map", "keyType": key, "valueType": value}:
                return f"map<{spelled(key)},{spelled(value)}>"
        return kind

    fields = json.loads(DeltaTable(location).schema().to_json())["fields"]
    return [word for field in fields for word in (field["name"], spelled(field["type"]))]
