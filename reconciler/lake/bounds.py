"""A log's statistics, loosened until they are true bounds."""

import pyarrow as pa
import pyarrow.compute as pc

from reconciler.lake.schema import was_widened

_SHORTEST_CUT_STRING = 32
_LAST_CHARACTER = "\U0010ffff"
_DIGITS_IN_A_DOUBLE = 15


def safe_bounds(field: pa.Field, low: pa.Array, high: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Null where nothing is known. NaN lies outside any bounds."""
    kind = field.type
    if _is_inexact(field) or low.type != kind or high.type != kind:
        return pa.nulls(len(low), kind), pa.nulls(len(high), kind)
    if pa.types.is_timestamp(kind):
        # Writers cut timestamps to milliseconds, some of them towards 1970.
        slack = pa.scalar(999, pa.duration("us"))
        before_epoch = pc.less_equal(low.cast(pa.int64()), 0)
        return pc.if_else(before_epoch, pc.subtract(low, slack), low), pc.add(high, slack)
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_nan(low), None, low), pc.if_else(pc.is_nan(high), None, high)
    if pa.types.is_string(kind):
        may_be_cut = pc.greater_equal(pc.binary_length(high), _SHORTEST_CUT_STRING)
        return low, pc.if_else(
            may_be_cut, pc.binary_join_element_wise(high, _LAST_CHARACTER, ""), high
        )
    return low, high


def _is_inexact(field: pa.Field) -> bool:
    """Some writers record decimals as doubles; a float's shortest text is not its double's."""
    if pa.types.is_decimal(field.type):
        return bool(field.type.precision > _DIGITS_IN_A_DOUBLE)
    return pa.types.is_floating(field.type) and was_widened(field)
