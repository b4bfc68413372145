"""The one way to DuckDB: no files, no network, no extensions, bounded memory.

Its errors are translated here, because DuckDB quotes the offending value in most of them.
"""

import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Self

import duckdb
import pyarrow as pa

from reconciler.expressions.quoting import literal
from reconciler.model.errors import ReconcilerError

MEMORY_LIMIT = 400 * 2**20
# Each thread needs its own buffers, so more of them than this would not fit in the limit.
_MEMORY_PER_THREAD = 100 * 2**20
# DuckDB has no tables without columns, which is all that count(*) needs.
_ROW_MARKER = pa.field("__row", pa.null())
_OUR_MESSAGE = "Invalid Input Error: reconciler: "

_MESSAGES = {
    "Out of Range": "Arithmetic overflow. Cast the operands to a wider type, such as DOUBLE.",
    "Conversion": "A value does not fit the type that it is converted to. try_cast gives NULL.",
    "IO": "The query could not use its temporary directory. Is the disk of TMPDIR full?",
    "INTERRUPT": "The query was interrupted.",
}

_per_thread = threading.local()


class EvaluationError(ReconcilerError):
    """SQL failed on the data. The message holds no value from any row."""


class OutOfMemoryError(EvaluationError):
    """Some of the query's work could not spill, or the disk had no room for it."""


class Sandbox:
    """A database for one thread at a time. Only `interrupt` may come from another."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, spill: Path | None = None) -> None:
        self._connection = connection
        self._spill = spill
        self._source_error: BaseException | None = None
        self._interrupted = False

    def register(self, name: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        """Offer the schema's columns of a stream as a table, which can be scanned once."""
        if not schema.names:
            schema = pa.schema([_ROW_MARKER])
            batches = (pa.record_batch([pa.nulls(len(batch))], schema) for batch in batches)
        reader = pa.RecordBatchReader.from_batches(schema, self._feed(schema, batches))
        # Given the reader itself, DuckDB would hand filters to pyarrow, which orders NaN
        # differently and reads ahead without limit.
        with self._translated_errors():
            self._connection.register(name, reader.__arrow_c_stream__())

    def unregister(self, name: str) -> None:
        self._connection.unregister(name)

    def execute(self, sql: str) -> None:
        with self._translated_errors():
            self._connection.execute(sql)

    def query(self, sql: str) -> pa.Table:
        with self._translated_errors():
            return self._connection.sql(sql).to_arrow_table()

    def interrupt(self) -> None:
        """Fail the running query and every later one."""
        self._interrupted = True
        self._connection.interrupt()

    def close(self) -> None:
        self._connection.close()
        if self._spill:
            shutil.rmtree(self._spill, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _feed(
        self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        try:
            for batch in batches:
                columns = [_conform(batch.column(field.name), field) for field in schema]
                yield pa.record_batch(columns, schema)
        except GeneratorExit:
            raise
        except BaseException as error:
            # Only its text survives the trip through DuckDB.
            self._source_error = error
            raise

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        if self._interrupted:
            raise EvaluationError(_MESSAGES["INTERRUPT"])
        try:
            yield
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            source_error, self._source_error = self._source_error, None
            raise source_error or _translate(str(error)) from None


def connect(memory_limit: int = MEMORY_LIMIT, threads: int | None = None) -> Sandbox:
    """A new database that spills to a private temporary directory beyond `memory_limit` bytes."""
    threads = threads or max(1, min(pa.cpu_count(), memory_limit // _MEMORY_PER_THREAD))
    spill = Path(tempfile.mkdtemp(prefix="reconciler-"))
    settings = {
        "memory_limit": f"{memory_limit}B",
        "threads": str(threads),
        "temp_directory": str(spill),
        "preserve_insertion_order": "false",
    }
    return Sandbox(_locked_down(settings), spill)


def for_this_thread() -> Sandbox:
    """A lasting sandbox for row-by-row work, which keeps row order and starts no threads."""
    if not hasattr(_per_thread, "sandbox"):
        _per_thread.sandbox = Sandbox(_shared_database().cursor())
    sandbox: Sandbox = _per_thread.sandbox
    return sandbox


def failure(message: str) -> str:
    """SQL that fails its query with the message."""
    return f"error({literal('reconciler: ' + message)})"


def blaming(culprit: str, sql: str) -> str:
    """The SQL, with each `failure` in it naming the culprit, for queries that serve several."""
    return sql.replace(failure("")[:-2], failure(f"{culprit} failed. ")[:-2])


def _conform(values: pa.Array, field: pa.Field) -> pa.Array:
    try:
        return values if values.type == field.type else values.cast(field.type)
    except pa.ArrowException:
        raise EvaluationError(f"'{field.name}' has values that are not {field.type}.") from None


@cache
def _shared_database() -> duckdb.DuckDBPyConnection:
    return _locked_down({"threads": "1", "temp_directory": ""})


def _locked_down(settings: dict[str, str]) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            **settings,
        }
    )
    # In this order: the spill directory stays writable only if it is set before access ends.
    # The zone and the calendar would otherwise follow the machine's locale.
    connection.execute(
        "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian';"
        "SET enable_progress_bar = false; SET enable_external_access = false;"
        "SET lock_configuration = true"
    )
    return connection


def _translate(error: str) -> EvaluationError:
    first_line = error.partition("\n")[0]
    kind = first_line.partition(" Error: ")[0]
    if first_line.startswith(_OUR_MESSAGE):
        return EvaluationError(first_line.removeprefix(_OUR_MESSAGE))
    if kind in ("Parser", "Binder", "Catalog", "Permission"):
        # Raised before any row is read.
        return EvaluationError(first_line)
    if kind == "Out of Memory":
        return OutOfMemoryError("The query needs more memory or temporary space than it may use.")
    return EvaluationError(
        _MESSAGES.get(kind, "A value is not valid for the operation that is applied to it.")
    )
