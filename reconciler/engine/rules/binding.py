"""A rule's names and SQL, resolved against a table. Whatever cannot work fails here."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from reconciler.engine.rules import literals
from reconciler.engine.rules.frames import Column, Computed, Operand
from reconciler.engine.rules.queries import Referenced, Select
from reconciler.engine.rules.row_tests import FORMATS, Invalid, Missing, NullsFail, Unmet, anchored
from reconciler.engine.rules.selections import Between, Partition, Selection
from reconciler.expressions import columns as names
from reconciler.expressions import scalar
from reconciler.lake.snapshot import Snapshot
from reconciler.metrics.columns import Kind, kind_of
from reconciler.metrics.instants import holds_instants
from reconciler.model.errors import BindError
from reconciler.model.monitor import MonitorSpec
from reconciler.model.rule_metrics import Takes
from reconciler.model.rules import RuleSpec, Validity
from reconciler.model.timezones import zone


def _is_scalar(kind: pa.DataType) -> bool:
    return kind_of(kind) not in (Kind.COLLECTION, Kind.OTHER)


def _is_number(kind: pa.DataType) -> bool:
    return kind_of(kind) is Kind.NUMBER


_FITS: dict[Takes, Callable[[pa.DataType], bool]] = {
    Takes.ANY: lambda _: True,
    Takes.OPTIONAL_TIME: holds_instants,
    Takes.SCALAR: _is_scalar,
    Takes.KEY: _is_scalar,
    Takes.NUMBER: _is_number,
    Takes.TWO_NUMBERS: _is_number,
    Takes.TEXT: lambda kind: kind_of(kind) in (Kind.TEXT, Kind.BINARY),
}


@contextmanager
def at_field(*field: str | int) -> Iterator[None]:
    try:
        yield
    except BindError as error:
        raise BindError(str(error), (*field, *error.field)) from None


@dataclass(frozen=True)
class Table:
    """What a monitor's rules are bound to. `open_table` opens another one by name."""

    name: str
    spec: MonitorSpec
    snapshot: Snapshot
    now: datetime
    open_table: Callable[[str], Snapshot]

    @property
    def zone(self) -> tzinfo:
        return zone(self.spec.timezone)

    @cached_property
    def visible_columns(self) -> list[str]:
        """Those whose values may be shown or copied. A struct with a hidden field is not."""
        schema, chosen = self.snapshot.schema, self.spec.columns
        hidden = {names.resolve(schema, name)[0] for name in chosen.exclude}
        included = {names.find(schema, name) for name in chosen.include}
        return [
            name
            for name in schema.names
            if name not in hidden and (not included or (name,) in included)
        ]

    def check_columns(self) -> None:
        """A misspelt exclusion would hide nothing."""
        for field, listed in self.spec.columns:
            with at_field("columns", field):
                for name in listed:
                    self.column(name)

    def column(self, name: str) -> Column:
        return column_in(self.snapshot.schema, name)

    def grouping(self, text: str) -> tuple[str, Operand]:
        expression = scalar.bind(text, self.snapshot.schema, self.zone, self.now)
        if not _is_scalar(expression.type):
            raise BindError(f"'{text}' is a list, map or struct, so it cannot name groups.")
        if expression.path:
            self.refuse_hidden([expression.path])
            return text, Column(expression.path, expression.type)
        if expression.type != pa.bool_():
            self.refuse_hidden([(name,) for name in expression.columns])
        return text, Computed(expression.sql, expression)

    def predicate(self, sql: str) -> Operand:
        expression = scalar.bind_predicate(sql, self.snapshot.schema, self.zone, self.now)
        return Computed(expression.sql, expression)

    def refuse_hidden(self, paths: Sequence[tuple[str, ...]]) -> None:
        for path in paths:
            if reason := self._why_hidden(path):
                raise BindError(
                    f"This could show values of {reason}. A rule may only count its bad rows, "
                    "as failed_rows and invalid_count do."
                )

    def _why_hidden(self, path: tuple[str, ...]) -> str | None:
        schema, chosen = self.snapshot.schema, self.spec.columns
        for name in chosen.exclude:
            excluded = names.find(schema, name)
            if excluded and path[: len(excluded)] == excluded[: len(path)]:
                return f"'{name}', which columns.exclude hides"
        # The profile's windows and slices show these, whether they are included or not.
        clock = [self.spec.windowed.timestamp_col] if self.spec.windowed else []
        shown = {names.find(schema, n) for n in (*chosen.include, *clock, *self.spec.slicing_exprs)}
        if chosen.include and not any(each and path[: len(each)] == each for each in shown):
            return f"'{'.'.join(path)}', which columns.include leaves out"
        return None


def column_in(schema: pa.Schema, name: str) -> Column:
    path = names.resolve(schema, name)
    return Column(path, names.field_at(schema, path).type)


class BoundRule:
    """A rule of any scope but windows. Its errors' fields start within the rule."""

    def __init__(self, rule: RuleSpec, table: Table) -> None:
        self.rule, self.table = rule, table
        with at_field("column" if rule.column else "columns"):
            self.key = tuple(map(self._column, rule.column_names))
        with at_field("where"):
            self._where = table.predicate(rule.where) if rule.where else None
        with at_field("group_by"):
            self._groups = tuple(map(table.grouping, rule.group_by))
        with at_field("partition"):
            self._bind_partition()
        with at_field(rule.definition.setting or "metric"):
            self.test = self._test()
            self.referenced = self._referenced()
            self.select = self._select()
        if rule.quarantine and not table.visible_columns:
            raise BindError(
                "Every column is excluded, so there is nothing to copy.", ("quarantine",)
            )

    def selection(self, at: datetime) -> Selection:
        expression, levels = self.rule.partition, []
        for name, text in expression.resolve(at, self.table.zone).items() if expression else ():
            column = self.table.column(name)
            if not _is_scalar(column.type):
                raise BindError(f"'{name}' is a list, map or struct, so it cannot be a partition.")
            levels.append(Between(column, *literals.period(text, column, self.table.zone)))
        return Selection(Partition(tuple(levels)) if levels else None, self._where, self._groups)

    @property
    def null_keys(self) -> Missing:
        """The rows that have no key to compare."""
        return Missing(self.key, entirely=self.rule.definition.offence == "duplicate")

    def _column(self, name: str) -> Column:
        column, metric = self.table.column(name), self.rule.definition
        if not _FITS[metric.takes](column.type):
            field = names.field_at(self.table.snapshot.schema, column.path)
            kind = field.metadata[b"spark_type"].decode()
            raise BindError(f"{metric.name} takes {metric.takes.value}, but '{name}' is {kind}.")
        if metric.reveals_values:
            self.table.refuse_hidden([column.path])
        return column

    def _bind_partition(self) -> None:
        partitioned_by = self.table.snapshot.partition_columns
        if self.rule.partition and self.rule.partition.each_partition:
            if not partitioned_by:
                raise BindError("The table has no partitions for ALL to stand for. Use group_by.")
            self._groups = (*map(self.table.grouping, partitioned_by), *self._groups)
        selection = self.selection(self.table.now)
        if self.rule.definition.of_files and not set(selection.columns) <= set(partitioned_by):
            raise BindError("A size is that of whole files, so it needs real partition columns.")

    def _test(self) -> Operand | None:
        """What tells a bad row, if a look at that row alone can."""
        rule = self.rule
        if rule.definition.offence == "null":
            return Missing(self.key)
        if rule.valid:
            test: Operand = _invalid(rule.valid, self.key[0], self.table.zone)
        elif rule.must:
            test = Unmet(self.table.predicate(rule.must))
        else:
            return None
        return NullsFail(test) if rule.nulls == "fail" else test

    def _referenced(self) -> Referenced | None:
        if not (references := self.rule.references):
            return None
        other = self.table.open_table(references.table_name)
        key = tuple(
            column_in(other.schema, n) for n in references.columns or self.rule.column_names
        )
        for ours, theirs in zip(self.key, key, strict=True):
            if ours.type != theirs.type and not (_is_number(ours.type) and _is_number(theirs.type)):
                raise BindError(
                    f"'{ours.name}' ({ours.type}) cannot be compared with '{theirs.name}' "
                    f"({theirs.type}) of {references.table_name}."
                )
        return Referenced(other.table_id, other.version, key, other.reader(), other.files())

    def _select(self) -> Select | None:
        if not self.rule.sql:
            return None
        from reconciler.expressions import queries

        table, schema = self.table, self.table.snapshot.schema
        full_name = table.spec.table_name
        short_name = full_name.rstrip("/").replace("/", ".").rpartition(".")[2]
        known_as = [full_name, short_name, table.name, queries.SOURCE]
        query = queries.bind_select(self.rule.sql, schema, table.zone, known_as, table.now)
        if not (_is_number(query.type) or query.type == pa.bool_()):
            raise BindError(f"The query must give a number, but it gives {query.type}.")
        table.refuse_hidden(query.paths)
        return Select(query.sql, pa.schema(map(schema.field, query.columns)))


def _invalid(valid: Validity, column: Column, zone: tzinfo) -> Operand:
    if (valid.min or valid.max) and kind_of(column.type) not in (Kind.NUMBER, Kind.INSTANT):
        raise BindError(
            f"min and max need a number, date or timestamp, and '{column.name}' is none."
        )
    low = None if valid.min is None else literals.scalar(valid.min, column, zone, "min")
    high = None if valid.max is None else literals.scalar(valid.max, column, zone, "max")
    if low is not None and high is not None and pc.greater(low, high).as_py():
        raise BindError(f"No value of '{column.name}' lies from {valid.min} to {valid.max}.")
    listed = (literals.scalar(text, column, zone) for text in valid.values)
    allowed = tuple(value for value in listed if value is not None) if valid.values else None

    patterns = [FORMATS[valid.format]] if valid.format else []
    if valid.regex is not None:
        try:
            for pattern in (valid.regex, anchored(valid.regex)):
                pc.match_substring_regex(pa.array([""]), pattern)
        except pa.ArrowInvalid as error:
            raise BindError(f"{error}. Patterns are RE2: no look-around.", ("regex",)) from None
        patterns.append(valid.regex)
    if patterns and not (pa.types.is_string(column.type) or pa.types.is_integer(column.type)):
        raise BindError(f"A pattern needs a string or an integer, and '{column.name}' is neither.")
    return Invalid(column, low, high, allowed, tuple(map(anchored, patterns)))
