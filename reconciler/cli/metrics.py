"""`reconciler metrics`."""

from datetime import UTC, datetime, tzinfo
from typing import TYPE_CHECKING, Any

import click

from reconciler.cli import options, output
from reconciler.model.monitor import MonitorSpec
from reconciler.model.timezones import zone

if TYPE_CHECKING:
    import pyarrow as pa

    from reconciler.app.api import Reconciler

Row = dict[str, Any]

_PROFILE = {
    "count": "count",
    "null %": "percent_null",
    "distinct": "distinct_count",
    "avg": "avg",
    "stddev": "stddev",
    "min": "min",
    "median": "median",
    "max": "max",
}
_QUALITY = {
    "labelled %": "percent_labelled",
    "accuracy": "accuracy_score",
    "log loss": "log_loss",
    "rmse": "root_mean_squared_error",
    "r2": "r2_score",
}
_DRIFT = {
    "against": "drift_type",
    "count +/-": "count_delta",
    "null % +/-": "percent_null_delta",
    "avg +/-": "avg_delta",
    "psi": "population_stability_index",
    "wasserstein": "wasserstein_distance",
    "js": "js_distance",
}
_WINDOWS_OF_ONE_COLUMN = 30


@click.command(
    "metrics",
    epilog=options.examples(
        "reconciler metrics orders",
        "reconciler metrics orders --column amount --slice region=EU",
        "reconciler metrics orders --drift --since '7 days' --json",
    ),
)
@click.argument("name", shell_complete=options.complete_monitor)
@click.option("--drift", is_flag=True, help="Show drift instead of the profile.")
@click.option("--column", help="Only this column; ':table' is the table as a whole.")
@click.option("--slice", "slice_", help="A slicing expression, EXPRESSION=VALUE, or 'all'.")
@click.option("--granularity", help="Only windows of this size, such as '1 day'.")
@click.option("--since", type=options.PastTime(), help="Only windows from this time, or this age.")
@click.option("--last", type=click.IntRange(1), help="Only this many of the newest windows.")
@options.json_option
@options.pass_reconciler
def metrics(
    reconciler: "Reconciler",
    name: str,
    drift: bool,
    column: str | None,
    slice_: str | None,
    granularity: str | None,
    since: datetime | None,
    last: int | None,
    as_json: bool,
) -> None:
    """Show a monitor's metrics.

    The table has the main metrics of the newest window, or of the last 30 for one column. The JSON
    has every metric of every window and slice, unless options narrow it.
    """
    spec = MonitorSpec.model_validate(reconciler.show(name).spec)
    if as_json:
        slice_ = slice_ or "all"
    else:
        last = last or (None if since else _WINDOWS_OF_ONE_COLUMN if column else 1)
        granularity = granularity or (
            str(spec.windowed.granularities[0]) if spec.windowed else None
        )
    rows = reconciler.metrics(
        name,
        drift=drift,
        column=column,
        slice=slice_,
        granularity=granularity,
        since=since,
        last=last,
    )
    if as_json:
        output.print_json(rows.to_pylist(maps_as_pydicts="strict"))
        return
    own = [metric.name for metric in spec.custom_metrics]
    model_id = spec.inference_log.model_id_col.casefold() if spec.inference_log else None
    shown = {
        **{each: each for each in rows.column_names if each.casefold() == model_id},
        "column": "column_name",
        **(_DRIFT if drift else _PROFILE | _QUALITY),
        **dict(zip(own, own, strict=True)),
    }
    _print(rows, shown, zone(spec.timezone))


def _print(table: "pa.Table", shown: dict[str, str], local: tzinfo) -> None:
    """Columns in which there is nothing are left out."""
    rows = table.drop_columns({"quantiles"} & set(table.column_names)).to_pylist()
    columns = {
        "window": [_window(row, local) for row in rows],
        "slice": [row["slice_key"] and f"{row['slice_key']}={row['slice_value']}" for row in rows],
        **{title: [_value(row, name, local) for row in rows] for title, name in shown.items()},
        "most frequent": [(row.get("frequent_items") or [{}])[0].get("item") for row in rows],
    }
    filled = {title: cells for title, cells in columns.items() if cells.count(None) < len(cells)}
    output.print_table(list(filled), zip(*filled.values(), strict=True), empty="No rows match.")


def _window(row: Row, local: tzinfo) -> str:
    if not row["window"]:
        return "baseline"
    start, end = row["window"]["start"], row["window"]["end"]
    # A snapshot is an instant, and two may fall in one minute.
    return f"{start.astimezone(local):%Y-%m-%d %H:%M{':%S' * (start == end)}}"


def _value(row: Row, name: str, local: tzinfo) -> object:
    """Dates and times, which metric tables hold as seconds since 1970, are written out."""
    from reconciler.report.formats import holds_times

    value, type_ = row.get(name), row["data_type"]
    if value is None or not holds_times(type_, name):
        return value
    try:
        instant = datetime.fromtimestamp(value, local if type_ == "timestamp" else UTC)
    except (ValueError, OverflowError):
        return value
    return f"{instant:%Y-%m-%d}" if type_ == "date" else f"{instant:%Y-%m-%d %H:%M:%S}"
