"""Ask a local Spark for the answers that are not yet in answers.jsonl.

PySpark is no dependency of the project. With Java 17, in an environment of its own:

    pip install pyspark pyarrow pandas
    TZ=UTC python -m tests.expressions.spark.record
"""

import json
import tempfile

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from tests.expressions.spark.corpus import ANSWERS, ROWS, cases, plain

SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.ansi.enabled": "true",
}


def answer(spark, kind, sql):
    """Values are for each row, each group or the whole table. A failure is {"error": its class}."""
    sql += "\n"  # It may end in a comment.
    if kind == "select":
        whole, parts = sql, [sql]
    elif kind == "aggregate":
        whole = f"SELECT {sql} FROM t GROUP BY g ORDER BY g"
        groups = sorted(set(ROWS["g"].to_pylist()))
        parts = [f"SELECT {sql} FROM t WHERE g = {group}" for group in groups]
    else:
        whole, parts = f"SELECT {sql} FROM t", [f"SELECT {sql} FROM t{n}" for n in range(len(ROWS))]
    try:
        result_type = spark.sql(whole).schema[0].dataType.simpleString()
    except PySparkException as error:
        return {"refused": error.getCondition()}
    values = collect(spark, whole)
    if isinstance(values[0], dict):
        values = [value for part in parts for value in collect(spark, part)]
    return {"type": result_type, "values": values}


def collect(spark, sql):
    try:
        return [plain(row[0]) for row in spark.sql(sql).collect()]
    except PySparkException as error:
        return [{"error": error.getCondition()}]


def main():
    known = {}
    if ANSWERS.exists():
        lines = map(json.loads, ANSWERS.read_text(encoding="utf-8").splitlines()[1:])
        known = {(line["kind"], line["zone"], line["sql"]): line for line in lines}
    builder = SparkSession.builder.config(map=SETTINGS)
    spark = builder.config("spark.sql.warehouse.dir", tempfile.mkdtemp()).getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    for name, rows in [("t", ROWS), *((f"t{n}", ROWS.slice(n, 1)) for n in range(len(ROWS)))]:
        schema = from_arrow_schema(ROWS.schema, prefer_timestamp_ntz=True)
        spark.createDataFrame(rows, schema).createTempView(name)
    lines = [{"spark": spark.version, "settings": SETTINGS}]
    for kind, zone, sql in cases():
        spark.conf.set("spark.sql.session.timeZone", zone)
        case = {"kind": kind, "zone": zone, "sql": sql}
        lines.append(known.get((kind, zone, sql)) or case | answer(spark, kind, sql))
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    ANSWERS.write_text(text, encoding="utf-8")
    spark.stop()


if __name__ == "__main__":
    main()
