"""The same profile in DuckDB and Polars, each run as a process: `python -m benchmarks.peers`.

The peers read the Parquet files directly. They compute no drift and no AUC, keep no summaries and
write nothing, all of which favours them.
"""

import sys
from pathlib import Path

STEPS = [step / 1000 for step in range(1001)]
# Only the wide table has more. DuckDB 2.0 crashes on all of its 4,000 aggregates at once.
MEASURES_A_QUERY = 500


def duckdb_profile(files: list[str], every: str, by: str) -> None:
    import duckdb

    connection = duckdb.connect()
    connection.execute("SET TimeZone = 'UTC'")
    rows = connection.read_parquet(files)
    measures = ["count(*)"]
    for name, type_ in zip(rows.columns, map(str, rows.types), strict=True):
        measures.append(f"count({name})")
        if type_.startswith("MAP"):
            measures += [f"{each}(cardinality({name}))" for each in ("min", "max", "avg")]
            continue
        measures.append(f"approx_count_distinct({name})")
        if type_ == "VARCHAR":
            measures += [f"{each}(length({name}))" for each in ("min", "max", "avg")]
            measures.append(f"approx_top_k({name}, 100)")
        elif type_ == "BOOLEAN":
            measures.append(f"count_if({name})")
        elif type_.startswith(("TIMESTAMP", "DATE")):
            measures += [f"min({name})", f"max({name})"]
        else:
            measures += [f"{each}({name})" for each in ("avg", "stddev", "min", "max")]
            measures += [f"count_if({name} = 0)", f"approx_quantile({name}, {STEPS}::FLOAT[])"]
            measures += [f"count_if(isnan({name}))"] * (type_ in ("DOUBLE", "FLOAT"))
    if "probabilities" in rows.columns:
        measures += ["histogram(label || ' ' || prediction)", "avg(-ln(probabilities[label]))"]
    window = f"epoch_us(event_time) // {int(every) * 1_000_000}" if every else ""
    groups = f"GROUPING SETS (({window}), ({window}, {by}))" if by else window or "()"
    for start in range(0, len(measures), MEASURES_A_QUERY):
        chosen = ", ".join(measures[start : start + MEASURES_A_QUERY])
        connection.sql(f"SELECT {chosen} FROM rows GROUP BY {groups}").fetchall()


def duckdb_rules(files: list[str], every: str, by: str) -> None:
    import duckdb

    from benchmarks.rules import duckdb_query

    duckdb.sql(duckdb_query(files)).fetchall()


def _polars_quantiles(column, grouped: bool):
    import polars as pl

    if not grouped:
        return column.quantile(STEPS, "lower")
    # Within groups, `quantile` takes only one probability.
    ranks = pl.lit(pl.Series(STEPS)) * (column.count() - 1)
    return column.drop_nulls().sort().gather(ranks.cast(pl.UInt32)).implode()


def _polars_measures(schema, grouped: bool) -> list:
    import polars as pl

    measures = [pl.len()]
    for name, type_ in schema.items():
        column = pl.col(name)
        measures.append(column.count())
        if type_.is_nested():
            sizes = column.map.len()
            measures += [sizes.min(), sizes.max(), sizes.mean()]
            continue
        measures.append(column.to_physical().approx_n_unique())
        if type_ == pl.String:
            lengths = column.str.len_chars()
            measures += [lengths.min(), lengths.max(), lengths.mean()]
            measures.append(column.value_counts(sort=True).head(100).implode())
        elif type_ == pl.Boolean:
            measures.append(column.sum())
        elif type_.is_temporal():
            measures += [column.min(), column.max()]
        else:
            measures += [column.mean(), column.std(), column.min(), column.max()]
            measures += [(column == 0).sum(), _polars_quantiles(column, grouped)]
            measures += [column.is_nan().sum()] * type_.is_float()
    if "probabilities" in schema:
        measures.append(pl.struct("label", "prediction").value_counts().implode())
        measures.append(-pl.col("probabilities").map.get(pl.col("label")).log().mean())
    return [measure.alias(str(position)) for position, measure in enumerate(measures)]


def _polars_queries(rows, every: str, by: str) -> list:
    import polars as pl

    schema = rows.collect_schema()
    window = [pl.col("event_time").dt.truncate(f"{every}s")] if every else []
    groupings = [window, [*window, by]] if by else [window]
    return [
        rows.group_by(keys).agg(_polars_measures(schema, grouped=True))
        if keys
        else rows.select(_polars_measures(schema, grouped=False))
        for keys in groupings
    ]


def polars_profile(files: list[str], every: str, by: str) -> None:
    import polars as pl

    pl.collect_all(_polars_queries(pl.scan_parquet(files), every, by))


def polars_by_file(files: list[str], every: str, by: str) -> None:
    """Right only where each file is exactly one window."""
    import polars as pl

    for file in files:
        pl.collect_all(_polars_queries(pl.read_parquet(file).lazy(), "", by))


def decode_only(files: list[str], every: str, by: str) -> None:
    """The floor: pyarrow decodes every file, and nothing else happens."""
    from concurrent.futures import ThreadPoolExecutor

    import pyarrow as pa
    import pyarrow.parquet as pq

    def decode(file: str) -> None:
        repetitive = set(pq.read_schema(file).names) - {"request_id", "probabilities"}
        parquet = pq.ParquetFile(file, read_dictionary=repetitive, pre_buffer=False)
        for group in range(parquet.num_row_groups):
            parquet.read_row_group(group, use_threads=False)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(decode, files))


PEERS = {
    "DuckDB": duckdb_profile,
    "Polars": polars_profile,
    "DuckDB rules": duckdb_rules,
    "Polars by file": polars_by_file,
    "decode only": decode_only,
}

if __name__ == "__main__":
    peer, table, every, by = sys.argv[1:]
    PEERS[peer](sorted(map(str, Path(table).glob("*.parquet"))), every, by)
