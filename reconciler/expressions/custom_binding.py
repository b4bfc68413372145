"""Custom metrics checked against the tables and against each other."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import tzinfo
from graphlib import CycleError, TopologicalSorter

import pyarrow as pa

from reconciler.expressions import columns, output_types, queries, templates
from reconciler.expressions.custom_metrics import SIDES, Aggregate, CustomMetrics, Formula
from reconciler.expressions.ranks import Ranks
from reconciler.expressions.scalar import Expression
from reconciler.model.custom_metrics import WHOLE_TABLE, CustomMetric, MetricType
from reconciler.model.errors import BindError

# Early Databricks notebooks wrote the second for the first.
_COLUMN_VARIABLES = ("input_column", "column_name")


@dataclass(frozen=True)
class _Declared:
    position: int
    spec: CustomMetric
    field: pa.Field
    column_names: tuple[str, ...]


def bind(
    specs: Sequence[CustomMetric],
    source: pa.Schema,
    profile: pa.Schema,
    drift: pa.Schema,
    variables: Mapping[str, str | None],
    timezone: tzinfo | str,
) -> CustomMetrics:
    by_type: dict[MetricType, list[_Declared]] = {kind: [] for kind in MetricType}
    for position, spec in enumerate(specs):
        with _blame(position, "name"):
            _check_name(spec, specs[:position], drift if spec.type == MetricType.DRIFT else profile)
        by_type[spec.type].append(_declare(position, spec, source))
    stored = {
        metric.field.name: metric
        for metric in (*by_type[MetricType.AGGREGATE], *by_type[MetricType.DERIVED])
    }
    profile = pa.schema([*profile, *(metric.field for metric in stored.values())])
    known = {name: value for name, value in variables.items() if value is not None}
    aggregates = [
        _aggregate(metric, column_name, source, known, timezone)
        for metric in by_type[MetricType.AGGREGATE]
        for column_name in metric.column_names
    ]
    derived, drifts = (
        tuple(_formula(metric, profile, stored, timezone) for metric in by_type[kind])
        for kind in (MetricType.DERIVED, MetricType.DRIFT)
    )
    return CustomMetrics(tuple(aggregates), _in_dependency_order(derived, stored), drifts)


@contextmanager
def _blame(position: int, *field: str | int) -> Iterator[None]:
    try:
        yield
    except BindError as error:
        raise BindError(str(error), error.field or ("custom_metrics", position, *field)) from None


def _check_name(spec: CustomMetric, earlier: Sequence[CustomMetric], built_in: pa.Schema) -> None:
    if taken := columns.child(built_in, spec.name):
        raise BindError(
            f"The metric table has a column '{taken.name}' already. Choose another name."
        )
    if any(other.name.lower() == spec.name.lower() for other in earlier):
        raise BindError(f"Two custom metrics are named '{spec.name}'.")


def _declare(position: int, spec: CustomMetric, source: pa.Schema) -> _Declared:
    with _blame(position, "output_data_type"):
        field = pa.field(spec.name, output_types.parse(spec.output_data_type))
    names = []
    for index, name in enumerate(spec.input_columns):
        with _blame(position, "input_columns", index):
            path = (name,) if name == WHOLE_TABLE else columns.resolve(source, name)
            if len(path) > 1:
                raise BindError(
                    f"The nested field '{name}' has no profile row. "
                    f"Use '{WHOLE_TABLE}', and name the field in the definition."
                )
        names.append(path[0])
    return _Declared(position, spec, field, tuple(dict.fromkeys(names)))


def _aggregate(
    metric: _Declared,
    column_name: str,
    source: pa.Schema,
    variables: Mapping[str, str],
    timezone: tzinfo | str,
) -> Aggregate:
    if column_name != WHOLE_TABLE:
        variables = {**variables, **dict.fromkeys(_COLUMN_VARIABLES, column_name)}
    with _blame(metric.position, "definition"):
        sql = templates.render(metric.spec.definition, variables)
        query = queries.bind_aggregate(sql, source, timezone)
        ranked = queries.bind_aggregate(sql, source, timezone, ranks=(ranks := Ranks()))
    with _blame(metric.position, "output_data_type"):
        query, ranked = (form.stored_as(metric.field.type, timezone) for form in (query, ranked))
    inputs = pa.schema(map(source.field, query.columns))
    return Aggregate(metric.field, column_name, inputs, query.paths, query.sql, ranked.sql, ranks)


def _formula(
    metric: _Declared, profile: pa.Schema, stored: Mapping[str, _Declared], timezone: tzinfo | str
) -> Formula:
    """A drift metric sees the two profile rows as two structs."""
    sides = SIDES if metric.spec.type == MetricType.DRIFT else ()
    with _blame(metric.position, "definition"):
        sql = templates.render(metric.spec.definition, {side: side for side in sides})
        query = queries.bind_row(sql, _as_sides(profile) if sides else profile, timezone)
        if sides and (not query.paths or min(map(len, query.paths)) < 2):
            raise BindError("A drift metric compares {{current_df}}.NAME with {{base_df}}.NAME.")
    with _blame(metric.position, "output_data_type"):
        query = query.stored_as(metric.field.type, timezone)
    needs = tuple(dict.fromkeys(path[1 if sides else 0] for path in query.paths))
    with _blame(metric.position, "input_columns"):
        _check_rows(metric, [stored[name] for name in needs if name in stored])
    inputs = pa.schema(map(profile.field, needs))
    expression = Expression(
        metric.spec.name, query.sql, query.type, _as_sides(inputs) if sides else inputs
    )
    return Formula(metric.field, metric.column_names, needs, expression)


def _as_sides(profile: pa.Schema) -> pa.Schema:
    return pa.schema([(side, pa.struct(profile)) for side in SIDES])


def _check_rows(metric: _Declared, used: Sequence[_Declared]) -> None:
    """A formula sees only its own row, where a metric of other columns would always be null."""
    for other in used:
        if missing := [name for name in metric.column_names if name not in other.column_names]:
            raise BindError(
                f"'{metric.spec.name}' uses '{other.spec.name}', which is not computed for "
                f"'{missing[0]}'. Add that to its input_columns."
            )


def _in_dependency_order(
    derived: Sequence[Formula], stored: Mapping[str, _Declared]
) -> tuple[Formula, ...]:
    by_name = {formula.field.name: formula for formula in derived}
    graph = {name: formula.needs for name, formula in by_name.items()}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = error.args[1][::-1]
        raise BindError(
            f"Derived metrics use each other in a circle: {' -> '.join(circle)}.",
            ("custom_metrics", stored[circle[0]].position, "definition"),
        ) from None
    return tuple(by_name[name] for name in order if name in by_name)
