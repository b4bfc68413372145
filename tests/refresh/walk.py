"""Everything that can happen to a table, in random order."""

import itertools
import shutil

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable, write_deltalake

from tests.delta_log import delete_in_place, expire_log
from tests.refresh.orders import FIRST_DAY, day, orders


class Walk:
    """Corrections spare the table's oldest day, where they would count as retention.

    `expired` holds the rows that retention took, whose metrics a time series must keep.
    """

    def __init__(self, lake, random, partitioned):
        self.path, self.baseline, self.random = lake / "orders", lake / "baseline", random
        self.partition_by = ["region"] if partitioned else None
        self.ids = itertools.count(0, 100)
        self.last_day, self.oldest_day, self.restorable = 5, 0, 0
        self.expired = []
        for days in ([0, 1, 2], [3], [4, 5]):
            self._write(self._new(days))
        write_deltalake(self.baseline, self._new([0]))

    @property
    def table(self):
        return DeltaTable(self.path)

    def rows(self):
        """As delta-rs reads them."""
        return pa.table(self.table.scan()).cast(pa.schema(self.table.schema().to_arrow()))

    def history(self):
        rows = self.rows()
        ever = pa.concat_tables([rows, *self.expired], promote_options="permissive")
        return ever.select(rows.schema.names)

    def append(self):
        self.last_day += self.random.choice([1, 1, 2])
        self._write(self._new([self.last_day]))

    def append_late(self):
        self._write(self._new([self._some_day(), self._some_day()]))

    def delete_rows(self):
        self.table.delete(self._some_rows())

    def delete_a_day(self):
        number = self._some_day()
        self.table.delete(f"{_from(number)} AND NOT {_from(number + 1)}")

    def delete_by_vector(self):
        since, every = day(self._some_day()), self.random.choice([1, 2, 5])
        delete_in_place(
            self.path,
            lambda rows: [
                position
                for position, row in enumerate(rows.select(["id", "at"]).to_pylist())
                if row["at"] >= since and row["id"] % every == 0
            ],
        )

    def update_values(self):
        self.table.update({"amount": "amount + 1", "region": "'west'"}, predicate=self._some_rows())

    def update_times(self):
        self.table.update(
            {"at": f"'{day(self._some_day()).isoformat()}'"}, predicate=self._some_rows()
        )

    def merge(self):
        present = self.rows().filter(pc.field("at") >= day(self._some_day())).sort_by("id")[::3]
        changed = present.select(["id", "at", "region", "amount"])
        source = pa.concat_tables(
            [changed, self._new([self._some_day()]).select(changed.schema.names)]
        )
        (
            self.table.merge(source, "s.id = t.id", source_alias="s", target_alias="t")
            .when_matched_update({"amount": "s.amount * 2"})
            .when_not_matched_insert({name: f's."{name}"' for name in source.schema.names})
            .execute()
        )

    def overwrite(self):
        kept = self.rows().filter(pc.field("at") < day(self._some_day()))
        new = self._new([self._some_day()])
        self._write(pa.concat_tables([kept, new], promote_options="permissive"), "overwrite")

    def overwrite_where(self):
        number = self._some_day()
        self._write(self._new([number]), "overwrite", predicate=_from(number))

    def optimize(self):
        self.table.optimize.compact(target_size=self.random.choice([5000, 1 << 20]))

    def z_order(self):
        self.table.optimize.z_order(["amount"])

    def restore(self):
        if (version := self.table.version()) > self.restorable:
            self.table.restore(self.random.randrange(self.restorable, version))

    def vacuum(self):
        self.table.vacuum(0, dry_run=False, enforce_retention_duration=False)
        self._forget()

    def expire_log(self):
        expire_log(self.path)
        self._forget()

    def add_column(self):
        rows = self._new([self._some_day()])
        self._write(rows.append_column("note", rows["items"].cast(pa.string())))

    def drop_column(self):
        rows = self.rows()
        self._replace_schema(rows.select([name for name in rows.schema.names if name != "note"]))

    def widen_column(self):
        rows = self.rows()
        position = rows.schema.get_field_index("items")
        self._replace_schema(rows.set_column(position, "items", rows["items"].cast(pa.int64())))

    def change_baseline(self):
        write_deltalake(
            self.baseline, self._new([0]), mode=self.random.choice(["append", "overwrite"])
        )

    def recreate(self):
        rows, self.expired, self.oldest_day = self.history(), [], 0
        shutil.rmtree(self.path)
        self._write(pa.concat_tables([rows, self._new([1])], promote_options="permissive"))
        self._forget()

    def retention(self):
        """Cuts a window in half, more often than not."""
        cutoff = self.oldest_day + self.random.choice([0.5, 1, 1.5, 1.75])
        rows = self.rows()
        if not len(staying := rows.filter(pc.field("at") >= day(cutoff))):
            return
        self.expired.append(rows.filter(pc.field("at") < day(cutoff)))
        self.table.delete(f"NOT {_from(cutoff)}")
        self.oldest_day = (pc.min(staying["at"]).as_py() - FIRST_DAY).days
        self.last_day = max(self.last_day, self.oldest_day + 2)
        self._forget()

    def append_to_oldest_day(self):
        oldest = pc.min(self.rows()["at"])
        rows = self._new([0])
        self._write(rows.set_column(1, "at", pa.repeat(oldest, len(rows))))
        self._forget()

    def _some_day(self):
        return self.random.randint(self.oldest_day + 1, self.last_day)

    def _some_rows(self):
        return f"{_from(self._some_day())} AND id % {self.random.choice([2, 3, 7])} = 1"

    def _new(self, days):
        return orders(days, self.random.choice([2, 4, 8]), next(self.ids))

    def _write(self, rows, mode="append", schema_mode="merge", **options):
        options |= {"schema_mode": schema_mode, "partition_by": self.partition_by}
        write_deltalake(self.path, rows, mode=mode, **options)

    def _replace_schema(self, rows):
        self._write(rows, "overwrite", "overwrite")

    def _forget(self):
        self.restorable = self.table.version()


# Several of these may land between two refreshes.
COMMITS = [
    Walk.append,
    Walk.append_late,
    Walk.delete_rows,
    Walk.delete_a_day,
    Walk.delete_by_vector,
    Walk.update_values,
    Walk.update_times,
    Walk.merge,
    Walk.overwrite,
    Walk.overwrite_where,
    Walk.optimize,
    Walk.z_order,
    Walk.restore,
    Walk.vacuum,
    Walk.expire_log,
    Walk.add_column,
    Walk.drop_column,
    Walk.widen_column,
    Walk.change_baseline,
]
# These come first after a refresh: history can hold only the rows that a refresh has seen.
OPENERS = [Walk.retention, Walk.retention, Walk.recreate]


def steps(random):
    """Every operation at least once, in groups that each end in a refresh."""
    commits = [*COMMITS, *random.choices([Walk.append, Walk.optimize, *COMMITS], k=6)]
    random.shuffle(commits)
    groups = []
    while commits:
        groups.append([commits.pop() for _ in range(min(random.randint(1, 4), len(commits)))])
    for group, opener in zip(random.sample(groups, len(OPENERS)), OPENERS, strict=True):
        group.insert(0, opener)
    groups.insert(random.randrange(len(groups) // 2, len(groups)), [Walk.append_to_oldest_day])
    return groups


def _from(number):
    return f"(\"at\" >= '{day(number).isoformat()}')"
