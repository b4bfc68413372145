"""The bad rows themselves, for samples and for the quarantine."""

from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.engine.rules.binding import BoundRule
from reconciler.engine.rules.frames import Frame, Operand
from reconciler.engine.rules.scans import selected_rows
from reconciler.engine.rules.selections import Selection
from reconciler.engine.rules.sources import Source, plain
from reconciler.metrics import buffers


def offenders(
    bound: BoundRule, selection: Selection, source: Source, columns: Sequence[str]
) -> Generator[pa.RecordBatch, None, None]:
    """With at least `columns`. Every row of a repeated key is bad, as any may be the wrong one."""
    own = bound.test.columns if bound.test else bound.null_keys.columns
    with ExitStack() as stack:
        test = bound.test.evaluate if bound.test else _key_test(bound, selection, source, stack)
        for batch in selected_rows(source, selection, [*columns, *own]):
            if (is_bad := test(Frame(batch))).true_count:
                yield plain(batch.filter(is_bad))


def _key_test(
    bound: BoundRule, selection: Selection, source: Source, stack: ExitStack
) -> Callable[[Frame], pa.Array]:
    """Finds the bad keys in a first pass."""
    from reconciler.expressions import sandbox

    operands: list[Operand] = list(bound.key)
    if not bound.referenced:
        operands += [operand for _, operand in selection.groups]
    names = [f"k{position}" for position in range(len(operands))]
    listed = ", ".join(names)

    def keys(frame: Frame) -> pa.RecordBatch:
        arrays = [buffers.decoded(frame.values(operand)) for operand in operands]
        return pa.record_batch([*arrays, pa.array(np.arange(frame.rows))], names=[*names, "place"])

    nothing = pa.RecordBatch.from_pylist([], bound.table.snapshot.schema)
    schema = keys(Frame(nothing)).schema
    rows = selected_rows(source, selection, bound.null_keys.columns)
    database = stack.enter_context(sandbox.connect())
    database.register("keys", schema, (keys(Frame(batch)) for batch in rows))
    if bound.referenced:
        database.register("referenced", bound.referenced.schema, bound.referenced.batches())
        query = f"SELECT DISTINCT {listed} FROM keys ANTI JOIN referenced USING ({listed})"
    else:
        query = f"SELECT {listed} FROM keys GROUP BY {listed} HAVING count(*) > 1"
    database.execute(f"CREATE TEMP TABLE bad AS {query}")
    same = " AND ".join(f"batch.{name} IS NOT DISTINCT FROM bad.{name}" for name in names)
    nulls_fail = bound.rule.nulls == "fail" or bound.rule.definition.offence == "not_a_key"

    def test(frame: Frame) -> pa.Array:
        database.register("batch", schema, [keys(frame)])
        places = database.query(f"SELECT place FROM batch SEMI JOIN bad ON {same}")["place"]
        database.unregister("batch")
        is_bad = np.zeros(frame.rows, bool)
        is_bad[places.to_numpy()] = True
        return pc.if_else(frame.values(bound.null_keys), nulls_fail, is_bad)

    return test
