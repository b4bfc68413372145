"""Arrays, maps and structs."""

import pyarrow as pa

from reconciler.expressions import columns, logic, types
from reconciler.expressions.casts import unify
from reconciler.expressions.functions import text
from reconciler.expressions.functions.calls import ANY, Call, Function, fill
from reconciler.expressions.quoting import literal
from reconciler.expressions.sandbox import failure
from reconciler.expressions.terms import Term
from reconciler.expressions.types import BIGINT, BOOLEAN, INT, STRING
from reconciler.model.errors import BindError, did_you_mean

_OUT_OF_BOUNDS = failure("An array index is out of bounds. get() and try_element_at() give NULL.")
_INDEX_ZERO = failure("element_at() counts from 1, not 0.")


def subscript(call: Call) -> Term:
    """`a[i]` from 0, `m[key]`, `s['field']` or `s.field`."""
    container, key = call.take(ANY, ANY)
    if pa.types.is_struct(container.type):
        name = call.text_literal(key, "field name")
        if (field := columns.child(container.type, name)) is None:
            raise BindError(
                f"There is no field '{name}'.{did_you_mean(name, container.type.names)}"
            )
        return Term(f"struct_extract({container.sql}, {literal(field.name)})", field.type)
    return _element(
        call,
        f"CASE WHEN {{0}} IS NOT NULL AND ({{1}} < 0 OR {{1}} >= len({{0}})) THEN {_OUT_OF_BOUNDS} "
        "ELSE list_extract({0}, {1} + 1) END",
    )


def _element_at(call: Call) -> Term:
    beyond = _OUT_OF_BOUNDS if call.name == "element_at" else "NULL"
    return _element(
        call,
        f"CASE WHEN {{0}} IS NULL THEN NULL WHEN {{1}} = 0 THEN {_INDEX_ZERO} "
        f"WHEN abs({{1}}) > len({{0}}) THEN {beyond} ELSE list_extract({{0}}, {{1}}) END",
    )


def _get(call: Call) -> Term:
    _array(call, call.take(ANY, ANY)[0])
    return _element(call, "CASE WHEN {1} >= 0 THEN list_extract({0}, {1} + 1) END")


def _element(call: Call, of_array: str) -> Term:
    container, key = call.take(ANY, ANY)
    if pa.types.is_map(container.type):
        key = _key(call, container, key)
        return fill("map_extract_value({0}, {1})", container.type.item_type, container, key)
    if key.type not in (*types.INTEGERS, types.NULL):
        raise call.mismatch(container, key)
    return fill(of_array, _array(call, container), container, call.convert(key, BIGINT))


def _key(call: Call, container: Term, key: Term) -> Term:
    kind = container.type.key_type
    if key.type != kind and not (key.type in types.INTEGERS and kind in types.INTEGERS):
        raise call.mismatch(container, key)
    return call.convert(key, kind)


def _array(call: Call, term: Term) -> pa.DataType:
    """The type of the elements."""
    if not pa.types.is_list(term.type):
        raise call.mismatch(term)
    return term.type.value_type


def _map(call: Call, term: Term) -> Term:
    if not pa.types.is_map(term.type):
        raise call.mismatch(term)
    return term


def _size(call: Call) -> Term:
    (container,) = call.take(ANY)
    if pa.types.is_map(container.type) and call.name == "size":
        return fill("cardinality({0})", INT, container)
    _array(call, container)
    return fill("len({0})", INT, container)


def _make_array(call: Call) -> Term:
    elements = unify("array()", call.at_least(1), call.clock)
    sql = f"[{', '.join(term.sql for term in elements)}]"
    return Term(sql, pa.list_(elements[0].type), tuple(call.arguments))


def _named_struct(call: Call) -> Term:
    if len(call.at_least(2)) % 2:
        raise BindError("named_struct() takes pairs of a name and a value.")
    names = [call.text_literal(term, "field name") for term in call.arguments[::2]]
    fields = list(zip(names, call.arguments[1::2], strict=True))
    sql = ", ".join(f"{literal(name)}: {term.sql}" for name, term in fields)
    return Term(f"{{{sql}}}", pa.struct([(name, term.type) for name, term in fields]))


def _array_contains(call: Call) -> Term:
    array, needle = call.take(ANY, ANY)
    element = Term("__element", _array(call, array))
    if (element.type == STRING) != (needle.type == STRING):
        raise call.mismatch(array, needle)
    element, needle = logic.comparable("array_contains()", [element, needle], call.clock)
    elements = Term(f"list_transform({array.sql}, lambda __element: {element.sql})", array.type)
    template = (
        "CASE WHEN list_contains({0}, {1}) THEN TRUE "
        "WHEN {1} IS NOT NULL AND list_count({0}) = len({0}) THEN FALSE END"
    )
    return fill(template, BOOLEAN, elements, needle)


def _array_extreme(call: Call) -> Term:
    (array,) = call.take(ANY)
    if types.is_nested(element := _array(call, array)):
        raise call.mismatch(array)
    return fill(f"list_{call.name.removeprefix('array_')}({{0}})", element, array)


def _array_distinct(call: Call) -> Term:
    (array,) = call.take(ANY)
    _array(call, array)
    first_seen = "list_filter({0}, lambda __element, __at: list_position({0}, __element) = __at)"
    return fill(first_seen, array.type, array)


def _array_join(call: Call) -> Term:
    array, separator = call.take(ANY, STRING)
    if _array(call, array) != STRING:
        raise call.mismatch(array)
    joined = text.join(call, array, separator)
    return fill("CASE WHEN {0} IS NOT NULL THEN {1} END", STRING, array, joined)


def _map_side(call: Call) -> Term:
    container = _map(call, *call.take(ANY))
    kind = container.type.key_type if call.name == "map_keys" else container.type.item_type
    return fill(f"{call.name}({{0}})", pa.list_(kind), container)


def _map_contains_key(call: Call) -> Term:
    container, key = call.take(ANY, ANY)
    key = _key(call, _map(call, container), key)
    return fill("map_contains({0}, {1})", BOOLEAN, container, key)


FUNCTIONS: dict[str, Function] = {
    "array": _make_array,
    "array_contains": _array_contains,
    "array_distinct": _array_distinct,
    "array_join": _array_join,
    "array_max": _array_extreme,
    "array_min": _array_extreme,
    "array_size": _size,
    "element_at": _element_at,
    "get": _get,
    "map_contains_key": _map_contains_key,
    "map_keys": _map_side,
    "map_values": _map_side,
    "named_struct": _named_struct,
    "size": _size,
    "try_element_at": _element_at,
}
